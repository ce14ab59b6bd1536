//! The builtins that depend on the order of values.

use std::cmp::Ordering;

use super::table::Natives;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Value, sorted_places};

/// Those that end in `_by` take an array with the key of each item, which the prelude computes.
pub(super) const NATIVES: Natives = &[
    ("sort/0", |_, input, _| Keyed::by_value(&input)?.sort()),
    ("unique/0", |_, input, _| Keyed::by_value(&input)?.unique()),
    ("min/0", |_, input, _| extreme(&input, &input, Ordering::is_lt)),
    ("max/0", |_, input, _| extreme(&input, &input, Ordering::is_ge)),
    ("_sort_by/1", |_, input, args| Keyed::new(&input, &args[0])?.sort()),
    ("_group_by/1", |_, input, args| Keyed::new(&input, &args[0])?.group()),
    ("_min_by/1", |_, input, args| extreme(&input, &args[0], Ordering::is_lt)),
    ("_max_by/1", |_, input, args| extreme(&input, &args[0], Ordering::is_ge)),
    ("bsearch/1", |_, input, args| binary_search(&input, &args[0])),
];

/// Items, and for each the key that it is ordered by.
struct Keyed<'v> {
    items: &'v [Value],
    keys: &'v [Value],
}

impl<'v> Keyed<'v> {
    fn new(items: &'v Value, keys: &'v Value) -> Outcome<Self> {
        match (items.items(), keys.items()) {
            (Some(items), Some(keys)) if items.len() == keys.len() => Ok(Self { items, keys }),
            _ => Err(Unwind::about_both(
                items,
                keys,
                "cannot be sorted, as they are not both arrays",
            )),
        }
    }

    fn by_value(array: &'v Value) -> Outcome<Self> {
        match array.items() {
            Some(items) => Ok(Self { items, keys: items }),
            None => Err(Unwind::about(array, "cannot be sorted, as it is not an array")),
        }
    }

    fn items_at(&self, indexes: Vec<usize>) -> Value {
        indexes.into_iter().map(|index| self.items[index].clone()).collect()
    }

    fn sort(&self) -> Outcome {
        Ok(self.items_at(sorted_places(self.keys)?))
    }

    /// The indexes of equal keys, in the order of the keys.
    fn groups(&self) -> Outcome<Vec<Vec<usize>>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for index in sorted_places(self.keys)? {
            match groups.last_mut() {
                Some(group) if self.keys[group[0]].equals(&self.keys[index])? => group.push(index),
                _ => groups.push(vec![index]),
            }
        }
        Ok(groups)
    }

    fn group(&self) -> Outcome {
        Ok(self.groups()?.into_iter().map(|group| self.items_at(group)).collect())
    }

    fn unique(&self) -> Outcome {
        Ok(self.groups()?.into_iter().map(|group| self.items[group[0]].clone()).collect())
    }
}

/// The item whose key is best. `beats` says whether a later key replaces the best so far.
fn extreme(items: &Value, keys: &Value, beats: fn(Ordering) -> bool) -> Outcome {
    let Ok(Keyed { items, keys }) = Keyed::new(items, keys) else {
        return Err(Unwind::about_both(items, keys, "cannot be iterated over"));
    };
    let mut best = 0;
    for (index, key) in keys.iter().enumerate() {
        if beats(key.compare(&keys[best])?) {
            best = index;
        }
    }
    Ok(items.get(best).cloned().unwrap_or_default())
}

/// The index of `wanted`, or else -1 minus the index at which it would be inserted.
fn binary_search(sorted: &Value, wanted: &Value) -> Outcome {
    let items = sorted.items().ok_or_else(|| Unwind::about(sorted, "cannot be searched from"))?;
    let mut low = 0;
    let mut high = items.len();
    while low < high {
        let middle = low.midpoint(high);
        match items[middle].compare(wanted)? {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
        }
    }
    Ok((-1.0 - low as f64).into())
}
