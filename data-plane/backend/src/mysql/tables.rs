//! Running the statements that read tables.

use std::sync::Arc;

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use mirage_types::{Access, Errno, Result};
use mysql_async::{Row, Value, prelude::Queryable};

use super::{catalog::Catalog, server::Server, statement::Statement};
use crate::{
    Backend, ByteStream,
    address::Address,
    database::{Database, Description, Format, Rows, Table, Tables, Words, copy_line, gathered},
    layout::laid_out,
};

struct MySql(Catalog);

pub(super) fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    laid_out(url, access, || {
        let address = Address::parse(url)?;
        let server = Server::new(&address, access)?;
        let only = Some(address.path).filter(|name| !name.is_empty());
        Ok(Tables::new(MySql(Catalog { server, only })))
    })
}

fn line(mut row: Row) -> Result<Bytes> {
    match row.take(0) {
        Some(Value::Bytes(line)) => Ok(line.into()),
        _ => Err(Errno::FileTooLarge.because("a row is larger than MySQL's max_allowed_packet")),
    }
}

impl MySql {
    /// The lines of a statement that is made from a table's description, one to an item.
    fn lines(
        self: Arc<Self>,
        table: Table,
        make: impl FnOnce(&Description) -> Result<Statement> + Send + 'static,
    ) -> ByteStream {
        Box::pin(try_stream! {
            let description = self.0.describe(table).await?.ok_or(Errno::NotFound)?;
            let Statement { text, values, header } = make(&description)?;
            let server = &self.0.server;
            let explain = |error| server.explain(&error);
            let mut reader = server.reader().await?;
            let mut rows = reader.connection()?.exec_iter(text, values).await.map_err(explain)?;
            if let Some(header) = header {
                yield header.into();
            }
            while let Some(row) = rows.next().await.map_err(explain)? {
                yield line(row)?;
            }
            drop(rows);
            reader.finish();
        })
    }
}

#[async_trait]
impl Database for MySql {
    async fn schemas(&self) -> Result<Vec<String>> {
        let schemas = self.0.schemas().await?;
        match &self.0.only {
            Some(name) if schemas.is_empty() => Err(Errno::NotFound
                .because(format_args!("MySQL has no database {name:?} that this user may see"))),
            _ => Ok(schemas),
        }
    }

    async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        self.0.tables(schema).await
    }

    async fn has(&self, table: &Table) -> Result<bool> {
        Ok(self.0.find(table).await?.is_some())
    }

    async fn describe(&self, table: Table) -> Result<Option<Description>> {
        self.0.describe(table).await
    }

    fn rows(self: Arc<Self>, table: Table, rows: Rows) -> ByteStream {
        gathered(self.lines(table, |table| Statement::reading(table, rows)), copy_line)
    }

    fn search(self: Arc<Self>, table: Table, format: Format, words: Words) -> Option<ByteStream> {
        Some(self.lines(table, move |table| Ok(Statement::searching(table, format, &words))))
    }
}
