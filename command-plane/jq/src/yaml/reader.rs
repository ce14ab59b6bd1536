//! Reads YAML 1.2, with anchors, and with the merge keys and octal numbers of 1.1.

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Value, parse_number};

/// A file's text, or a message that says where it is not UTF-8.
pub(crate) fn decode(bytes: &[u8]) -> Result<&str, String> {
    str::from_utf8(bytes).map_err(|error| {
        let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
        format!("line {line} is not UTF-8: convert the file with iconv")
    })
}

/// What a scalar without quotes stands for, unless it is a string.
pub(super) fn resolve(text: &str) -> Option<Value> {
    let in_radix = |prefix, radix| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        ".inf" | "+.inf" | ".Inf" | ".INF" => f64::INFINITY.into(),
        "-.inf" | "-.Inf" | "-.INF" => f64::NEG_INFINITY.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ if let Some(octal) = in_radix("0", 8) => (octal as f64).into(),
        _ if text.bytes().all(|byte| b"0123456789+-".contains(&byte)) => {
            parse_number(text.as_bytes())?
        }
        _ if text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) => {
            text.parse::<f64>().ok()?.into()
        }
        _ => (in_radix("0x", 16).or_else(|| in_radix("0o", 8))? as f64).into(),
    })
}

/// As [`resolve`], but a number such as `3.10` keeps its digits, to be written back as it was.
pub(super) fn resolve_exactly(text: &str) -> Option<Value> {
    let value = resolve(text)?;
    if text.contains('.') && text.bytes().all(|byte| b"0123456789-.".contains(&byte)) {
        return parse_number(text.as_bytes()).or(Some(value));
    }
    Some(value)
}

/// Makes an object of keys and values in turn. Its own members win over those that `<<` brings.
fn mapping(parts: &[Value]) -> Outcome {
    let (members, _) = parts.as_chunks();
    let (merges, own): (Vec<_>, Vec<_>) =
        members.iter().partition(|[key, _]| key.text() == Some("<<"));
    let mut map = Map::default();
    for [_, merged] in merges {
        let sources = merged.items().unwrap_or(std::slice::from_ref(merged));
        // Of several sources, the first wins.
        for source in sources.iter().rev() {
            let Value::Object(source) = source else {
                return Err(Unwind::about(source, "cannot be merged"));
            };
            map.insert_all(source);
        }
    }
    for [key, value] in own {
        map.insert(key.to_text()?, value.clone());
    }
    Ok(map.into())
}

/// The number that the parser gives a node without an anchor.
const NO_ANCHOR: usize = 0;

/// The documents in `text`.
pub(crate) fn parse(text: &str, keeps_digits: bool) -> Outcome<Vec<Value>> {
    let resolve = if keeps_digits { resolve_exactly } else { resolve };
    let mut anchors = foldhash::HashMap::<usize, Value>::default();
    // The parts of the innermost collection, and the anchor and the parts of each one around it.
    let mut parts = Vec::new();
    let mut outer = Vec::new();
    for event in Parser::new_from_str(text) {
        mirage_runtime::Budget::check_current()?;
        let (event, _) = event.map_err(|error| Unwind::message(error.to_string()))?;
        let (anchor, value) = match event {
            Event::Alias(anchor) => (NO_ANCHOR, anchors.get(&anchor).cloned().unwrap_or_default()),
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = match tag {
                    Some(tag) => ["int", "float", "bool", "null"].contains(&&*tag.suffix),
                    None => style == ScalarStyle::Plain,
                };
                let resolved = if is_typed { resolve(&text) } else { None };
                (anchor, resolved.unwrap_or_else(|| text[..].into()))
            }
            Event::SequenceStart(anchor, ..) | Event::MappingStart(anchor, ..) => {
                outer.push((anchor, std::mem::take(&mut parts)));
                continue;
            }
            end @ (Event::SequenceEnd | Event::MappingEnd) => {
                let (anchor, around) = outer.pop().unwrap_or_default();
                let inner = std::mem::replace(&mut parts, around);
                (anchor, if end == Event::SequenceEnd { inner.into() } else { mapping(&inner)? })
            }
            _ => continue,
        };
        if anchor != NO_ANCHOR {
            anchors.insert(anchor, value.clone());
        }
        parts.push(value);
    }
    Ok(parts)
}
