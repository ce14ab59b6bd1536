//! Stepping through text that may not be valid UTF-8.

/// One character, or one byte that belongs to no character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Char(char),
    Stray(u8),
}

impl Unit {
    /// The unit that `text` starts with.
    pub(crate) fn first(text: &[u8]) -> Option<Self> {
        let &byte = text.first()?;
        if byte.is_ascii() {
            return Some(Self::Char(byte.into()));
        }
        match bstr::decode_utf8(text) {
            (Some(character), _) => Some(Self::Char(character)),
            (None, _) => Some(Self::Stray(byte)),
        }
    }

    /// The unit that `text` ends with.
    pub(crate) fn last(text: &[u8]) -> Option<Self> {
        let &byte = text.last()?;
        match bstr::decode_last_utf8(text) {
            (Some(character), _) => Some(Self::Char(character)),
            (None, _) => Some(Self::Stray(byte)),
        }
    }

    /// Removes the first unit from `text`.
    pub(crate) fn take(text: &mut &[u8]) -> Option<Self> {
        let unit = Self::first(text)?;
        *text = &text[unit.len()..];
        Some(unit)
    }

    pub(crate) fn from_byte(byte: u8) -> Self {
        if byte.is_ascii() { Self::Char(byte.into()) } else { Self::Stray(byte) }
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::Char(c) => c.len_utf8(),
            Self::Stray(_) => 1,
        }
    }

    pub(crate) fn to_lowercase(self) -> Self {
        match self {
            Self::Char(c) => Self::Char(c.to_lowercase().next().unwrap_or(c)),
            stray => stray,
        }
    }

    pub(crate) fn append_to(self, text: &mut Vec<u8>) {
        match self {
            Self::Char(c) => text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Stray(byte) => text.push(byte),
        }
    }
}

/// How far to step past an empty match: the length of the first character of `text`, or 1 when
/// `text` is empty or starts with a stray byte.
pub fn char_len(text: &[u8]) -> usize {
    Unit::first(text).map_or(1, Unit::len)
}

/// Removes `byte` from the start of `text`, and says whether it was there.
pub(crate) fn take_byte(text: &mut &[u8], byte: u8) -> bool {
    let is_there = text.first() == Some(&byte);
    if is_there {
        *text = &text[1..];
    }
    is_there
}

/// Copies `text` with a backslash before each of the `special` bytes.
pub(crate) fn backslashed(text: &[u8], special: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for &byte in text {
        if special.contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}
