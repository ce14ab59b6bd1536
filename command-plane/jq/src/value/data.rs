//! The value type.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::{Literal, Map, Text, release};
use crate::json;
use crate::unwind::{Outcome, Unwind};

/// The most bytes of a value that an error message shows.
const SHOWN: usize = 29;

#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    /// A number that would not be printed as it was written if only its double were kept.
    Literal(Rc<Literal>),
    String(Text),
    Array(Rc<Items>),
    Object(Rc<Map>),
}

/// The elements of an array.
#[derive(Clone, Debug, Default)]
pub(crate) struct Items(Vec<Value>);

impl Deref for Items {
    type Target = Vec<Value>;

    fn deref(&self) -> &Vec<Value> {
        &self.0
    }
}

impl DerefMut for Items {
    fn deref_mut(&mut self) -> &mut Vec<Value> {
        &mut self.0
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        release(mem::take(&mut self.0));
    }
}

impl Value {
    pub(crate) fn object<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Map::from_iter(entries).into()
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) | Self::Literal(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Literal(literal) => Some(literal.value),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn items(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// A member of an object.
    pub(crate) fn member(&self, key: &str) -> Option<&Value> {
        if let Self::Object(map) = self { map.get(key) } else { None }
    }

    pub(crate) fn to_key(&self) -> Outcome<Text> {
        match self {
            Self::String(key) => Ok(key.clone()),
            _ => Err(Unwind::message(format!("Cannot use {} as object key", self.describe()))),
        }
    }

    /// A string as it is, and anything else as JSON.
    pub(crate) fn to_text(&self) -> Outcome<Text> {
        match self {
            Self::String(text) => Ok(text.clone()),
            _ => Ok(json::to_text(self)?),
        }
    }

    /// Whether both are the very same value, which is how jq tells that a path still leads to it.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a.to_bits() == b.to_bits(),
            (Self::Literal(a), Self::Literal(b)) => Rc::ptr_eq(a, b),
            (Self::String(a), Self::String(b)) => std::ptr::eq::<str>(&**a, &**b),
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The start of its JSON, for an error message.
    pub(crate) fn excerpt(&self) -> String {
        let text = json::start_of(self, SHOWN + 1);
        if text.len() <= SHOWN {
            return text;
        }
        let close = match self {
            Self::String(_) => "\"",
            Self::Array(_) => "]",
            Self::Object(_) => "}",
            _ => "",
        };
        format!("{}...{close}", &text[..text.floor_char_boundary(SHOWN - 3 - close.len())])
    }

    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", self.kind(), self.excerpt())
    }
}

macro_rules! convert {
    ($($source:ty: $name:ident => $value:expr),* $(,)?) => {
        $(impl From<$source> for Value {
            #[inline]
            fn from($name: $source) -> Self {
                $value
            }
        })*
    };
}

convert! {
    bool: truth => Self::Bool(truth),
    f64: number => Self::Number(number),
    usize: count => Self::Number(count as f64),
    &str: text => Self::String(text.into()),
    String: text => Self::String(text.into()),
    Text: text => Self::String(text),
    Vec<Value>: items => Self::Array(Rc::new(Items(items))),
    Map: map => Self::Object(Rc::new(map)),
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}
