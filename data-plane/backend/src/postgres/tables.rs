//! Running the statements that list and read tables.

use std::sync::Arc;

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use mirage_types::{Access, Errno, Result};
use tokio_postgres::Row;

use super::{
    catalog,
    sessions::{Purpose, Sessions},
    statement::Statement,
};
use crate::{
    ByteStream,
    database::{
        Database, Description, Format, Rows, Table, Words, copy_line, gathered, readers_of,
    },
};

/// Workers would give the rows in another order than a plain read does.
const IN_ORDER: &str = "SET LOCAL max_parallel_workers_per_gather = 0";

pub(super) struct Postgres(Arc<Sessions>);

impl Postgres {
    pub(super) fn new(url: &str, access: &Access) -> Result<Self> {
        let password = access.secrets.get("password").cloned();
        Ok(Self(Arc::new(Sessions::new(url, password, readers_of(access)?))))
    }
}

/// A column of the type `json` keeps the line breaks between its tokens.
fn json_line(row: Row, chunk: &mut Vec<u8>) -> Result<()> {
    let text: &str = row.try_get(0).map_err(|error| Errno::Io.because(error))?;
    chunk.extend(text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    chunk.push(b'\n');
    Ok(())
}

/// `COPY` quotes `\.` where it is a row's only field, which it is not beside its line's number.
fn quote_end_marker(line: Bytes) -> Bytes {
    match line.strip_suffix(b",\\.\n") {
        Some(number) if number.iter().all(u8::is_ascii_digit) => {
            [number, b",\"\\.\"\n"].concat().into()
        }
        _ => line,
    }
}

#[async_trait]
impl Database for Postgres {
    async fn schemas(&self) -> Result<Vec<String>> {
        catalog::schemas(&self.0).await
    }

    async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        catalog::tables(&self.0, schema).await
    }

    async fn has(&self, table: &Table) -> Result<bool> {
        catalog::has(&self.0, table).await
    }

    async fn describe(&self, table: Table) -> Result<Option<Description>> {
        catalog::describe(&self.0, table).await
    }

    fn rows(self: Arc<Self>, table: Table, rows: Rows) -> ByteStream {
        Box::pin(try_stream! {
            let statement = Statement::reading(&table, rows)?;
            let session = self.0.begin(Purpose::Rows).await?;
            let client = session.client()?;
            let explain = |error| session.explain(&error);
            let mut chunks = match statement {
                Statement::Csv(text) => {
                    let lines = client.copy_out(text.as_str()).await.map_err(explain)?;
                    gathered(lines.map_err(explain), copy_line)
                }
                Statement::Json { text, values } => {
                    let rows = client.query_typed_raw(&text, values).await.map_err(explain)?;
                    gathered(rows.map_err(explain), json_line)
                }
            };
            while let Some(chunk) = chunks.try_next().await? {
                yield chunk;
            }
            drop(chunks);
            session.finish().await;
        })
    }

    fn search(self: Arc<Self>, table: Table, format: Format, words: Words) -> Option<ByteStream> {
        Some(Box::pin(try_stream! {
            let session = self.0.begin(Purpose::Rows).await?;
            let client = session.client()?;
            let explain = |error| session.explain(&error);
            client.batch_execute(IN_ORDER).await.map_err(explain)?;
            match Statement::searching(&table, format, &words) {
                Statement::Csv(text) => {
                    let mut lines = Box::pin(client.copy_out(text.as_str()).await.map_err(explain)?);
                    while let Some(line) = lines.try_next().await.map_err(explain)? {
                        yield quote_end_marker(line);
                    }
                }
                Statement::Json { text, values } => {
                    let mut rows = Box::pin(client.query_typed_raw(&text, values).await.map_err(explain)?);
                    while let Some(row) = rows.try_next().await.map_err(explain)? {
                        let mut line = Vec::new();
                        json_line(row, &mut line)?;
                        yield line.into();
                    }
                }
            }
            session.finish().await;
        }))
    }
}
