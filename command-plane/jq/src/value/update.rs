//! Changing parts of a value, in place where nothing else holds it.

use std::mem;
use std::rc::Rc;

use super::access::{not_indexable, place, slice_range};
use super::{Map, Value, descend, reserve, sorted_places};
use crate::unwind::{Outcome, Unwind};

/// jq's own bound on an array's length.
const MAX_INDEX: usize = (i32::MAX >> 2) as usize;

impl Value {
    /// Lets `change` work on the part at `path`, which is made if it is missing.
    pub(crate) fn update(
        &mut self,
        path: &[Value],
        change: &mut dyn FnMut(&mut Value) -> Outcome<()>,
    ) -> Outcome<()> {
        self.update_at(path, 0, change)
    }

    pub(crate) fn set_path(&mut self, path: &[Value], mut value: Value) -> Outcome<()> {
        self.update(path, &mut |part| {
            *part = mem::take(&mut value);
            Ok(())
        })
    }

    fn update_at(
        &mut self,
        path: &[Value],
        depth: usize,
        change: &mut dyn FnMut(&mut Value) -> Outcome<()>,
    ) -> Outcome<()> {
        let Some((key, rest)) = path.split_first() else { return change(self) };
        match (&*self, key) {
            (Self::Null, Self::String(_)) => *self = Map::default().into(),
            (Self::Null, Self::Number(_) | Self::Literal(_) | Self::Object(_)) => {
                *self = Vec::new().into();
            }
            _ => {}
        }
        let mut below =
            |part: &mut Value| descend(depth, || part.update_at(rest, depth + 1, change));
        match (&mut *self, key, key.number()) {
            (Self::Object(map), Self::String(key), _) => below(Rc::make_mut(map).slot(key)),
            (Self::Array(_), _, Some(number)) if number.is_nan() => {
                Err(Unwind::message("Cannot set array element at NaN index"))
            }
            (Self::Array(items), _, Some(number)) => {
                let at = place(number, items.len())
                    .ok_or_else(|| Unwind::message("Out of bounds negative array index"))?;
                if at > MAX_INDEX {
                    return Err(Unwind::message("Array index too large"));
                }
                let items = Rc::make_mut(items);
                if at >= items.len() {
                    reserve::<Value>(at - items.len())?;
                    items.resize(at + 1, Value::Null);
                }
                below(&mut items[at])
            }
            (Self::Array(items), Self::Object(key), _) => {
                let range = slice_range(key, items.len())?;
                let mut part = Value::from(items[range.clone()].to_vec());
                below(&mut part)?;
                let part = part.items().ok_or_else(|| {
                    Unwind::message("A slice of an array can only be assigned another array")
                })?;
                reserve::<Value>(part.len())?;
                Rc::make_mut(items).splice(range, part.iter().cloned());
                Ok(())
            }
            (Self::String(_), Self::Object(_), _) => {
                Err(Unwind::message("Cannot update string slices"))
            }
            (Self::Array(_), Self::Array(_), _) => {
                Err(Unwind::message("Cannot update field at array index of array"))
            }
            _ => Err(not_indexable(self, key)),
        }
    }

    /// Removes several parts at once, so that no removal shifts the place of another.
    pub(crate) fn delete_paths(&mut self, paths: &[Value]) -> Outcome<()> {
        let mut sorted = Vec::with_capacity(paths.len());
        for index in sorted_places(paths)? {
            let Some(keys) = paths[index].items() else {
                let kind = paths[index].kind();
                return Err(Unwind::message(format!(
                    "Path must be specified as array, not {kind}"
                )));
            };
            sorted.push(keys);
        }
        match sorted.first() {
            Some([]) => *self = Self::Null,
            Some(_) => self.delete_below(&sorted, 0)?,
            None => {}
        }
        Ok(())
    }

    /// `paths` are sorted, agree in their first `depth` keys and are all longer than that.
    fn delete_below(&mut self, paths: &[&[Value]], depth: usize) -> Outcome<()> {
        let mut deleted_keys = Vec::new();
        for group in paths.chunk_by(|a, b| a[depth].equals(&b[depth]) == Ok(true)) {
            let key = &group[0][depth..=depth];
            if group[0].len() == depth + 1 {
                deleted_keys.extend(key);
            } else if !self.get_path(key)?.is_null() {
                self.update(key, &mut |part| {
                    descend(depth, || part.delete_below(group, depth + 1))
                })?;
            }
        }
        if deleted_keys.is_empty() { Ok(()) } else { self.delete_keys(&deleted_keys) }
    }

    fn delete_keys(&mut self, keys: &[&Value]) -> Outcome<()> {
        let refuse =
            |what: &str, whose: &str| Err(Unwind::message(format!("Cannot delete {what} {whose}")));
        match self {
            Self::Null => {}
            Self::Object(map) => {
                if let Some(key) = keys.iter().find(|key| key.text().is_none()) {
                    return refuse(key.kind(), "field of object");
                }
                Rc::make_mut(map).remove_all(keys.iter().filter_map(|key| key.text()));
            }
            Self::Array(items) => {
                let mut kept = vec![true; items.len()];
                for key in keys {
                    let range = match (key, key.number()) {
                        (_, Some(number)) => {
                            place(number, kept.len()).map_or(0..0, |at| at..at + 1)
                        }
                        (Self::Object(key), _) => slice_range(key, kept.len())?,
                        _ => return refuse(key.kind(), "element of array"),
                    };
                    kept.get_mut(range).unwrap_or_default().fill(false);
                }
                let mut kept = kept.into_iter();
                Rc::make_mut(items).retain(|_| kept.next() == Some(true));
            }
            _ => return refuse("fields from", self.kind()),
        }
        Ok(())
    }
}
