//! Parameters and rows, apart from any one database.

use bytes::Bytes;
use mirage_types::{Errno, Error, Result};
use serde::de::DeserializeOwned;

/// A parameter of a statement.
#[derive(Clone)]
pub(in crate::store) enum Param {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Bytes),
}

pub(in crate::store) type Params = Vec<Param>;

/// The parameters of a statement.
macro_rules! params {
    ($($param:expr),* $(,)?) => { vec![$($crate::store::database::ToParam::to_param(&$param)),*] };
}
pub(in crate::store) use params;

pub(in crate::store) trait ToParam {
    fn to_param(&self) -> Param;
}

macro_rules! to_param {
    ($($type:ty: $value:ident => $param:expr;)*) => {$(
        impl ToParam for $type {
            fn to_param(&self) -> Param {
                let $value = self;
                $param
            }
        }
    )*};
}

to_param! {
    i64: number => Param::Integer(*number);
    // Sizes and offsets are kept below 2^63 where they enter.
    u64: number => Param::Integer(number.cast_signed());
    bool: flag => Param::Integer(i64::from(*flag));
    str: text => Param::Text(text.to_owned());
    String: text => Param::Text(text.clone());
    Bytes: bytes => Param::Bytes(bytes.clone());
}

impl<T: ToParam + ?Sized> ToParam for &T {
    fn to_param(&self) -> Param {
        T::to_param(self)
    }
}

impl<T: ToParam> ToParam for Option<T> {
    fn to_param(&self) -> Param {
        self.as_ref().map_or(Param::Null, T::to_param)
    }
}

/// One column of a row that has been read.
#[derive(Clone, Copy)]
pub(in crate::store) enum Cell<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// A column that holds JSON.
pub(in crate::store) struct Json<T>(pub(in crate::store) T);

fn damaged(why: impl std::fmt::Display) -> Error {
    Errno::Io.because(format_args!("the store is damaged: {why}"))
}

impl<T: DeserializeOwned> Json<T> {
    pub(in crate::store) fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map(Json).map_err(damaged)
    }
}

/// What a column can be read as.
pub(in crate::store) trait Column: Sized {
    fn read(cell: Cell<'_>) -> Result<Self>;
}

macro_rules! columns {
    ($($type:ty: $pattern:pat => $value:expr;)*) => {$(
        impl Column for $type {
            fn read(cell: Cell<'_>) -> Result<Self> {
                match cell {
                    $pattern => Ok($value),
                    _ => Err(damaged("a column has the wrong type")),
                }
            }
        }
    )*};
}

columns! {
    i64: Cell::Integer(number) => number;
    u64: Cell::Integer(number) => number.cast_unsigned();
    bool: Cell::Integer(number) => number != 0;
    String: Cell::Text(text) => text.to_owned();
    Bytes: Cell::Bytes(bytes) => Self::copy_from_slice(bytes);
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(cell: Cell<'_>) -> Result<Self> {
        match cell {
            Cell::Text(text) => Self::parse(text),
            _ => Err(damaged("a record is not text")),
        }
    }
}

impl<T: Column> Column for Option<T> {
    fn read(cell: Cell<'_>) -> Result<Self> {
        match cell {
            Cell::Null => Ok(None),
            cell => T::read(cell).map(Some),
        }
    }
}

/// What a row can be read as: a column, or a tuple of them.
pub(in crate::store) trait FromRow: Sized {
    fn from_row(row: &[Cell<'_>]) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &[Cell<'_>]) -> Result<Self> {
        T::read(row.first().copied().unwrap_or(Cell::Null))
    }
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Column, $($rest: Column),+> FromRow for ($first, $($rest),+) {
            fn from_row(row: &[Cell<'_>]) -> Result<Self> {
                let mut cells = row.iter().copied();
                let mut next = || cells.next().unwrap_or(Cell::Null);
                Ok(($first::read(next())?, $($rest::read(next())?),+))
            }
        }

        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H I J K);
