//! The ways to cut a string into fields. Each can stop after any field and go on later.

use std::rc::Rc;

use mirage_pattern::{Regex, RegexError, char_len};

use super::{Text, characters, csv};

/// Where a field lies in its string.
pub(crate) type Span = std::ops::Range<usize>;

#[derive(Clone)]
pub(crate) enum Splitter {
    /// At runs of blanks, with none at either end.
    Blanks,
    Byte(u8),
    /// Between all characters.
    Characters,
    /// At the matches of `FS`.
    Separator(Rc<Regex>),
    /// At the commas outside quotes. A span includes its field's quotes.
    Csv,
    /// `FPAT`: the fields are what matches.
    Content(Rc<Regex>),
    /// `FIELDWIDTHS`.
    Widths(Rc<[Column]>),
}

/// A field of fixed width. Both numbers count characters.
pub(crate) struct Column {
    skip: usize,
    width: usize,
}

#[inline]
fn is_blank(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n')
}

/// The first `byte` at `from` or later. Most fields are short, so the first words are searched
/// here, which is quicker than a call.
#[inline]
fn find_byte(byte: u8, text: &[u8], mut from: usize) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    for _ in 0..3 {
        let Some(&word) = text[from..].first_chunk() else {
            return text[from..].iter().position(|&other| other == byte).map(|at| from + at);
        };
        // A byte that matches becomes zero, and only a zero byte borrows from its top bit.
        let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(from + zeros.trailing_zeros() as usize / 8);
        }
        from += 8;
    }
    memchr::memchr(byte, &text[from..]).map(|at| from + at)
}

/// The first match at `from` or later that is not empty.
pub(crate) fn find_separator(
    regex: &Regex,
    text: &[u8],
    mut from: usize,
) -> Result<Option<Span>, RegexError> {
    loop {
        match regex.find_at(text, from)? {
            Some(found) if found.is_empty() => from = found.end + char_len(&text[found.end..]),
            found => return Ok(found),
        }
    }
}

impl Splitter {
    /// Makes one field of the whole string.
    pub(crate) fn whole() -> Self {
        Self::Widths([Column { skip: 0, width: usize::MAX }].into())
    }

    /// Reads the value of `FIELDWIDTHS`.
    pub(crate) fn widths(text: &[u8]) -> Option<Self> {
        let positive = |digits: &str| digits.parse().ok().filter(|&number: &usize| number > 0);
        let mut words = str::from_utf8(text).ok()?.split_ascii_whitespace().peekable();
        let mut widths = Vec::new();
        while let Some(word) = words.next() {
            let (skip, width) = match word.split_once(':') {
                Some((skip, width)) => (positive(skip)?, width),
                None => (0, word),
            };
            let is_rest = width == "*" && words.peek().is_none();
            let width = if is_rest { usize::MAX } else { positive(width)? };
            widths.push(Column { skip, width });
        }
        Some(Self::Widths(widths.into()))
    }

    /// The field that lies at `span`.
    #[inline]
    pub(crate) fn field(&self, text: &Text, span: Span) -> Text {
        match self {
            Self::Csv => csv::unquote(text.slice(span)),
            _ => text.slice(span),
        }
    }

    /// Adds to `spans`, from the byte `at`, until there are `wanted`. Returns the byte to go on
    /// from, or `None` when there are no more fields.
    #[inline]
    pub(crate) fn split(
        &self,
        text: &[u8],
        mut at: usize,
        wanted: usize,
        spans: &mut Vec<Span>,
    ) -> Result<Option<usize>, RegexError> {
        if text.is_empty() {
            return Ok(None);
        }
        while spans.len() < wanted {
            let separator = match self {
                Self::Blanks => {
                    let Some(blanks) = text[at..].iter().position(|&byte| !is_blank(byte)) else {
                        return Ok(None);
                    };
                    at += blanks;
                    let length = text[at..].iter().position(|&byte| is_blank(byte));
                    length.map(|length| at + length..at + length + 1)
                }
                Self::Byte(byte) => find_byte(*byte, text, at).map(|at| at..at + 1),
                Self::Characters => {
                    let end = at + char_len(&text[at..]);
                    if end < text.len() { Some(end..end) } else { None }
                }
                Self::Csv => csv::field_end(&text[at..]).map(|end| at + end..at + end + 1),
                Self::Separator(regex) => find_separator(regex, text, at)?,
                Self::Content(regex) => {
                    by_content(regex, text, spans)?;
                    return Ok(None);
                }
                Self::Widths(widths) => {
                    by_widths(widths, text, spans);
                    return Ok(None);
                }
            };
            let Some(separator) = separator else {
                spans.push(at..text.len());
                return Ok(None);
            };
            spans.push(at..separator.start);
            at = separator.end;
        }
        Ok(Some(at))
    }
}

fn by_content(regex: &Regex, text: &[u8], spans: &mut Vec<Span>) -> Result<(), RegexError> {
    let mut at = 0;
    while let Some(found) = regex.find_at(text, at)? {
        at = found.end;
        // An empty match right after a field is no field: a separator has to come between.
        if found.is_empty() && spans.last().is_some_and(|last| last.end == at) {
            at += char_len(&text[at..]);
        } else {
            spans.push(found);
        }
    }
    Ok(())
}

fn by_widths(widths: &[Column], text: &[u8], spans: &mut Vec<Span>) {
    let mut at = 0;
    for &Column { skip, width } in widths {
        if at == text.len() {
            break;
        }
        let start = at + characters::offset(&text[at..], skip);
        at = start + characters::offset(&text[start..], width);
        spans.push(start..at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_word_search_agrees_with_a_plain_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u8> =
                (0..rng.usize(..60)).map(|_| rng.u8(40..70) | rng.u8(..) & 128).collect();
            assert_eq!(find_byte(b',', &text, 0), text.iter().position(|&byte| byte == b','));
        }
    }

    #[test]
    fn splitting_goes_on_where_it_stopped() {
        let text = b" a  bb c ";
        let mut spans = Vec::new();
        let at = Splitter::Blanks.split(text, 0, 1, &mut spans).unwrap().unwrap();
        assert_eq!(spans.len(), 1);
        assert_eq!(Splitter::Blanks.split(text, at, 9, &mut spans).unwrap(), None);
        assert_eq!(spans, [1..2, 4..6, 7..8]);
    }
}
