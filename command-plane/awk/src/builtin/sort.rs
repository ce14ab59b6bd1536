//! `asort`, `asorti` and `PROCINFO["sorted_in"]`.

use std::cmp::Ordering;

use mirage_runtime::try_sort;

use crate::data::{Array, Key, SharedArray, Text, Value, number};
use crate::run::{Machine, Run, fatal};
use crate::syntax::{Builtin, Expr, Special};

/// The kinds of element in their order. One kind comes before the next whatever their values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Scalar,
    /// A string, where elements are sorted by type.
    String,
    Array,
}

/// What an element is sorted by, the most significant first.
struct SortKey {
    group: Group,
    number: f64,
    text: Text,
    index: Text,
}

/// One of the orders that have names such as `@val_num_desc`.
#[derive(Clone, Copy)]
enum By {
    IndexText,
    IndexNumber,
    ValueText,
    ValueNumber,
    ValueType,
}

#[derive(Clone, Copy)]
struct NamedOrder {
    by: By,
    is_descending: bool,
}

fn named_order(name: &[u8]) -> Option<NamedOrder> {
    let is_descending = name.ends_with(b"_desc");
    let suffix: &[u8] = if is_descending { b"_desc" } else { b"_asc" };
    let by = match name.strip_suffix(suffix)? {
        b"@ind_str" => By::IndexText,
        b"@ind_num" => By::IndexNumber,
        b"@val_str" => By::ValueText,
        b"@val_num" => By::ValueNumber,
        b"@val_type" => By::ValueType,
        _ => return None,
    };
    Some(NamedOrder { by, is_descending })
}

impl Machine<'_, '_> {
    /// The keys, as `for (key in array)` visits them.
    pub(crate) fn keys_in_order(&mut self, array: &SharedArray) -> Run<Vec<Key>> {
        let order = self.lookup(Special::Procinfo, "sorted_in").unwrap_or_default();
        if order.is_empty() {
            return Ok(array.borrow().keys());
        }
        let elements = self.sorted(array, &order)?;
        Ok(elements.into_iter().map(|(key, _)| key).collect())
    }

    fn sort_key(&self, by: By, key: &Key, value: &Value) -> SortKey {
        let index = key.clone().into_text();
        let value_text = || value.clone().into_text(&self.settings.conversion);
        let (group, number, text) = match (by, value) {
            (By::IndexText, _) => (Group::Scalar, 0.0, index.clone()),
            (By::IndexNumber, _) => (Group::Scalar, number::prefix(&index), index.clone()),
            (_, Value::Array(_)) => (Group::Array, 0.0, Text::EMPTY),
            (By::ValueText, _) => (Group::Scalar, 0.0, value_text()),
            (_, Value::Untyped) => (Group::Scalar, f64::NEG_INFINITY, Text::EMPTY),
            (By::ValueNumber, _) => (Group::Scalar, value.number(), value_text()),
            (By::ValueType, _) => match value.numeric() {
                Some(number) => (Group::Scalar, number, Text::EMPTY),
                None => (Group::String, 0.0, value_text()),
            },
        };
        SortKey { group, number, text, index }
    }

    fn compare_sort_keys(&self, left: &SortKey, right: &SortKey) -> Ordering {
        left.group
            .cmp(&right.group)
            .then(left.number.partial_cmp(&right.number).unwrap_or(Ordering::Equal))
            .then_with(|| self.order_texts(&left.text, &right.text))
            .then_with(|| left.index.cmp(&right.index))
    }

    /// The indexes of `elements` in `order`.
    fn sort_by_name(&self, elements: &[(Key, Value)], order: NamedOrder) -> Run<Vec<usize>> {
        let keys: Vec<_> =
            elements.iter().map(|(key, value)| self.sort_key(order.by, key, value)).collect();
        try_sort(keys.len(), |left, right| {
            let ordering = self.compare_sort_keys(&keys[left], &keys[right]);
            Ok(if order.is_descending { ordering.is_ge() } else { ordering.is_le() })
        })
    }

    /// The indexes of `elements` in the order that the program's function `name` gives.
    fn sort_by_function(&mut self, elements: &[(Key, Value)], name: &Text) -> Run<Vec<usize>> {
        let Some(function) = self.function_named(name) else {
            return Err(fatal(format_args!("sort comparison function `{name}' is not defined")));
        };
        try_sort(elements.len(), |left, right| {
            let (left_key, left_value) = elements[left].clone();
            let (right_key, right_value) = elements[right].clone();
            let left_key = Value::Text(left_key.into_text());
            let right_key = Value::Text(right_key.into_text());
            let result =
                self.call_with(function, [left_key, left_value, right_key, right_value])?;
            Ok(result.number() <= 0.0)
        })
    }

    /// The elements in a named order, or in that of a function.
    fn sorted(&mut self, array: &SharedArray, order: &Text) -> Run<Vec<(Key, Value)>> {
        let elements = array.borrow().elements();
        if **order == *b"@unsorted" {
            return Ok(elements);
        }
        let indexes = match named_order(order) {
            Some(order) => self.sort_by_name(&elements, order)?,
            None => self.sort_by_function(&elements, order)?,
        };
        Ok(indexes.into_iter().map(|index| elements[index].clone()).collect())
    }

    /// A value that shares no array with `value`.
    fn copy(&self, value: Value, depth: usize) -> Run<Value> {
        let Value::Array(array) = value else { return Ok(value) };
        self.budget.check()?;
        let mut copy = Array::default();
        for (key, inner) in array.borrow().elements() {
            copy.insert(key, self.budget.nest(depth, || self.copy(inner, depth + 1))?);
        }
        Ok(copy.into())
    }

    pub(super) fn asort(&mut self, builtin: Builtin, source: &Expr, rest: &[Expr]) -> Run<usize> {
        let sorts_values = builtin == Builtin::Asort;
        let (source, target) = match rest.first() {
            Some(target) => (self.array_to_read(source)?, self.array_argument(target)?),
            None => {
                let array = self.array_argument(source)?;
                (array.clone(), array)
            }
        };
        let mut order = self.optional_text(rest.get(1))?;
        if order.is_empty() {
            order = if sorts_values { "@val_type_asc".into() } else { "@ind_str_asc".into() };
        }
        let mut values = Vec::new();
        for (key, value) in self.sorted(&source, &order)? {
            if sorts_values {
                values.push(self.copy(value, 0)?);
            } else {
                values.push(Value::Text(key.into_text()));
            }
        }
        let count = values.len();
        target.borrow_mut().fill(values.into_iter());
        Ok(count)
    }
}
