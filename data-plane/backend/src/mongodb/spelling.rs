//! Documents as plain JSON and CSV: an id is its hexadecimal text, and a date is RFC 3339.

use data_encoding::HEXLOWER;
use mirage_types::{Errno, Result};
use mongodb::bson::{Bson, Document};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::database::csv_line;

/// A value that serializes as plain JSON, with its fields in their order.
struct Plain<'a>(&'a Bson);

/// The text of a value that JSON has only a string for.
fn as_text(value: &Bson) -> Option<String> {
    Some(match value {
        Bson::Null | Bson::Undefined | Bson::Boolean(_) | Bson::Int32(_) | Bson::Int64(_) => {
            return None;
        }
        Bson::Array(_) | Bson::Document(_) => return None,
        Bson::Double(number) if number.is_finite() => return None,
        Bson::Double(number) => number.to_string(),
        Bson::Decimal128(number) => {
            let text = number.to_string();
            return (!text.ends_with(|c: char| c.is_ascii_digit())).then_some(text);
        }
        Bson::String(text) | Bson::Symbol(text) | Bson::JavaScriptCode(text) => text.clone(),
        Bson::ObjectId(id) => id.to_hex(),
        Bson::DateTime(time) => match jiff::Timestamp::from_millisecond(time.timestamp_millis()) {
            Ok(time) => time.to_string(),
            // The last day of the year 9999 is past that library's range, and often stands for never.
            Err(_) => time.try_to_rfc3339_string().unwrap_or_else(|_| time.to_string()),
        },
        Bson::Binary(binary) => format!("\\x{}", HEXLOWER.encode(&binary.bytes)),
        other => other.to_string(),
    })
}

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = as_text(self.0) {
            return out.serialize_str(&text);
        }
        match self.0 {
            Bson::Boolean(is_so) => out.serialize_bool(*is_so),
            Bson::Int32(number) => out.serialize_i32(*number),
            Bson::Int64(number) => out.serialize_i64(*number),
            Bson::Double(number) => out.serialize_f64(*number),
            Bson::Decimal128(number) => {
                let digits = RawValue::from_string(number.to_string());
                digits.map_err(serde::ser::Error::custom)?.serialize(out)
            }
            Bson::Array(items) => out.collect_seq(items.iter().map(Plain)),
            Bson::Document(fields) => {
                out.collect_map(fields.iter().map(|(name, it)| (name, Plain(it))))
            }
            _ => out.serialize_none(),
        }
    }
}

fn json(value: &Bson) -> Result<String> {
    serde_json::to_string(&Plain(value)).map_err(|error| Errno::Io.because(error))
}

pub(super) fn write_json(document: Document, chunk: &mut Vec<u8>) -> Result<()> {
    chunk.extend_from_slice(json(&Bson::Document(document))?.as_bytes());
    chunk.push(b'\n');
    Ok(())
}

pub(super) fn write_csv(
    mut document: Document,
    names: &[String],
    chunk: &mut Vec<u8>,
) -> Result<()> {
    let mut fields = Vec::new();
    for name in names {
        fields.push(match document.remove(name) {
            None | Some(Bson::Null | Bson::Undefined) => None,
            Some(value) => Some(as_text(&value).map_or_else(|| json(&value), Ok)?),
        });
    }
    if let Some(name) = document.keys().next() {
        return Err(Errno::Stale
            .because(format_args!("the collection gained the field {name:?} meanwhile")));
    }
    chunk.extend_from_slice(csv_line(fields.into_iter()).as_bytes());
    Ok(())
}
