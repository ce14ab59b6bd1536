//! JSON values as Arrow arrays.

use std::{borrow::Cow, sync::Arc};

use arrow_array::{ArrayRef, ListArray, StringViewArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use indexmap::IndexMap;

use super::objects::{items, members, text};
use crate::typing::{Misfit, Type, Typing};

/// How a field's values are held.
pub(crate) enum Layout {
    Scalar(Typing),
    List(Box<Layout>),
    Object(IndexMap<String, Layout>),
    /// As JSON text, since they have no one shape. A string among them stands for itself.
    Json,
}

fn misfit(row: usize, value: &str) -> Misfit {
    Misfit { row, text: value.to_owned() }
}

fn presence(values: &[Option<&str>]) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect())
}

fn unless_null(value: &str) -> Option<&str> {
    Some(value).filter(|&value| value != "null")
}

impl Layout {
    pub(crate) fn arrow(&self) -> DataType {
        match self {
            Self::Scalar(typing) => typing.kind.arrow(),
            Self::List(item) => DataType::List(item.as_item()),
            Self::Object(members) => DataType::Struct(Self::fields(members)),
            Self::Json => DataType::Utf8View,
        }
    }

    fn as_item(&self) -> FieldRef {
        Arc::new(Field::new_list_field(self.arrow(), true))
    }

    fn fields(members: &IndexMap<String, Self>) -> Fields {
        members.iter().map(|(name, layout)| Field::new(name, layout.arrow(), true)).collect()
    }

    /// The array of some values, each as it is written. `None` is a null.
    pub(crate) fn build(&self, values: &[Option<&str>]) -> Result<ArrayRef, Misfit> {
        let texts = || values.iter().map(|value| value.map(text)).collect::<Vec<_>>();
        match self {
            Self::Json => Ok(Arc::new(StringViewArray::from_iter(texts()))),
            Self::Scalar(typing) => {
                // A field that has had only nulls may be meant for numbers, or for objects.
                let is_unexpected = |value: &Option<&str>| {
                    typing.kind == Type::Empty && value.is_some_and(|it| !it.starts_with('"'))
                };
                if let Some(row) = values.iter().position(is_unexpected) {
                    return Err(misfit(row, values[row].unwrap_or_default()));
                }
                typing.convert(texts().iter().map(|text| text.as_ref().map(Cow::as_ref)))
            }
            Self::List(item) => item.build_lists(values),
            Self::Object(members) => Self::build_objects(members, values),
        }
    }

    fn build_lists(&self, values: &[Option<&str>]) -> Result<ArrayRef, Misfit> {
        let mut all = Vec::new();
        let mut lengths = Vec::new();
        for (row, value) in values.iter().enumerate() {
            let own = match value {
                Some(value) => items(value).ok_or_else(|| misfit(row, value))?,
                None => Vec::new(),
            };
            lengths.push(own.len());
            all.extend(own.into_iter().map(unless_null));
        }
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let array = self.build(&all).map_err(|Misfit { row, text }| Misfit {
            row: offsets.partition_point(|&start| start as usize <= row) - 1,
            text,
        })?;
        Ok(Arc::new(ListArray::new(self.as_item(), offsets, array, presence(values))))
    }

    fn build_objects(
        layouts: &IndexMap<String, Self>,
        values: &[Option<&str>],
    ) -> Result<ArrayRef, Misfit> {
        let mut columns = vec![vec![None; values.len()]; layouts.len()];
        for (row, value) in values.iter().enumerate() {
            let Some(value) = value else { continue };
            for (name, inner) in members(value).ok_or_else(|| misfit(row, value))?.0 {
                let index = layouts.get_index_of(&*name).ok_or_else(|| misfit(row, value))?;
                columns[index][row] = unless_null(inner);
            }
        }
        let arrays = layouts.values().zip(&columns).map(|(layout, values)| layout.build(values));
        let arrays = arrays.collect::<Result<_, _>>()?;
        Ok(Arc::new(StructArray::new(Self::fields(layouts), arrays, presence(values))))
    }
}
