//! Parameters and columns on the wire.
//!
//! PostgreSQL's text cannot hold a NUL, which a caller can put in a name. So 0 is stored as the bytes
//! 1 1, and 1 as 1 2, which keeps the order of keys.

use std::{borrow::Cow, error::Error, fmt};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::database::{Cell, Param};

type Wire<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte <= 1) {
        text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into()
    } else {
        text.into()
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains('\x01') {
        text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01").into()
    } else {
        text.into()
    }
}

/// An entry of an index has at most 2,704 bytes, and a path shares it with its workspace and mount.
pub(super) const LONGEST_KEY: usize = 2048;

/// One value, or an array of the values that a parameter has for many rows.
pub(super) struct Parameter<'a> {
    values: Vec<&'a Param>,
    /// The type of one value, and that of an array of them.
    kinds: (Type, Type),
}

impl<'a> Parameter<'a> {
    /// `None` if all the values are null.
    pub(super) fn of(values: Vec<&'a Param>) -> Option<Self> {
        let kinds = values.iter().find_map(|value| match value {
            Param::Null => None,
            Param::Integer(_) => Some((Type::INT8, Type::INT8_ARRAY)),
            Param::Text(_) => Some((Type::TEXT, Type::TEXT_ARRAY)),
            Param::Bytes(_) => Some((Type::BYTEA, Type::BYTEA_ARRAY)),
        })?;
        Some(Self { values, kinds })
    }

    pub(super) fn kind(&self) -> Type {
        let (one, many) = &self.kinds;
        if self.values.len() == 1 { one.clone() } else { many.clone() }
    }
}

/// The driver can log parameters, and they hold the content of files.
impl fmt::Debug for Parameter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind().name())
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(parameter)")
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Wire<IsNull> {
        match &self.values[..] {
            [value] => value.to_sql(kind, out),
            values => values.to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Param {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Wire<IsNull> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Integer(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Text(text) => out.extend_from_slice(escape(text).as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// A column of any type that the shared dialect can give.
pub(super) enum Column<'a> {
    Plain(Cell<'a>),
    Text(Cow<'a, str>),
}

impl Column<'_> {
    pub(super) fn cell(&self) -> Cell<'_> {
        match self {
            Self::Plain(cell) => *cell,
            Self::Text(text) => Cell::Text(text),
        }
    }
}

/// A whole `numeric`, which is what a sum of `BIGINT` is: a header, then digits in base 10,000.
fn whole_number(raw: &[u8]) -> Option<i64> {
    let mut words = raw.as_chunks().0.iter().map(|word| i64::from(i16::from_be_bytes(*word)));
    let _count = words.next()?;
    let weight = words.next()?;
    let sign = words.next()?;
    let _scale = words.next()?;
    let size = (0..=weight).try_fold(0_i64, |sum, _| {
        sum.checked_mul(10_000)?.checked_add(words.next().unwrap_or(0))
    })?;
    Some(if sign == 0 { size } else { -size })
}

impl<'a> FromSql<'a> for Column<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Wire<Self> {
        Ok(Self::Plain(match *kind {
            Type::INT8 => Cell::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => Cell::Integer(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Cell::Integer(bool::from_sql(kind, raw)?.into()),
            Type::NUMERIC => Cell::Integer(whole_number(raw).ok_or("a sum is too large")?),
            Type::BYTEA => Cell::Bytes(raw),
            Type::TEXT => return Ok(Self::Text(unescape(str::from_utf8(raw)?))),
            _ => return Err(format!("a column has the type {kind}").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> Wire<Self> {
        Ok(Self::Plain(Cell::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_reads_back_and_keeps_its_order() {
        let texts =
            ["", "\0", "\0\0", "\0\x01", "\0\x02", "\x01", "\x01\0", "\x01\x02", "\x02", "a"];
        assert!(texts.is_sorted() && texts.map(escape).is_sorted());
        for text in texts {
            assert!(!escape(text).contains('\0'));
            assert_eq!(unescape(&escape(text)), text);
        }
    }

    #[test]
    fn a_numeric_leaves_out_its_trailing_zeros() {
        assert_eq!(whole_number(&[0, 0, 0, 0, 0, 0, 0, 0]), Some(0));
        assert_eq!(whole_number(&[0, 2, 0, 2, 0, 0, 0, 0, 0, 7, 0, 5]), Some(700_050_000));
        assert_eq!(whole_number(&[0, 1, 0, 0, 0x40, 0, 0, 0, 0, 9]), Some(-9));
    }
}
