//! The binary operators.

use std::rc::Rc;

use mirage_runtime::Budget;

use super::{Map, Value, descend, reserve};
use crate::unwind::{Outcome, Unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// What `//=` does.
    Default,
}

impl Operator {
    #[inline]
    pub(crate) fn apply(self, left: Value, right: &Value) -> Outcome {
        match self {
            Self::Add => match both_numbers(&left, right) {
                Some((left, right)) => Ok((left + right).into()),
                None => add(left, right),
            },
            Self::Subtract => match both_numbers(&left, right) {
                Some((left, right)) => Ok((left - right).into()),
                None => subtract(&left, right),
            },
            Self::Multiply => match both_numbers(&left, right) {
                Some((left, right)) => Ok((left * right).into()),
                None => multiply(left, right),
            },
            Self::Divide => divide(&left, right),
            Self::Remainder => remainder(&left, right),
            Self::Equal => Ok(left.equals(right)?.into()),
            Self::Unequal => Ok((!left.equals(right)?).into()),
            Self::Less => Ok(left.compare(right)?.is_lt().into()),
            Self::AtMost => Ok(left.compare(right)?.is_le().into()),
            Self::Greater => Ok(left.compare(right)?.is_gt().into()),
            Self::AtLeast => Ok(left.compare(right)?.is_ge().into()),
            Self::Default if left.is_true() => Ok(left),
            Self::Default => Ok(right.clone()),
        }
    }
}

impl Value {
    pub(crate) fn negated(&self) -> Outcome {
        match self {
            Self::Number(number) => Ok(Self::Number(0.0 - number)),
            Self::Literal(literal) => Ok(Self::Literal(Rc::new(literal.negated()))),
            _ => Err(Unwind::about(self, "cannot be negated")),
        }
    }
}

#[inline]
fn both_numbers(left: &Value, right: &Value) -> Option<(f64, f64)> {
    Some((left.number()?, right.number()?))
}

#[inline]
fn divide(left: &Value, right: &Value) -> Outcome {
    let complaint = match both_numbers(left, right) {
        Some((_, 0.0)) => "cannot be divided because the divisor is zero",
        Some((dividend, divisor)) => return Ok((dividend / divisor).into()),
        None => match (left.text(), right.text()) {
            (Some(text), Some(separator)) => return split(text, separator),
            _ => "cannot be divided",
        },
    };
    Err(Unwind::about_both(left, right, complaint))
}

/// Both numbers are cut to integers first.
#[inline]
fn remainder(left: &Value, right: &Value) -> Outcome {
    let Some((dividend, divisor)) = both_numbers(left, right) else {
        return Err(Unwind::about_both(left, right, "cannot be divided (remainder)"));
    };
    if dividend.is_nan() || divisor.is_nan() {
        return Ok(f64::NAN.into());
    }
    if divisor as i64 == 0 {
        let complaint = "cannot be divided (remainder) because the divisor is zero";
        return Err(Unwind::about_both(left, right, complaint));
    }
    let remainder = (dividend as i64).wrapping_rem(divisor as i64);
    Ok((remainder as f64).into())
}

/// `+` for all but two numbers. It adds to `left` in place if nothing else holds that.
fn add(mut left: Value, right: &Value) -> Outcome {
    match (&mut left, right) {
        (Value::Null, _) => return Ok(right.clone()),
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => {
            reserve::<u8>(text.len() + more.len())?;
            text.append(more);
        }
        (Value::Array(items), Value::Array(more)) => {
            reserve::<Value>(items.len() + more.len())?;
            Rc::make_mut(items).extend_from_slice(more);
        }
        (Value::Object(map), Value::Object(more)) => {
            Rc::make_mut(map).insert_all(more);
        }
        _ => return Err(Unwind::about_both(&left, right, "cannot be added")),
    }
    Ok(left)
}

/// `-` for all but two numbers.
fn subtract(left: &Value, right: &Value) -> Outcome {
    let (Some(items), Some(unwanted)) = (left.items(), right.items()) else {
        return Err(Unwind::about_both(left, right, "cannot be subtracted"));
    };
    let mut kept = Vec::new();
    'items: for item in items {
        Budget::check_current()?;
        for other in unwanted {
            if item.equals(other)? {
                continue 'items;
            }
        }
        kept.push(item.clone());
    }
    Ok(kept.into())
}

/// `*` for all but two numbers: it merges objects, and repeats a string.
fn multiply(mut left: Value, right: &Value) -> Outcome {
    if let (Value::Object(map), Value::Object(more)) = (&mut left, right) {
        merge(Rc::make_mut(map), more, 0)?;
        return Ok(left);
    }
    let text = left.text().or(right.text());
    let times = left.number().or(right.number());
    let (Some(text), Some(times)) = (text, times) else {
        return Err(Unwind::about_both(&left, right, "cannot be multiplied"));
    };
    if times < 0.0 || times.is_nan() {
        return Ok(Value::Null);
    }
    let length = text.len().saturating_mul(times as usize);
    if length >= i32::MAX as usize {
        return Err(Unwind::message("Repeat string result too long"));
    }
    reserve::<u8>(length)?;
    Ok(text.repeat(length / text.len().max(1)).into())
}

fn merge(map: &mut Map, more: &Map, depth: usize) -> Outcome<()> {
    for (key, value) in more.entries() {
        match (map.slot(key), value) {
            (Value::Object(inner), Value::Object(more)) => {
                descend(depth, || merge(Rc::make_mut(inner), more, depth + 1))?;
            }
            (slot, _) => *slot = value.clone(),
        }
    }
    Ok(())
}

pub(crate) fn split(text: &str, separator: &str) -> Outcome {
    let keeps_empty_parts = !text.is_empty() && !separator.is_empty();
    let mut parts = Vec::new();
    for part in text.split(separator) {
        Budget::check_current()?;
        if keeps_empty_parts || !part.is_empty() {
            parts.push(Value::from(part));
        }
    }
    Ok(parts.into())
}
