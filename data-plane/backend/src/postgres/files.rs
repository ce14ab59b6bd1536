//! A database's tables as files.

use std::{sync::Arc, task::Poll};

use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, poll, stream};
use mirage_types::{Access, Errno, Result, Selection, Stat};
use tokio_postgres::Row;

use super::{
    catalog::{self, Table},
    sessions::{Purpose, Session, Sessions},
    statement::Statement,
};
use crate::{
    ByteStream,
    layout::{Entries, Layout, directory, escape, unescape, unsized_file},
    source::not_selectable,
};

const JSONL: &str = "rows.jsonl";
const CSV: &str = "rows.csv";
const SCHEMA: &str = "schema.json";

const USUAL_READERS: usize = 8;
const MOST_READERS: usize = 1000;

/// Rows that have arrived together are passed on together, up to this size.
const CHUNK: usize = 64 << 10;

/// How many reads may run at once, by the option `readers`.
fn readers_of(access: &Access) -> Result<usize> {
    let Some(text) = access.options.get("readers") else { return Ok(USUAL_READERS) };
    match text.parse() {
        Ok(count) if (1..=MOST_READERS).contains(&count) => Ok(count),
        _ => Err(Errno::Invalid.because(format_args!("readers: expected 1 to {MOST_READERS}"))),
    }
}

pub(crate) struct Tables(Arc<Sessions>);

impl Tables {
    pub(crate) fn new(url: &str, access: &Access) -> Result<Self> {
        let readers = readers_of(access)?;
        let password = access.secrets.get("password").cloned();
        Ok(Self(Arc::new(Sessions::new(url, password, readers))))
    }

    /// The table that two directories stand for, if it is there.
    async fn table(&self, schema: &str, name: &str) -> Result<Option<Table>> {
        match named(schema, name) {
            Some(table) if catalog::has(&self.0, &table).await? => Ok(Some(table)),
            _ => Ok(None),
        }
    }
}

fn named(schema: &str, name: &str) -> Option<Table> {
    Some(Table { schema: unescape(schema)?, name: unescape(name)? })
}

/// The rows that a statement gives.
fn rows(sessions: Arc<Sessions>, statement: Statement) -> ByteStream {
    Box::pin(try_stream! {
        // A file that is only opened ahead of its turn is read this far. If it took a connection, it
        // could leave none for the files before it.
        yield Bytes::new();
        let session = sessions.begin(Purpose::Rows).await?;
        let client = session.client()?;
        let explain = |error| session.explain(&error);
        let mut chunks = match statement {
            Statement::Csv(text) => {
                let lines = client.copy_out(text.as_str()).await.map_err(explain)?;
                gathered(&session, lines, |line, chunk| {
                    chunk.extend_from_slice(&line);
                    Ok(())
                })
            }
            Statement::Json { text, values } => {
                let rows = client.query_typed_raw(&text, values).await;
                gathered(&session, rows.map_err(explain)?, json_line)
            }
        };
        while let Some(chunk) = chunks.try_next().await? {
            yield chunk;
        }
        drop(chunks);
        session.finish().await;
    })
}

/// A column of the type `json` keeps the line breaks between its tokens.
fn json_line(row: Row, chunk: &mut Vec<u8>) -> Result<(), tokio_postgres::Error> {
    let text: &str = row.try_get(0)?;
    chunk.extend(text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    chunk.push(b'\n');
    Ok(())
}

/// Writes items into chunks, and never waits for more while it holds some.
fn gathered<'a, T: Send + 'a>(
    session: &'a Session,
    items: impl Stream<Item = Result<T, tokio_postgres::Error>> + Send + 'a,
    write: fn(T, &mut Vec<u8>) -> Result<(), tokio_postgres::Error>,
) -> stream::BoxStream<'a, Result<Bytes>> {
    let mut items = Box::pin(items.fuse());
    Box::pin(try_stream! {
        while let Some(first) = items.next().await {
            let mut chunk = Vec::with_capacity(CHUNK);
            let mut next = Some(first);
            while let Some(item) = next.take() {
                item.and_then(|item| write(item, &mut chunk)).map_err(|it| session.explain(&it))?;
                if chunk.len() < CHUNK - CHUNK / 8 && let Poll::Ready(ready) = poll!(items.next()) {
                    next = ready;
                }
            }
            yield chunk.into();
        }
    })
}

#[async_trait]
impl Layout for Tables {
    async fn check(&self) -> Result<()> {
        catalog::schemas(&self.0).await.map(drop)
    }

    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>> {
        Ok(match *names {
            [schema] => catalog::schemas(&self.0)
                .await?
                .iter()
                .any(|it| escape(it) == schema)
                .then(directory),
            [schema, name] => self.table(schema, name).await?.map(|_| directory()),
            [schema, name, JSONL | CSV | SCHEMA] => {
                self.table(schema, name).await?.map(|_| unsized_file())
            }
            _ => None,
        })
    }

    async fn list(&self, names: &[&str]) -> Result<Entries> {
        let directories = match *names {
            [] => catalog::schemas(&self.0).await?,
            [schema] if let Some(schema) = unescape(schema) => {
                catalog::tables(&self.0, &schema).await?
            }
            [schema, name] if self.table(schema, name).await?.is_some() => {
                return Ok([JSONL, CSV, SCHEMA]
                    .map(|name| (name.to_owned(), unsized_file()))
                    .into());
            }
            _ => Vec::new(),
        };
        Ok(directories.iter().map(|name| (escape(name), directory())).collect())
    }

    async fn open(
        self: Arc<Self>,
        names: &[&str],
        _: Option<&str>,
    ) -> Result<Option<(Stat, ByteStream)>> {
        let content = match *names {
            [schema, name, file @ (JSONL | CSV)] => {
                let all = if file == CSV { Statement::all_as_csv } else { Statement::all_as_json };
                self.table(schema, name).await?.map(|table| rows(self.0.clone(), all(&table)))
            }
            [schema, name, SCHEMA] if let Some(table) = named(schema, name) => {
                catalog::describe(&self.0, table).await?.map(|description| {
                    let text = serde_json::to_string_pretty(&description);
                    let text = text.map_err(|error| Errno::Io.because(error));
                    stream::iter([text.map(|text| (text + "\n").into())]).boxed()
                })
            }
            _ => None,
        };
        Ok(content.map(|content| (unsized_file(), content)))
    }

    async fn select(&self, names: &[&str], selection: Selection) -> Result<ByteStream> {
        let [schema, name, JSONL] = *names else { return Err(not_selectable()) };
        let table = self.table(schema, name).await?.ok_or(Errno::NotFound)?;
        Ok(rows(self.0.clone(), Statement::selecting(&table, selection)?))
    }
}
