//! Statements, parameters and rows, apart from any one database.

use mirage_types::{Errno, Error, Result};
use serde::{Serialize, de::DeserializeOwned};

/// A parameter, or a column of a row.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// An open transaction. Parameters are written `?1`, `?2` and so on.
pub(crate) trait Sql {
    /// Runs a statement, and counts the rows that it changed.
    fn execute(&self, statement: &str, params: &[Value<'_>]) -> Result<u64>;

    /// Runs a query, and hands each row to `each`.
    fn query(
        &self,
        statement: &str,
        params: &[Value<'_>],
        each: &mut dyn FnMut(&[Value<'_>]) -> Result<()>,
    ) -> Result<()>;

    /// A new number, above every one that earlier writers in this one's scopes have drawn.
    fn next_id(&self) -> Result<i64>;

    /// Adds a scope to those of a write, and waits for its other writers. A read needs none.
    fn enter(&self, _scope: &str) -> Result<()> {
        Ok(())
    }

    /// The most bytes that a key of the overlay may have.
    fn longest_key(&self) -> usize {
        usize::MAX
    }
}

impl dyn Sql + '_ {
    /// All the rows of a query.
    pub(crate) fn rows<T: Row>(&self, statement: &str, params: &[Value<'_>]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(statement, params, &mut |row| T::read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The row of a query that has at most one.
    pub(crate) fn row<T: Row>(&self, statement: &str, params: &[Value<'_>]) -> Result<Option<T>> {
        Ok(self.rows(statement, params)?.pop())
    }

    /// Whether a query, which ends in `LIMIT 1` if it may have many rows, has one.
    pub(crate) fn any(&self, statement: &str, params: &[Value<'_>]) -> Result<bool> {
        Ok(self.row::<i64>(statement, params)?.is_some())
    }
}

/// The parameters of a statement.
macro_rules! params {
    ($($param:expr),* $(,)?) => { &[$($crate::store::sql_value(&$param)),*] };
}
pub(crate) use params;

/// For [`params!`].
pub(crate) fn sql_value<T: Param + ?Sized>(param: &T) -> Value<'_> {
    param.value()
}

/// What can be a parameter.
pub(crate) trait Param {
    fn value(&self) -> Value<'_>;
}

impl Param for i64 {
    fn value(&self) -> Value<'_> {
        Value::Integer(*self)
    }
}

/// Sizes and offsets, which are kept below 2^63 where they enter.
impl Param for u64 {
    fn value(&self) -> Value<'_> {
        Value::Integer(self.cast_signed())
    }
}

impl Param for str {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Param for String {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Param for [u8] {
    fn value(&self) -> Value<'_> {
        Value::Bytes(self)
    }
}

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

/// The text for a column that holds JSON.
pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Errno::Io.because(error))
}

/// A column that holds JSON.
pub(crate) struct Json<T>(pub(crate) T);

fn damaged(why: impl std::fmt::Display) -> Error {
    Errno::Io.because(format_args!("the store is damaged: {why}"))
}

/// What a column can be read as.
pub(crate) trait Column: Sized {
    fn read(value: Value<'_>) -> Result<Self>;
}

macro_rules! column {
    ($type:ty, $pattern:pat => $result:expr) => {
        impl Column for $type {
            fn read(value: Value<'_>) -> Result<Self> {
                match value {
                    $pattern => Ok($result),
                    _ => Err(damaged("a column has the wrong type")),
                }
            }
        }
    };
}

column!(i64, Value::Integer(number) => number);
column!(u64, Value::Integer(number) => number.cast_unsigned());
column!(String, Value::Text(text) => text.to_owned());
column!(bytes::Bytes, Value::Bytes(bytes) => Self::copy_from_slice(bytes));

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(value: Value<'_>) -> Result<Self> {
        let Value::Text(text) = value else { return Err(damaged("a record is not text")) };
        serde_json::from_str(text).map(Json).map_err(damaged)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value<'_>) -> Result<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::read(value).map(Some) }
    }
}

/// What a row can be read as: a column, or a tuple of them.
pub(crate) trait Row: Sized {
    fn read(row: &[Value<'_>]) -> Result<Self>;
}

impl<T: Column> Row for T {
    fn read(row: &[Value<'_>]) -> Result<Self> {
        <(T,)>::read(row).map(|row| row.0)
    }
}

macro_rules! tuples {
    ($(($($name:ident)*))*) => {$(
        impl<$($name: Column),*> Row for ($($name,)*) {
            fn read(row: &[Value<'_>]) -> Result<Self> {
                let mut columns = row.iter().copied();
                Ok(($(<$name as Column>::read(columns.next().unwrap_or(Value::Null))?,)*))
            }
        }
    )*};
}

tuples!((A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G));
