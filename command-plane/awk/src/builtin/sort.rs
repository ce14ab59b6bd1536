//! `asort`, `asorti` and `PROCINFO["sorted_in"]`.

use std::cmp::Ordering;

use mirage_runtime::try_sort;

use crate::data::{Array, Key, SharedArray, Text, Value};
use crate::run::{Machine, Run, fatal};
use crate::syntax::{Builtin, Expr, Special};

/// What an element is sorted by: its kind, then its number, then its string.
type Rank = (u8, f64, Text);

/// One of the orders that have names such as `@val_num_desc`.
#[derive(Clone, Copy)]
enum By {
    IndexText,
    IndexNumber,
    ValueText,
    ValueNumber,
    ValueType,
}

fn named_order(name: &[u8]) -> Option<(By, bool)> {
    let descending = name.strip_suffix(b"_desc");
    let by = match descending.or(name.strip_suffix(b"_asc"))? {
        b"@ind_str" => By::IndexText,
        b"@ind_num" => By::IndexNumber,
        b"@val_str" => By::ValueText,
        b"@val_num" => By::ValueNumber,
        b"@val_type" => By::ValueType,
        _ => return None,
    };
    Some((by, descending.is_some()))
}

impl Machine<'_, '_> {
    /// The keys, as `for (key in array)` visits them.
    pub(crate) fn keys_in_order(&mut self, array: &SharedArray) -> Run<Vec<Key>> {
        match self.lookup(Special::Procinfo, "sorted_in").filter(|name| !name.is_empty()) {
            Some(name) => Ok(self.sorted(array, &name)?.into_iter().map(|(key, _)| key).collect()),
            None => Ok(array.borrow().keys()),
        }
    }

    fn rank(&self, by: By, key: &Text, value: &Value) -> Rank {
        let text = || value.clone().into_text(&self.settings.conversion);
        match (by, value) {
            (By::IndexText, _) => (0, 0.0, key.clone()),
            (By::IndexNumber, _) => (0, Value::Text(key.clone()).number(), key.clone()),
            (_, Value::Array(_)) => (2, 0.0, Text::EMPTY),
            (By::ValueNumber | By::ValueType, Value::Untyped) => {
                (0, f64::NEG_INFINITY, Text::EMPTY)
            }
            (By::ValueText, _) => (0, 0.0, text()),
            (By::ValueNumber, _) => (0, value.number(), text()),
            (By::ValueType, _) => match value.numeric() {
                Some(number) => (0, number, Text::EMPTY),
                None => (1, 0.0, text()),
            },
        }
    }

    /// The elements in a named order, or in that of a function.
    fn sorted(&mut self, array: &SharedArray, order: &Text) -> Run<Vec<(Key, Value)>> {
        let elements: Vec<_> = {
            let array = array.borrow();
            let element = |key| array.get(&key).cloned().map(|value| (key, value));
            array.keys().into_iter().filter_map(element).collect()
        };
        if **order == *b"@unsorted" {
            return Ok(elements);
        }
        let keys: Vec<Text> = elements.iter().map(|(key, _)| key.clone().into_text()).collect();
        let places = if let Some((by, descending)) = named_order(order) {
            let pairs = keys.iter().zip(&elements);
            let ranks: Vec<_> = pairs.map(|(key, (_, value))| self.rank(by, key, value)).collect();
            try_sort(ranks.len(), |a, b| {
                let x = &ranks[a];
                let y = &ranks[b];
                let order = (x.0.cmp(&y.0).then(x.1.partial_cmp(&y.1).unwrap_or(Ordering::Equal)))
                    .then_with(|| self.order_texts(&x.2, &y.2))
                    .then_with(|| keys[a].cmp(&keys[b]));
                Run::Ok(if descending { order.is_ge() } else { order.is_le() })
            })?
        } else {
            let function = self.function_named(order).ok_or_else(|| {
                fatal(format_args!("sort comparison function `{order}' is not defined"))
            })?;
            try_sort(keys.len(), |a, b| {
                let [key, other_key] = [a, b].map(|at| Value::Text(keys[at].clone()));
                let arguments = [key, elements[a].1.clone(), other_key, elements[b].1.clone()];
                self.call_with(function, arguments).map(|order| order.number() <= 0.0)
            })?
        };
        Ok(places.into_iter().map(|at| elements[at].clone()).collect())
    }

    /// A value that shares no array with `value`.
    fn copy(&self, value: Value, depth: usize) -> Run<Value> {
        let Value::Array(array) = value else { return Ok(value) };
        self.budget.check()?;
        let array = array.borrow();
        let mut copy = Array::default();
        for key in array.keys() {
            let inner = array.get(&key).cloned().unwrap_or_default();
            copy.insert(key, self.budget.nest(depth, || self.copy(inner, depth + 1))?);
        }
        Ok(copy.into())
    }

    pub(super) fn asort(&mut self, builtin: Builtin, source: &Expr, rest: &[Expr]) -> Run<usize> {
        let (source, target) = match rest.first() {
            Some(target) => (self.array_to_read(source)?, self.array_argument(target)?),
            None => self.array_argument(source).map(|array| (array.clone(), array))?,
        };
        let order = match self.optional_text(rest.get(1))? {
            order if !order.is_empty() => order,
            _ if builtin == Builtin::Asort => "@val_type_asc".into(),
            _ => "@ind_str_asc".into(),
        };
        let values = self.sorted(&source, &order)?.into_iter().map(|(key, value)| match builtin {
            Builtin::Asort => self.copy(value, 0),
            _ => Ok(Value::Text(key.into_text())),
        });
        let values = values.collect::<Run<Vec<_>>>()?;
        target.borrow_mut().fill(values.into_iter());
        Ok(target.borrow().len())
    }
}
