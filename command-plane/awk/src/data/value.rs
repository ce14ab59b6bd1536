//! What a variable holds.

use super::{Array, Key, NumberFormat, SharedArray, Text, number};

#[derive(Clone, Default)]
pub(crate) enum Value {
    /// Both 0 and the empty string. It may yet become an array.
    #[default]
    Unset,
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
            Self::Unset | Self::Regex(_) | Self::Array(_) => 0.0,
        }
    }

    /// Its number, if it is compared as one.
    #[inline]
    pub(crate) fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Unset | Self::Bool(_) | Self::Index(_) => Some(self.number()),
            Self::Input(text) => number::whole(text),
            Self::Text(_) | Self::Regex(_) | Self::Array(_) => None,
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
            Self::Unset | Self::Array(_) => {}
        }
    }

    #[inline]
    pub(crate) fn into_text(self, format: &NumberFormat) -> Text {
        match self {
            Self::Number(number) => format.text(number),
            Self::Text(text) | Self::Input(text) | Self::Regex(text) => text,
            Self::Bool(_) | Self::Index(_) => format.text(self.number()),
            Self::Unset | Self::Array(_) => Text::EMPTY,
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
            Self::Unset => "untyped",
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
