//! What the database holds, as far as the role may read it. A name is only ever a parameter here.

use std::sync::Arc;

use mirage_types::{Errno, Result};
use tokio_postgres::{
    Row,
    types::{FromSql, ToSql, Type},
};

use super::sessions::{Purpose, Session, Sessions};
use crate::database::{Column, Constraint, Description, Table};

/// The schemas `n` that are shown: all but PostgreSQL's own.
const SCHEMAS: &str = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE')";

/// The tables and views `c` of the schema `$1` that are shown, given [`SCHEMAS`].
const TABLES: &str =
    "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND has_table_privilege(c.oid, 'SELECT')";

const KIND: &str = "CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view'
    WHEN 'f' THEN 'foreign table' WHEN 'p' THEN 'partitioned table' ELSE 'table' END";

const COLUMNS: &str = "SELECT attname::text, format_type(atttypid, atttypmod), NOT attnotnull,
    pg_get_expr(adbin, adrelid), col_description(attrelid, attnum)
    FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

const CONSTRAINTS: &str = "SELECT conname::text, pg_get_constraintdef(oid)
    FROM pg_catalog.pg_constraint WHERE conrelid = $1::oid AND contype <> 'n' ORDER BY conname";

/// A table's name as a statement has it.
pub(super) fn quoted_table(table: &Table) -> String {
    format!("{}.{}", quoted(&table.schema), quoted(&table.name))
}

/// A name as a statement has it.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn field<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(|error| Errno::Io.because(error))
}

async fn rows(session: &Session, statement: &str, texts: &[&str]) -> Result<Vec<Row>> {
    let values: Vec<_> = texts.iter().map(|it| (it as &(dyn ToSql + Sync), Type::TEXT)).collect();
    session.client()?.query_typed(statement, &values).await.map_err(|error| session.explain(&error))
}

async fn names(sessions: &Arc<Sessions>, statement: &str, texts: &[&str]) -> Result<Vec<String>> {
    let session = sessions.begin(Purpose::Catalog).await?;
    let found = rows(&session, statement, texts).await;
    session.finish().await;
    found?.iter().map(|row| field(row, 0)).collect()
}

pub(super) async fn schemas(sessions: &Arc<Sessions>) -> Result<Vec<String>> {
    let statement =
        format!("SELECT n.nspname::text FROM pg_catalog.pg_namespace n WHERE {SCHEMAS}");
    names(sessions, &statement, &[]).await
}

pub(super) async fn tables(sessions: &Arc<Sessions>, schema: &str) -> Result<Vec<String>> {
    names(sessions, &format!("SELECT c.relname::text FROM {TABLES} AND {SCHEMAS}"), &[schema]).await
}

pub(super) async fn has(sessions: &Arc<Sessions>, table: &Table) -> Result<bool> {
    let statement = format!("SELECT '' FROM {TABLES} AND {SCHEMAS} AND c.relname = $2");
    Ok(!names(sessions, &statement, &[&table.schema, &table.name]).await?.is_empty())
}

pub(super) async fn describe(
    sessions: &Arc<Sessions>,
    table: Table,
) -> Result<Option<Description>> {
    let session = sessions.begin(Purpose::Catalog).await?;
    let description = describe_in(&session, table).await;
    session.finish().await;
    description
}

async fn describe_in(session: &Session, table: Table) -> Result<Option<Description>> {
    let statement = format!(
        "SELECT c.oid::text, {KIND}, obj_description(c.oid, 'pg_class')
         FROM {TABLES} AND {SCHEMAS} AND c.relname = $2"
    );
    let Some(own) = rows(session, &statement, &[&table.schema, &table.name]).await?.pop() else {
        return Ok(None);
    };
    let column = |row: &Row| {
        Ok(Column {
            name: field(row, 0)?,
            r#type: field(row, 1)?,
            nullable: field(row, 2)?,
            default: field(row, 3)?,
            comment: field(row, 4)?,
        })
    };
    let constraint =
        |row: &Row| Ok(Constraint { name: field(row, 0)?, definition: field(row, 1)? });
    let id = [field::<&str>(&own, 0)?];
    let columns = rows(session, COLUMNS, &id).await?;
    let constraints = rows(session, CONSTRAINTS, &id).await?;
    Ok(Some(Description {
        table,
        kind: field(&own, 1)?,
        comment: field(&own, 2)?,
        columns: columns.iter().map(column).collect::<Result<_>>()?,
        constraints: constraints.iter().map(constraint).collect::<Result<_>>()?,
    }))
}
