//! Having a database leave out the rows that a search cannot match.
//!
//! The server is asked for plain words, which no format quotes or escapes, so it sends every row that may
//! match and perhaps more. The searcher checks them. Each row comes with its line's number, and is put on
//! that line among empty ones, so that `grep -n` is exact too.

use std::collections::BTreeSet;

use async_stream::try_stream;
use bytes::Bytes;
use data_encoding::HEXLOWER;
use futures::TryStreamExt;
use mirage_types::Errno;

use crate::ByteStream;

/// The most words that a server is asked for. Each costs it a pass over every row.
const MOST_WORDS: usize = 128;

/// Where a needle is cut. A row may be spelled with more or fewer of these where it is searched.
const NOT_PLAIN: [char; 4] = ['"', '\\', ',', ' '];

/// The long s and the Kelvin sign, which a search that ignores case takes for `s` and `k`.
const RARE_CASES: [char; 2] = ['\u{17f}', '\u{212a}'];

static EMPTY_LINES: [u8; 64 << 10] = [b'\n'; 64 << 10];

/// A line may match only if it has one of these.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Words {
    exact: BTreeSet<String>,
    /// ASCII in lower case, to be looked for in the line in lower case.
    folded: BTreeSet<String>,
}

fn longest_word(needle: &[u8]) -> Option<&str> {
    let texts = needle.utf8_chunks().map(|chunk| chunk.valid());
    let words =
        texts.flat_map(|text| text.split(|c: char| c.is_control() || NOT_PLAIN.contains(&c)));
    words.max_by_key(|word| word.len()).filter(|word| !word.is_empty())
}

impl Words {
    /// `None` if the needles do not narrow anything.
    pub(super) fn of(needles: &[Bytes]) -> Option<Self> {
        let all: BTreeSet<_> = needles.iter().map(|it| longest_word(it)).collect::<Option<_>>()?;
        let lowered: BTreeSet<_> = all.iter().map(|word| word.to_ascii_lowercase()).collect();
        // A search that ignores case gives its word in every spelling.
        let folds = lowered.len() < all.len();
        let mut words = Self::default();
        for word in all {
            match word.chars().find(|c| RARE_CASES.contains(c)) {
                Some(rare) => words.exact.insert(rare.into()),
                None if folds && word.is_ascii() => words.folded.insert(word.to_ascii_lowercase()),
                None => words.exact.insert(word.to_owned()),
            };
        }
        (1..=MOST_WORDS).contains(&(words.exact.len() + words.folded.len())).then_some(words)
    }

    /// The patterns for `LIKE` that a line is to be tried with, in hexadecimal, so that they need no quoting.
    /// A `%` or `_` in a word only lets more rows through.
    pub(crate) fn patterns(&self, is_lower_case: bool) -> Vec<String> {
        let words = if is_lower_case { &self.folded } else { &self.exact };
        words.iter().map(|word| HEXLOWER.encode(format!("%{word}%").as_bytes())).collect()
    }
}

/// Puts rows on their lines. Each item is one row, after the number of its last line and a comma. Lines are
/// counted from after a header, whose number is 0.
pub(super) fn on_their_lines(mut rows: ByteStream) -> ByteStream {
    let misplaced = || Errno::Io.because("the database has numbered its rows wrongly");
    Box::pin(try_stream! {
        let mut written = 0;
        let mut chunk = Vec::new();
        while let Some(row) = rows.try_next().await? {
            let (number, text) = split_number(&row).ok_or_else(misplaced)?;
            let lines = text.iter().filter(|&&byte| byte == b'\n').count() as u64;
            let first = if number == 0 { Some(0) } else { number.checked_sub(lines) };
            let mut gap = first.and_then(|first| first.checked_sub(written)).ok_or_else(misplaced)?;
            while gap > EMPTY_LINES.len() as u64 {
                yield Bytes::from_static(&EMPTY_LINES);
                gap -= EMPTY_LINES.len() as u64;
            }
            chunk.extend_from_slice(&EMPTY_LINES[..gap as usize]);
            chunk.extend_from_slice(text);
            yield std::mem::take(&mut chunk).into();
            written = number;
        }
    })
}

fn split_number(row: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = row.split_at(row.iter().position(|byte| !byte.is_ascii_digit())?);
    // The header of a table with no columns has no comma.
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest.strip_prefix(b",").unwrap_or(rest)))
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    fn words(needles: &[&'static str]) -> Option<(String, String)> {
        let needles: Vec<_> = needles.iter().copied().map(Bytes::from).collect();
        let joined = |words: BTreeSet<String>| Vec::from_iter(words).join("|");
        Words::of(&needles).map(|words| (joined(words.exact), joined(words.folded)))
    }

    #[test]
    fn a_needle_is_cut_to_its_longest_plain_word() {
        assert_eq!(words(&["\"id\":1042,"]), Some((":1042".into(), String::new())));
        assert_eq!(words(&["word", "\",\""]), None);
        assert_eq!(words(&[]), None);
    }

    #[test]
    fn the_spellings_of_one_word_are_asked_for_once() {
        let found = words(&["as", "As", "aS", "AS", "a\u{17f}", "A\u{17f}"]);
        assert_eq!(found, Some(("\u{17f}".into(), "as".into())));
    }

    #[tokio::test]
    async fn rows_keep_the_numbers_of_their_lines() {
        let rows = ["0,a,b\n", "3,\"x\ny\",1\n", "100005,z,2\n"].map(|row| Ok(Bytes::from(row)));
        let chunks = on_their_lines(stream::iter(rows).boxed()).map_ok(Vec::from);
        let text = String::from_utf8(chunks.try_concat().await.unwrap()).unwrap();
        let filled: Vec<_> = text.lines().zip(1..).filter(|(line, _)| !line.is_empty()).collect();
        assert_eq!(filled, [("a,b", 1), ("\"x", 3), ("y\",1", 4), ("z,2", 100_006)]);
    }
}
