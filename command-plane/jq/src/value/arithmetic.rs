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
        let refuse = |what| Err(Unwind::about_both(&left, right, what));
        Ok(match (self, left.number().zip(right.number())) {
            (Self::Add, Some((a, b))) => (a + b).into(),
            (Self::Add, None) => return add(left, right),
            (Self::Subtract, Some((a, b))) => (a - b).into(),
            (Self::Subtract, None) => match left.items().zip(right.items()) {
                Some((items, unwanted)) => without(items, unwanted)?,
                None => return refuse("cannot be subtracted"),
            },
            (Self::Multiply, Some((a, b))) => (a * b).into(),
            (Self::Multiply, None) => return multiply(left, right),
            (Self::Divide, Some((_, 0.0))) => {
                return refuse("cannot be divided because the divisor is zero");
            }
            (Self::Divide, Some((a, b))) => (a / b).into(),
            (Self::Divide, None) => match left.text().zip(right.text()) {
                Some((text, separator)) => split(text, separator)?,
                None => return refuse("cannot be divided"),
            },
            (Self::Remainder, Some((a, b))) if a.is_nan() || b.is_nan() => f64::NAN.into(),
            (Self::Remainder, Some((a, b))) => match b as i64 {
                0 => return refuse("cannot be divided (remainder) because the divisor is zero"),
                divisor => ((a as i64).wrapping_rem(divisor) as f64).into(),
            },
            (Self::Remainder, None) => return refuse("cannot be divided (remainder)"),
            (Self::Equal, _) => left.equals(right)?.into(),
            (Self::Unequal, _) => (!left.equals(right)?).into(),
            (Self::Less, _) => left.compare(right)?.is_lt().into(),
            (Self::AtMost, _) => left.compare(right)?.is_le().into(),
            (Self::Greater, _) => left.compare(right)?.is_gt().into(),
            (Self::AtLeast, _) => left.compare(right)?.is_ge().into(),
            (Self::Default, _) if left.is_true() => left,
            (Self::Default, _) => right.clone(),
        })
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
            let map = Rc::make_mut(map);
            more.entries().iter().for_each(|(key, value)| map.insert(key.clone(), value.clone()));
        }
        _ => return Err(Unwind::about_both(&left, right, "cannot be added")),
    }
    Ok(left)
}

fn without(items: &[Value], unwanted: &[Value]) -> Outcome {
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

fn multiply(mut left: Value, right: &Value) -> Outcome {
    if let (Value::Object(map), Value::Object(more)) = (&mut left, right) {
        merge(Rc::make_mut(map), more, 0)?;
        return Ok(left);
    }
    let repetition = left.text().zip(right.number()).or(right.text().zip(left.number()));
    let (text, times) =
        repetition.ok_or_else(|| Unwind::about_both(&left, right, "cannot be multiplied"))?;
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
    let mut parts = Vec::new();
    for part in text.split(separator) {
        Budget::check_current()?;
        if !part.is_empty() || !(text.is_empty() || separator.is_empty()) {
            parts.push(Value::from(part));
        }
    }
    Ok(parts.into())
}
