//! A table of a PostgreSQL mount. Its `schema.json` gives the types, and the server selects the rows.

use indexmap::IndexMap;
use mirage_runtime::{Range, Result, path};
use mirage_types::Selection;
use serde::Deserialize;

use crate::{
    TableFile,
    file::is_absent,
    json::{JsonFile, Layout, ObjectSource},
    stored::unreadable,
    typing::{Mark, Type, Typing},
};

/// Which tests of a column the server answers just as the engine would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Testable {
    /// Only whether it is null, or not even that.
    Not,
    /// Equality too. The order of text depends on the server's collation.
    ForEquality,
    /// Equality with a UUID in its usual spelling.
    AsUuid,
    /// Equality and order.
    Fully,
}

#[derive(Deserialize)]
struct Description {
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    r#type: String,
}

/// A table's columns.
pub(crate) struct PostgresTable {
    pub(crate) layouts: IndexMap<String, Layout>,
    pub(crate) testable: Vec<Testable>,
}

/// Reads a type as PostgreSQL's `format_type` spells it.
fn column_type(name: &str) -> (Type, Testable) {
    let decimal = || {
        let (precision, scale) =
            name.strip_prefix("numeric(")?.strip_suffix(')')?.split_once(',')?;
        let precision = precision.parse().ok().filter(|&digits: &u8| digits <= 38)?;
        let scale = scale.parse().ok().filter(|&digits: &u8| digits <= precision)?;
        Some(Type::Decimal { precision, scale: scale as i8 })
    };
    let base = name.split(['(', ' ']).next().unwrap_or_default();
    match base {
        _ if name.ends_with(']') => (Type::Text, Testable::Not),
        "smallint" | "integer" | "bigint" => (Type::Integer, Testable::Fully),
        "boolean" => (Type::Boolean, Testable::Fully),
        "date" => (Type::Date, Testable::Fully),
        "timestamp" => {
            let is_utc = name.ends_with(" with time zone");
            (Type::Timestamp { is_utc, has_nanos: false }, Testable::Fully)
        }
        "numeric" if let Some(kind) = decimal() => (kind, Testable::Fully),
        "numeric" | "real" | "double" => (Type::Float, Testable::Not),
        "text" => (Type::Text, Testable::ForEquality),
        "character" if name.starts_with("character varying") => (Type::Text, Testable::ForEquality),
        "uuid" => (Type::Text, Testable::AsUuid),
        _ => (Type::Text, Testable::Not),
    }
}

impl PostgresTable {
    /// `None` if `directory` is no such table.
    pub(crate) fn open(directory: &TableFile) -> Result<Option<Self>> {
        if directory.found.scheme != "postgres" || !directory.found.stat.is_dir() {
            return Ok(None);
        }
        let path = path::join(&directory.found.path, "schema.json");
        let text = match directory.inputs.range(&path, None, Range::ALL) {
            Err(error) if is_absent(&error) => {
                return Err(unreadable("name one table of the database, as MOUNT/SCHEMA/TABLE"));
            }
            input => input?.read_all()?,
        };
        let description: Description = serde_json::from_slice(&text).map_err(unreadable)?;
        let mut table = Self { layouts: IndexMap::new(), testable: Vec::new() };
        for column in description.columns {
            let (kind, testable) = column_type(&column.r#type);
            let mut typing = Typing::of(kind);
            typing.mark = Some(Mark::Point);
            table.layouts.insert(column.name, Layout::Scalar(typing));
            table.testable.push(testable);
        }
        Ok(Some(table))
    }
}

pub(crate) fn rows(directory: &TableFile, selection: Selection) -> Result<Box<dyn ObjectSource>> {
    let path = path::join(&directory.found.path, "rows.jsonl");
    Ok(Box::new(JsonFile::new(directory.inputs.select(&path, selection)?)))
}
