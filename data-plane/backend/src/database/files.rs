//! A database's tables as files.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use mirage_types::{Errno, Result, Selection, Stat};

use super::{Description, MAX_VALUES, Table, Words, copy_line, gathered, search::on_their_lines};
use crate::{
    ByteStream,
    layout::{Entries, Layout, directory, escape, unescape, unsized_file},
    source::not_selectable,
};

const JSONL: &str = "rows.jsonl";
const CSV: &str = "rows.csv";
const SCHEMA: &str = "schema.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    /// With a header.
    Csv,
}

/// Which rows of a table are wanted.
pub(crate) enum Rows {
    All(Format),
    /// As JSON.
    Selected(Selection),
}

/// A server with tables. It shows only what its user may read.
#[async_trait]
pub(crate) trait Database: Send + Sync + 'static {
    async fn schemas(&self) -> Result<Vec<String>>;

    async fn tables(&self, schema: &str) -> Result<Vec<String>>;

    async fn has(&self, table: &Table) -> Result<bool>;

    async fn describe(&self, table: Table) -> Result<Option<Description>>;

    /// Nothing is asked until the stream is polled, and dropping it stops the statement.
    fn rows(self: Arc<Self>, table: Table, rows: Rows) -> ByteStream;

    /// The rows that have one of the words, as [`on_their_lines`] takes them, if the server can tell.
    fn search(self: Arc<Self>, _: Table, _: Format, _: Words) -> Option<ByteStream> {
        None
    }
}

pub(crate) struct Tables<D>(Arc<D>);

impl<D: Database> Tables<D> {
    pub(crate) fn new(database: D) -> Self {
        Self(Arc::new(database))
    }

    /// The table that two directories stand for, if it is there.
    async fn table(&self, schema: &str, name: &str) -> Result<Option<Table>> {
        match named(schema, name) {
            Some(table) if self.0.has(&table).await? => Ok(Some(table)),
            _ => Ok(None),
        }
    }
}

fn named(schema: &str, name: &str) -> Option<Table> {
    Some(Table { schema: unescape(schema)?, name: unescape(name)? })
}

fn format_of(file: &str) -> Format {
    if file == CSV { Format::Csv } else { Format::Json }
}

/// A file that is only opened ahead of its turn is read as far as its first chunk. If that took a
/// connection, it could leave none for the files before it.
fn unstarted(rows: ByteStream) -> ByteStream {
    stream::iter([Ok(Bytes::new())]).chain(rows).boxed()
}

#[async_trait]
impl<D: Database> Layout for Tables<D> {
    async fn check(&self) -> Result<()> {
        self.0.schemas().await.map(drop)
    }

    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>> {
        Ok(match *names {
            [schema] => {
                self.0.schemas().await?.iter().any(|it| escape(it) == schema).then(directory)
            }
            [schema, name] => self.table(schema, name).await?.map(|_| directory()),
            [schema, name, JSONL | CSV | SCHEMA] => {
                self.table(schema, name).await?.map(|_| unsized_file())
            }
            _ => None,
        })
    }

    async fn list(&self, names: &[&str]) -> Result<Entries> {
        let directories = match *names {
            [] => self.0.schemas().await?,
            [schema] if let Some(schema) = unescape(schema) => self.0.tables(&schema).await?,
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
                let all = |table| unstarted(self.0.clone().rows(table, Rows::All(format_of(file))));
                self.table(schema, name).await?.map(all)
            }
            [schema, name, SCHEMA] if let Some(table) = named(schema, name) => {
                self.0.describe(table).await?.map(|description| {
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
        let values: usize = selection.conditions.iter().map(|it| it.values.len()).sum();
        if values > MAX_VALUES {
            return Err(
                Errno::TooBig.because(format_args!("a selection has at most {MAX_VALUES} values"))
            );
        }
        let table = self.table(schema, name).await?.ok_or(Errno::NotFound)?;
        Ok(unstarted(self.0.clone().rows(table, Rows::Selected(selection))))
    }

    async fn search(&self, names: &[&str], needles: &[Bytes]) -> Result<Option<ByteStream>> {
        let [schema, name, file @ (JSONL | CSV)] = *names else { return Ok(None) };
        let Some(words) = Words::of(needles) else { return Ok(None) };
        let table = self.table(schema, name).await?.ok_or(Errno::NotFound)?;
        let Some(rows) = self.0.clone().search(table, format_of(file), words) else {
            return Ok(None);
        };
        Ok(Some(unstarted(gathered(on_their_lines(rows), copy_line))))
    }
}
