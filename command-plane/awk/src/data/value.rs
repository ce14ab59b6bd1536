//! What a variable holds.

use std::rc::Rc;

use super::{Array, Key, NumberFormat, SharedArray, Text, number};

/// The untyped variable or element that a caller has passed to a function.
pub(crate) enum Origin {
    Slot(usize),
    Element(SharedArray, Key),
}

#[derive(Clone, Default)]
pub(crate) enum Value {
    Number(f64),
    Text(Text),
    /// Text from outside the program, which is also a number if it looks like one.
    Input(Text),
    /// What `mkbool` gives. It is 1 or 0 to everything but `typeof`.
    Bool(bool),
    /// An integer key that `for (key in array)` gives: a string that is compared as a number.
    Index(i32),
    /// The source of a `@/…/`.
    Regex(Text),
    /// A field beyond the last. It is the empty string to everything but `typeof`.
    MissingField,
    /// A scalar that has been used but never set. It is both 0 and the empty string.
    Unassigned,
    /// A variable or element that has not been used, and may yet become an array.
    #[default]
    Untyped,
    /// A parameter whose argument was untyped. If it becomes an array, so does the argument.
    UntypedArgument(Rc<Origin>),
    /// Only variables and elements hold this: no expression evaluates to it.
    Array(SharedArray),
}

impl Value {
    #[inline]
    pub(crate) fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) | Self::Input(text) => number::prefix(text),
            Self::Bool(truth) => f64::from(*truth),
            Self::Index(index) => f64::from(*index),
            _ => 0.0,
        }
    }

    /// Its number, if it is compared as one.
    #[inline]
    pub(crate) fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Untyped | Self::Unassigned | Self::Bool(_) | Self::Index(_) => {
                Some(self.number())
            }
            Self::Input(text) => number::whole(text),
            _ => None,
        }
    }

    /// Its string, if it has one without conversion.
    #[inline]
    pub(crate) fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Text(text) | Self::Input(text) | Self::Regex(text) => Some(text),
            _ => None,
        }
    }

    /// Adds its string to `out`.
    #[inline]
    pub(crate) fn write(&self, format: &NumberFormat, out: &mut Vec<u8>) {
        match self {
            Self::Number(number) => format.write(*number, out),
            Self::Text(text) | Self::Input(text) | Self::Regex(text) => out.extend_from_slice(text),
            Self::Bool(_) | Self::Index(_) => format.write(self.number(), out),
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn into_text(self, format: &NumberFormat) -> Text {
        match self {
            Self::Number(number) => format.text(number),
            Self::Text(text) | Self::Input(text) | Self::Regex(text) => text,
            Self::Bool(_) | Self::Index(_) => format.text(self.number()),
            _ => Text::EMPTY,
        }
    }

    #[inline]
    pub(crate) fn into_key(self, format: &NumberFormat) -> Key {
        if let Self::Index(index) = self {
            return Key::Integer(index.into());
        }
        if let Self::Number(number) = self
            && let Some(integer) = number::integer(number)
        {
            return Key::Integer(integer);
        }
        self.into_text(format).into()
    }

    #[inline]
    pub(crate) fn is_true(&self) -> bool {
        match self.numeric() {
            // It is a string, and never an empty one.
            Some(_) if matches!(self, Self::Index(_)) => true,
            Some(number) => number != 0.0,
            None => self.as_text().is_some_and(|text| !text.is_empty()),
        }
    }

    /// See [`Text::detached`].
    #[inline]
    pub(crate) fn detached(self) -> Self {
        match self {
            Self::Text(text) => Self::Text(text.detached()),
            Self::Input(text) => Self::Input(text.detached()),
            other => other,
        }
    }

    /// What `typeof` calls it.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Untyped | Self::UntypedArgument(_) => "untyped",
            Self::Unassigned | Self::MissingField => "unassigned",
            Self::Number(_) => "number",
            Self::Input(_) if self.numeric().is_some() => "strnum",
            Self::Bool(_) => "number|bool",
            Self::Text(_) | Self::Input(_) | Self::Index(_) => "string",
            Self::Regex(_) => "regexp",
            Self::Array(_) => "array",
        }
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(SharedArray::new(array.into()))
    }
}
