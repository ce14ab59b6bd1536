//! Parameters and columns on the wire.
//!
//! PostgreSQL's text cannot hold a NUL, which a caller can put in a name. So 0 is stored as the bytes
//! 1 1, and 1 as 1 2, which keeps the order of keys.

use std::{borrow::Cow, error::Error};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::Value;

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

/// The type that a statement is prepared with for this parameter.
pub(super) fn type_of(value: &Value<'_>) -> Type {
    match value {
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
        // It is written into the statement, so any type that is none of the others will do.
        Value::Null => Type::BOOL,
    }
}

pub(super) struct Parameter<'a>(pub(super) Value<'a>);

/// The driver can log parameters, and they hold the content of files.
impl std::fmt::Debug for Parameter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(type_of(&self.0).name())
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Wire<IsNull> {
        match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Integer(number) => out.extend_from_slice(&number.to_be_bytes()),
            Value::Text(text) => out.extend_from_slice(escape(text).as_bytes()),
            Value::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// A column of any type that the shared dialect can give.
pub(super) enum Cell<'a> {
    Plain(Value<'a>),
    Text(Cow<'a, str>),
}

impl Cell<'_> {
    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::Text(text) => Value::Text(text),
        }
    }
}

/// A whole `numeric`, which is what a sum of `BIGINT` is: a header, then digits in base 10,000.
fn whole_number(raw: &[u8]) -> Option<i64> {
    let mut words = raw.as_chunks().0.iter().map(|word| i64::from(i16::from_be_bytes(*word)));
    let (_count, weight, sign, _scale) =
        (words.next()?, words.next()?, words.next()?, words.next()?);
    let size = (0..=weight).try_fold(0_i64, |sum, _| {
        sum.checked_mul(10_000)?.checked_add(words.next().unwrap_or(0))
    })?;
    Some(if sign == 0 { size } else { -size })
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Wire<Self> {
        Ok(Self::Plain(match *kind {
            Type::INT8 => Value::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => Value::Integer(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Value::Integer(bool::from_sql(kind, raw)?.into()),
            Type::NUMERIC => Value::Integer(whole_number(raw).ok_or("a sum is too large")?),
            Type::BYTEA => Value::Bytes(raw),
            Type::TEXT => return Ok(Self::Text(unescape(str::from_utf8(raw)?))),
            _ => return Err(format!("a column has the type {kind}").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> Wire<Self> {
        Ok(Self::Plain(Value::Null))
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
