//! Counts and finds characters. A byte that is not part of valid UTF-8 is a character of its own.

use bstr::ByteSlice;
use mirage_pattern::char_len;

use super::Text;

#[inline]
pub(crate) fn count(text: &[u8]) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    let pieces = ByteSlice::utf8_chunks(text);
    pieces.map(|piece| piece.valid().chars().count() + piece.invalid().len()).sum()
}

/// The length in bytes of the first `count` characters.
#[inline]
pub(crate) fn offset(text: &[u8], count: usize) -> usize {
    let least = count.min(text.len());
    if text[..least].is_ascii() {
        return least;
    }
    let mut at = 0;
    for _ in 0..least {
        if at < text.len() {
            at += char_len(&text[at..]);
        }
    }
    at
}

pub(crate) fn lower(text: &[u8]) -> Text {
    convert(text, <[u8]>::make_ascii_lowercase, char::to_lowercase)
}

pub(crate) fn upper(text: &[u8]) -> Text {
    convert(text, <[u8]>::make_ascii_uppercase, char::to_uppercase)
}

/// Changes the case of each character that has a single counterpart.
fn convert<I: ExactSizeIterator<Item = char>>(
    text: &[u8],
    ascii: fn(&mut [u8]),
    other: fn(char) -> I,
) -> Text {
    if text.is_ascii() {
        return Text::edited(text, ascii);
    }
    let mut out = Vec::with_capacity(text.len());
    for piece in ByteSlice::utf8_chunks(text) {
        for character in piece.valid().chars() {
            let mut converted = other(character);
            let single = if converted.len() == 1 { converted.next() } else { None };
            out.extend_from_slice(single.unwrap_or(character).encode_utf8(&mut [0; 4]).as_bytes());
        }
        out.extend_from_slice(piece.invalid());
    }
    out.into()
}

/// Remembers what is known of the last long string, so that a loop over its characters with
/// `length` and `substr` takes linear time.
#[derive(Default)]
pub(crate) struct Bookmark {
    text: Text,
    count: Option<usize>,
    /// The place that was asked for last, in characters and in bytes.
    characters: usize,
    bytes: usize,
}

impl Bookmark {
    /// Shorter strings are scanned again each time.
    const LONG: usize = 256;

    fn open(&mut self, text: &Text) {
        if !self.text.is(text) {
            *self = Self { text: text.clone(), ..Self::default() };
        }
    }

    #[inline]
    pub(crate) fn count(&mut self, text: &Text) -> usize {
        if text.len() < Self::LONG {
            return count(text);
        }
        self.open(text);
        *self.count.get_or_insert_with(|| count(text))
    }

    #[inline]
    pub(crate) fn offset(&mut self, text: &Text, characters: usize) -> usize {
        if characters < Self::LONG {
            return offset(text, characters);
        }
        self.open(text);
        if self.count == Some(text.len()) {
            return characters.min(text.len());
        }
        if characters < self.characters {
            self.characters = 0;
            self.bytes = 0;
        }
        self.bytes += offset(&text[self.bytes..], characters - self.characters);
        self.characters = characters;
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_byte_is_one_character() {
        let text = b"a\xe6\x97\xc3\xa9z";
        assert_eq!((count(text), offset(text, 4), offset(text, 99)), (5, 5, 6));
    }

    #[test]
    fn a_bookmark_goes_both_ways() {
        let text = Text::from("é".repeat(500).as_str());
        let mut bookmark = Bookmark::default();
        assert_eq!([300, 400, 350, 900].map(|n| bookmark.offset(&text, n)), [600, 800, 700, 1000]);
    }
}
