//! Shared strings.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

/// A string. Most are read once and cost one allocation; one that is appended to keeps spare room,
/// so that building it up takes linear time.
#[derive(Clone, Debug)]
pub(crate) enum Text {
    Fixed(Rc<str>),
    Growing(Rc<String>),
}

impl Text {
    /// Replaces bytes that are not UTF-8, as jq does on input.
    pub(crate) fn lossy(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => String::from_utf8_lossy(bytes).into_owned().into(),
        }
    }

    pub(crate) fn append(&mut self, more: &str) {
        if let Self::Growing(shared) = self
            && let Some(text) = Rc::get_mut(shared)
        {
            return text.push_str(more);
        }
        *self = [self, more].concat().into();
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Fixed(text) => text,
            Self::Growing(text) => text,
        }
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::Fixed(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Growing(Rc::new(text))
    }
}
