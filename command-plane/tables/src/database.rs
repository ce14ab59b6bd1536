//! A table of a database's mount. Its `schema.json` gives the types, and the server selects the rows.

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
pub(crate) struct DatabaseTable {
    pub(crate) layouts: IndexMap<String, Layout>,
    pub(crate) testable: Vec<Testable>,
}

/// How a kind of source spells the types of columns.
type ColumnType = fn(&Column) -> (Type, Testable);

fn column_type_of(scheme: &str) -> Option<ColumnType> {
    match scheme {
        "postgres" => Some(|column| postgres_type(&column.r#type)),
        "mysql" => Some(|column| mysql_type(&column.r#type)),
        "mongodb" | "mongodb+srv" => Some(mongodb_type),
        _ => None,
    }
}

impl TableFile {
    /// Whether it lies in the mount of a database.
    pub fn is_in_database(&self) -> bool {
        column_type_of(&self.found.scheme).is_some()
    }
}

fn mysql_type(name: &str) -> (Type, Testable) {
    let mut words = name.split(' ');
    let whole = words.next().unwrap_or_default();
    let (base, _) = whole.split_once('(').unwrap_or((whole, ""));
    let is_unsigned = words.any(|word| word == "unsigned");
    match base {
        "bigint" if is_unsigned => postgres_type("numeric(20,0)"),
        "bit" if whole == "bit(64)" => (postgres_type("numeric(20,0)").0, Testable::Not),
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => postgres_type("bigint"),
        // MySQL compares a year of two digits as one of four.
        "year" | "bit" => (Type::Integer, Testable::Not),
        "decimal" => postgres_type(&whole.replace("decimal", "numeric")),
        "float" | "double" => postgres_type("double"),
        "date" => postgres_type("date"),
        "datetime" => postgres_type("timestamp"),
        "timestamp" => postgres_type("timestamp with time zone"),
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
            postgres_type("text")
        }
        _ => (Type::Text, Testable::Not),
    }
}

/// A field's type lists the types of all its values, as in `double|int`.
fn mongodb_type(column: &Column) -> (Type, Testable) {
    let are_all = |names: &[&str]| column.r#type.split('|').all(|name| names.contains(&name));
    let (kind, testable) = match column.r#type.as_str() {
        "string" | "objectId" => postgres_type("text"),
        "bool" => postgres_type("boolean"),
        "date" => postgres_type("timestamp with time zone"),
        _ if are_all(&["int", "long"]) => postgres_type("bigint"),
        _ if are_all(&["int", "long", "double", "decimal"]) => postgres_type("double"),
        _ => (Type::Text, Testable::Not),
    };
    let can_be_named = !column.name.is_empty() && !column.name.contains(['.', '$']);
    (kind, if can_be_named { testable } else { Testable::Not })
}

/// Reads a type as PostgreSQL's `format_type` spells it.
fn postgres_type(name: &str) -> (Type, Testable) {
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
        // It has more digits than the engine's decimals, and a float would round them.
        "numeric" if name.contains('(') => (Type::Text, Testable::Not),
        "numeric" | "real" | "double" => (Type::Float, Testable::Not),
        "text" => (Type::Text, Testable::ForEquality),
        "character" if name.starts_with("character varying") => (Type::Text, Testable::ForEquality),
        "uuid" => (Type::Text, Testable::AsUuid),
        _ => (Type::Text, Testable::Not),
    }
}

impl DatabaseTable {
    /// `None` if `directory` is no such table.
    pub(crate) fn open(directory: &TableFile) -> Result<Option<Self>> {
        let column_type = column_type_of(&directory.found.scheme);
        let Some(column_type) = column_type.filter(|_| directory.found.stat.is_dir()) else {
            return Ok(None);
        };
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
            let (kind, testable) = column_type(&column);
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
