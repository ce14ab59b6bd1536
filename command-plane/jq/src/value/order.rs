//! The order of values: null, false, true, numbers, strings, arrays, objects.

use std::cmp::Ordering;

use mirage_runtime::{Stop, try_sort};

use super::{Value, descend};

impl Value {
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(truth) => 1 + u8::from(*truth),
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
            (Self::Object(a), Self::Object(b)) => {
                let a = a.sorted();
                let b = b.sorted();
                match a.iter().map(|entry| &*entry.0).cmp(b.iter().map(|entry| &*entry.0)) {
                    Ordering::Equal => {
                        first_difference(a.iter().zip(&b).map(|(a, b)| (&a.1, &b.1)), depth)
                    }
                    by_keys => Ok(by_keys),
                }
            }
            _ => Ok(match (self.number(), other.number()) {
                // NaN is below every number, itself included.
                (Some(a), Some(_)) if a.is_nan() => Ordering::Less,
                (Some(a), Some(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Greater),
                _ => self.rank().cmp(&other.rank()),
            }),
        }
    }
}

fn first_difference<'v>(
    pairs: impl Iterator<Item = (&'v Value, &'v Value)>,
    depth: usize,
) -> Result<Ordering, Stop> {
    descend(depth, || {
        let mut orders = pairs.map(|(a, b)| a.compare_at(b, depth + 1));
        orders.find(|order| *order != Ok(Ordering::Equal)).unwrap_or(Ok(Ordering::Equal))
    })
}

/// The places of `keys` in ascending order, equal ones as they stand.
pub(crate) fn sorted_places(keys: &[Value]) -> Result<Vec<usize>, Stop> {
    try_sort(keys.len(), |a, b| keys[a].compare(&keys[b]).map(Ordering::is_le))
}
