//! Reading parts of a value.

use std::ops::Range;

use mirage_runtime::Budget;

use super::{Map, Value};
use crate::unwind::{Outcome, Unwind};

pub(crate) fn not_iterable(value: &Value) -> Unwind {
    Unwind::message(format!("Cannot iterate over {}", value.describe()))
}

pub(super) fn not_indexable(value: &Value, key: &Value) -> Unwind {
    Unwind::message(format!("Cannot index {} with {}", value.kind(), key.describe()))
}

/// The place that a number names among `length` elements, unless it lies before the first.
pub(super) fn place(number: f64, length: usize) -> Option<usize> {
    if number.is_nan() {
        return None;
    }
    let whole = i64::from(number as i32);
    let index = if whole < 0 { whole + length as i64 } else { whole };
    usize::try_from(index).ok()
}

/// The elements that a slice covers. Fractions widen it.
pub(super) fn slice_range(key: &Map, length: usize) -> Outcome<Range<usize>> {
    let length = length as f64;
    let start = slice_bound(key.get("start"), 0.0, length)? as usize;
    let end = slice_bound(key.get("end"), length, length)?.ceil() as usize;
    Ok(start..start.max(end))
}

/// One end of a slice, between 0 and `length`.
fn slice_bound(bound: Option<&Value>, default: f64, length: f64) -> Outcome<f64> {
    if bound.is_some_and(Value::is_null) {
        return Ok(default);
    }
    match bound.and_then(Value::number) {
        Some(number) if number.is_nan() => Ok(default),
        Some(number) if number < 0.0 => Ok((number + length).max(0.0)),
        Some(number) => Ok(number.min(length)),
        None => Err(Unwind::message("Array/string slice indices must be integers")),
    }
}

/// The length in bytes of the first `count` characters.
fn byte_offset(text: &str, count: usize) -> usize {
    match text.char_indices().nth(count) {
        Some((offset, _)) => offset,
        None => text.len(),
    }
}

fn slice_text(text: &str, key: &Map) -> Outcome {
    let range = slice_range(key, text.chars().count())?;
    let rest = &text[byte_offset(text, range.start)..];
    Ok(rest[..byte_offset(rest, range.len())].into())
}

/// The indexes at which `part` occurs in `items`.
fn occurrences(items: &[Value], part: &[Value]) -> Outcome {
    let mut found = Vec::new();
    if part.is_empty() {
        return Ok(found.into());
    }
    for (index, window) in items.windows(part.len()).enumerate() {
        Budget::check_current()?;
        if all_equal(window, part)? {
            found.push(Value::from(index));
        }
    }
    Ok(found.into())
}

fn all_equal(left: &[Value], right: &[Value]) -> Outcome<bool> {
    for (left, right) in left.iter().zip(right) {
        if !left.equals(right)? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Value {
    /// `.[key]`.
    #[inline]
    pub(crate) fn index(&self, key: &Self) -> Outcome {
        match (self, key, key.number()) {
            (Self::Object(map), Self::String(key), _) => {
                Ok(map.get(key).cloned().unwrap_or_default())
            }
            (Self::Array(items), _, Some(number)) => match place(number, items.len()) {
                Some(index) if index < items.len() => Ok(items[index].clone()),
                _ => Ok(Self::Null),
            },
            (Self::Null, Self::String(_) | Self::Object(_), _) | (Self::Null, _, Some(_)) => {
                Ok(Self::Null)
            }
            (Self::Array(items), Self::Object(key), _) => {
                Ok(items[slice_range(key, items.len())?].to_vec().into())
            }
            (Self::String(text), Self::Object(key), _) => slice_text(text, key),
            (Self::Array(items), Self::Array(part), _) => occurrences(items, part),
            _ => Err(not_indexable(self, key)),
        }
    }

    /// The keys of a value that is used as a path.
    pub(crate) fn as_path(&self) -> Outcome<&[Value]> {
        self.items().ok_or_else(|| Unwind::message("Path must be specified as an array"))
    }

    pub(crate) fn get_path(&self, path: &[Value]) -> Outcome {
        path.iter().try_fold(self.clone(), |value, key| value.index(key))
    }

    /// How many elements or members a container has.
    pub(crate) fn width(&self) -> Option<usize> {
        match self {
            Self::Array(items) => Some(items.len()),
            Self::Object(map) => Some(map.entries().len()),
            _ => None,
        }
    }

    /// The element or member at a place.
    #[inline]
    pub(crate) fn child(&self, at: usize) -> Option<&Value> {
        match self {
            Self::Array(items) => items.get(at),
            Self::Object(map) => map.entries().get(at).map(|(_, value)| value),
            _ => None,
        }
    }

    /// The key of the element or member at a place.
    pub(crate) fn key_at(&self, at: usize) -> Value {
        match self {
            Self::Object(map) => {
                map.entries().get(at).map_or(Self::Null, |(key, _)| key.clone().into())
            }
            _ => at.into(),
        }
    }

    /// `.[]`.
    pub(crate) fn children(&self) -> Outcome<impl Iterator<Item = &Value>> {
        let width = self.width().ok_or_else(|| not_iterable(self))?;
        Ok((0..width).filter_map(|at| self.child(at)))
    }
}
