//! A string of bytes that is cheap to make, copy and slice.
//!
//! Records and fields are views of the block that was read, and short strings are held inline, so
//! the usual work on a record allocates nothing.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

/// The most that fits beside the tag and the length in three words.
const INLINE: usize = 22;

#[derive(Clone)]
pub(crate) enum Text {
    Inline { length: u8, bytes: [u8; INLINE] },
    Whole(Rc<[u8]>),
    View { buffer: Rc<Vec<u8>>, start: u32, end: u32 },
}

impl Text {
    pub(crate) const EMPTY: Self = Self::Inline { length: 0, bytes: [0; INLINE] };

    /// A copy of `bytes` that `edit` has changed.
    pub(crate) fn edited(bytes: &[u8], edit: fn(&mut [u8])) -> Self {
        let mut copy = Self::from(bytes);
        match &mut copy {
            Self::Inline { bytes, .. } => edit(bytes),
            Self::Whole(bytes) => edit(Rc::make_mut(bytes)),
            Self::View { buffer: bytes, .. } => edit(Rc::make_mut(bytes).as_mut_slice()),
        }
        copy
    }

    /// A part of `buffer`, shared with it.
    #[inline]
    pub(crate) fn view(buffer: &Rc<Vec<u8>>, range: Range<usize>) -> Self {
        match u32::try_from(range.end) {
            Ok(end) => Self::View { buffer: Rc::clone(buffer), start: range.start as u32, end },
            Err(_) => buffer[range].into(),
        }
    }

    #[inline]
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::View { buffer, start, .. } => {
                Self::view(buffer, *start as usize + range.start..*start as usize + range.end)
            }
            _ => self[range].into(),
        }
    }

    /// The same bytes, in a form that keeps no larger buffer alive.
    #[inline]
    pub(crate) fn detached(self) -> Self {
        match &self {
            Self::View { buffer, .. } if self.len() <= buffer.len() / 2 => self[..].into(),
            _ => self,
        }
    }

    /// Adds `more`, in place if nothing else shares the string.
    pub(crate) fn extend(&mut self, more: &[u8]) {
        if let Self::View { buffer, start: 0, end } = self
            && let Some(buffer) = Rc::get_mut(buffer)
            && let Ok(longer) = u32::try_from(*end as usize + more.len())
        {
            buffer.truncate(*end as usize);
            buffer.extend_from_slice(more);
            *end = longer;
        } else if let Self::Inline { length, bytes } = self
            && let Some(room) = bytes[usize::from(*length)..].get_mut(..more.len())
        {
            room.copy_from_slice(more);
            *length += more.len() as u8;
        } else {
            let mut joined = Vec::with_capacity(self.len() + more.len() + 2 * INLINE);
            joined.extend_from_slice(self);
            joined.extend_from_slice(more);
            *self = joined.into();
        }
    }

    /// Whether both are the very same bytes in memory.
    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other)
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline { length, bytes } => &bytes[..usize::from(*length)],
            Self::Whole(bytes) => bytes,
            Self::View { buffer, start, end } => &buffer[*start as usize..*end as usize],
        }
    }
}

impl From<&[u8]> for Text {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE];
        let Some(room) = inline.get_mut(..bytes.len()) else { return Self::Whole(bytes.into()) };
        room.copy_from_slice(bytes);
        Self::Inline { length: bytes.len() as u8, bytes: inline }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        match bytes.len() {
            ..=INLINE => bytes[..].into(),
            length => Self::view(&Rc::new(bytes), 0..length),
        }
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self);
    }
}

impl std::fmt::Debug for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(bstr::BStr::new(&**self), f)
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(bstr::BStr::new(&**self), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extending_leaves_a_copy_alone() {
        let mut text = Text::from(vec![b'a'; 30]);
        let copy = text.clone();
        text.extend(b"b");
        text.extend(b"c");
        assert_eq!((copy.len(), &text[29..]), (30, &b"abc"[..]));
    }

    #[test]
    fn a_detached_field_frees_its_block() {
        let block = Rc::new(vec![b'a'; 1000]);
        let field = Text::view(&block, 5..50).detached();
        assert_eq!((Rc::strong_count(&block), field.len()), (1, 45));
    }
}
