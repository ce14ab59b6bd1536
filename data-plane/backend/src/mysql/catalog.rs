//! What the server holds, as far as the user may see it. A name is only ever a parameter here.
//!
//! Some servers compare names without case. Each is checked again, so that a table has one path.

use mirage_types::Result;

use super::server::Server;
use crate::database::{Column, Constraint, Description, Table};

const OWN_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

const TABLES: &str = "SELECT table_schema, table_name, table_type, table_comment
    FROM information_schema.tables WHERE table_schema = ?";

const COLUMNS: &str = "SELECT table_name, column_name, column_type, is_nullable, column_default, column_comment
    FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";

const KEYS: &str =
    "SELECT constraint_name, column_name, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE table_schema = ? AND table_name = ?
    ORDER BY constraint_name, ordinal_position";

/// A table's schema, name, type and comment.
type Listed = (String, String, String, Option<String>);

/// A key's name, one of its columns, and the table and the column that this refers to.
type KeyColumn = (String, String, Option<String>, Option<String>);

pub(super) struct Catalog {
    pub(super) server: Server,
    /// The only database that is shown, if the URL names one.
    pub(super) only: Option<String>,
}

impl Catalog {
    fn shows(&self, schema: &str) -> bool {
        match &self.only {
            Some(only) => only == schema,
            None => !OWN_SCHEMAS.contains(&schema),
        }
    }

    pub(super) async fn schemas(&self) -> Result<Vec<String>> {
        let query = "SELECT schema_name FROM information_schema.schemata";
        let mut names: Vec<String> = self.server.ask(query, &[]).await?;
        names.retain(|name| self.shows(name));
        Ok(names)
    }

    pub(super) async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        if !self.shows(schema) {
            return Ok(Vec::new());
        }
        let all: Vec<Listed> = self.server.ask(TABLES, &[schema]).await?;
        Ok(all.into_iter().filter(|it| it.0 == schema).map(|it| it.1).collect())
    }

    pub(super) async fn find(&self, table: &Table) -> Result<Option<Listed>> {
        if !self.shows(&table.schema) {
            return Ok(None);
        }
        let query = format!("{TABLES} AND table_name = ?");
        let all: Vec<Listed> = self.server.ask(&query, &[&table.schema, &table.name]).await?;
        Ok(all.into_iter().find(|it| it.0 == table.schema && it.1 == table.name))
    }

    pub(super) async fn describe(&self, table: Table) -> Result<Option<Description>> {
        let Some((_, _, kind, comment)) = self.find(&table).await? else { return Ok(None) };
        let names = [table.schema.as_str(), &table.name];
        let listed: Vec<(String, String, String, String, Option<String>, String)> =
            self.server.ask(COLUMNS, &names).await?;
        let mut columns = Vec::new();
        for (table_name, name, r#type, nullable, default, comment) in listed {
            if table_name == table.name {
                let comment = Some(comment).filter(|text| !text.is_empty());
                columns.push(Column {
                    name,
                    r#type,
                    nullable: nullable == "YES",
                    default,
                    comment,
                });
            }
        }
        let keys: Vec<KeyColumn> = self.server.ask(KEYS, &names).await?;
        let is_view = kind.contains("VIEW");
        Ok(Some(Description {
            kind: if is_view { "view" } else { "table" }.to_owned(),
            comment: comment.filter(|text| !text.is_empty() && !is_view),
            constraints: keys.chunk_by(|a, b| a.0 == b.0).filter_map(constraint).collect(),
            columns,
            table,
        }))
    }
}

fn constraint(parts: &[KeyColumn]) -> Option<Constraint> {
    let (name, _, other_table, _) = parts.first()?;
    let own = parts.iter().map(|part| part.1.as_str()).collect::<Vec<_>>().join(", ");
    let others = parts.iter().filter_map(|part| part.3.as_deref()).collect::<Vec<_>>().join(", ");
    let definition = match other_table {
        Some(table) => format!("FOREIGN KEY ({own}) REFERENCES {table}({others})"),
        None if name == "PRIMARY" => format!("PRIMARY KEY ({own})"),
        None => format!("UNIQUE ({own})"),
    };
    Some(Constraint { name: name.clone(), definition })
}
