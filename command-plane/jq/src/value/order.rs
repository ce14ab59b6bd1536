//! The order of values: null, false, true, numbers, strings, arrays, objects.

use std::cmp::Ordering;

use mirage_runtime::{Stop, try_sort};

use super::{Map, Value, descend};

impl Value {
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(false) => 1,
            Self::Bool(true) => 2,
            Self::Number(_) | Self::Literal(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    #[inline]
    pub(crate) fn compare(&self, other: &Self) -> Result<Ordering, Stop> {
        self.compare_at(other, 0)
    }

    #[inline]
    pub(crate) fn equals(&self, other: &Self) -> Result<bool, Stop> {
        match (self, other) {
            (Self::String(a), Self::String(b)) => Ok(a == b),
            _ => self.compare(other).map(Ordering::is_eq),
        }
    }

    fn compare_at(&self, other: &Self, depth: usize) -> Result<Ordering, Stop> {
        match (self, other) {
            (Self::String(a), Self::String(b)) => Ok(a.cmp(b)),
            (Self::Literal(a), Self::Literal(b)) => Ok(a.compare(b)),
            (Self::Array(_) | Self::Object(_), _) if self.is_same(other) => Ok(Ordering::Equal),
            (Self::Array(a), Self::Array(b)) => {
                Ok(first_difference(a.iter().zip(b.iter()), depth)?.then(a.len().cmp(&b.len())))
            }
            (Self::Object(a), Self::Object(b)) => compare_objects(a, b, depth),
            _ => Ok(match (self.number(), other.number()) {
                // NaN is below every number, itself included.
                (Some(a), Some(_)) if a.is_nan() => Ordering::Less,
                (Some(a), Some(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Greater),
                _ => self.rank().cmp(&other.rank()),
            }),
        }
    }
}

/// Objects are ordered by their sorted keys, and then by the values of those keys.
fn compare_objects(left: &Map, right: &Map, depth: usize) -> Result<Ordering, Stop> {
    let left = left.sorted();
    let right = right.sorted();
    let left_keys = left.iter().map(|(key, _)| &**key);
    let right_keys = right.iter().map(|(key, _)| &**key);
    let by_keys = left_keys.cmp(right_keys);
    if by_keys.is_ne() {
        return Ok(by_keys);
    }
    let left_values = left.iter().map(|(_, value)| value);
    let right_values = right.iter().map(|(_, value)| value);
    first_difference(left_values.zip(right_values), depth)
}

fn first_difference<'v>(
    pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    depth: usize,
) -> Result<Ordering, Stop> {
    descend(depth, || {
        for (left, right) in pairs {
            let order = left.compare_at(right, depth + 1)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        Ok(Ordering::Equal)
    })
}

/// The places of `keys` in ascending order, equal ones as they stand.
pub(crate) fn sorted_places(keys: &[Value]) -> Result<Vec<usize>, Stop> {
    try_sort(keys.len(), |a, b| keys[a].compare(&keys[b]).map(Ordering::is_le))
}
