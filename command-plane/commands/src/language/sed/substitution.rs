//! The `s` and `y` commands.

use bstr::ByteSlice;
use foldhash::HashMap;
use mirage_pattern::{Captures, Regex, char_len};
use mirage_runtime::{Budget, Error, Result};

use super::cursor::character_escape;
use super::program::RegexId;

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Upper,
    Lower,
}

enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` and `\E`.
    CaseFromHere(Option<Case>),
    /// `\u` and `\l`.
    CaseOfNext(Case),
}

/// The right-hand side of an `s`.
#[derive(Default)]
pub(super) struct Replacement {
    pieces: Vec<Piece>,
    /// The highest group that it names.
    pub(super) groups: usize,
}

#[inline]
fn push_in_case(out: &mut Vec<u8>, text: &[u8], case: Option<Case>) {
    match case {
        None => out.extend_from_slice(text),
        Some(case) => push_converted(out, text, case),
    }
}

fn push_converted(out: &mut Vec<u8>, text: &[u8], case: Case) {
    for (start, end, character) in text.char_indices() {
        let converted = match case {
            Case::Upper if character.is_ascii() => Some(character.to_ascii_uppercase()),
            Case::Lower if character.is_ascii() => Some(character.to_ascii_lowercase()),
            Case::Upper => only(character.to_uppercase()),
            Case::Lower => only(character.to_lowercase()),
        };
        match converted {
            Some(converted) if converted.is_ascii() => out.push(converted as u8),
            Some(converted) if converted != character => {
                out.extend_from_slice(converted.encode_utf8(&mut [0; 4]).as_bytes());
            }
            _ => out.extend_from_slice(&text[start..end]),
        }
    }
}

/// C changes the case of a character only if it has exactly one counterpart.
fn only(mut counterpart: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if counterpart.len() == 1 { counterpart.next() } else { None }
}

impl Replacement {
    pub(super) fn parse(mut text: &[u8]) -> Self {
        let mut this = Self::default();
        loop {
            let (piece, length) = match text {
                [] => return this,
                [b'&', ..] => (Piece::Group(0), 1),
                [b'\\', digit @ b'0'..=b'9', ..] => (Piece::Group((digit - b'0').into()), 2),
                [b'\\', b'U', ..] => (Piece::CaseFromHere(Some(Case::Upper)), 2),
                [b'\\', b'L', ..] => (Piece::CaseFromHere(Some(Case::Lower)), 2),
                [b'\\', b'E', ..] => (Piece::CaseFromHere(None), 2),
                [b'\\', b'u', ..] => (Piece::CaseOfNext(Case::Upper), 2),
                [b'\\', b'l', ..] => (Piece::CaseOfNext(Case::Lower), 2),
                [b'\\', next, ..] => {
                    let (byte, length) = character_escape(&text[1..]).unwrap_or((*next, 1));
                    (Piece::Text(vec![byte]), 1 + length)
                }
                [byte, ..] => (Piece::Text(vec![*byte]), 1),
            };
            text = &text[length..];
            if let Piece::Group(group) = piece {
                this.groups = this.groups.max(group);
            }
            match (this.pieces.last_mut(), piece) {
                (Some(Piece::Text(earlier)), Piece::Text(more)) => earlier.extend(more),
                (_, piece) => this.pieces.push(piece),
            }
        }
    }

    #[inline]
    fn write(
        &self,
        out: &mut Vec<u8>,
        whole: &[u8],
        line: &[u8],
        captures: &Captures,
        budget: &Budget,
    ) -> Result<()> {
        let mut case = None;
        let mut next_case = None;
        for piece in &self.pieces {
            let mut text = match *piece {
                Piece::Text(ref text) => text,
                Piece::Group(0) => whole,
                Piece::Group(group) => {
                    captures.get(group).and_then(|at| line.get(at)).unwrap_or_default()
                }
                Piece::CaseFromHere(new) => {
                    case = new;
                    next_case = None;
                    continue;
                }
                Piece::CaseOfNext(new) => {
                    next_case = Some(new);
                    continue;
                }
            };
            if out.capacity() - out.len() < text.len() {
                budget.reserve(out.len() + text.len())?;
            }
            if next_case.is_some() && !text.is_empty() {
                let (first, rest) = text.split_at(char_len(text));
                text = rest;
                push_in_case(out, first, next_case.take());
            }
            push_in_case(out, text, case);
        }
        Ok(())
    }
}

/// An `s` command.
#[derive(Default)]
pub(super) struct Substitution {
    pub(super) regex: RegexId,
    pub(super) replacement: Replacement,
    /// How many matches are left alone first.
    pub(super) skip: u64,
    pub(super) global: bool,
    /// Whether to print the result before it is run as a command, and after.
    pub(super) print_command: bool,
    pub(super) print: bool,
    pub(super) execute: bool,
    pub(super) output: Option<usize>,
}

impl Substitution {
    /// Writes the changed `line` to `out`, if anything is to be replaced, and says whether it was.
    #[inline]
    pub(super) fn apply(
        &self,
        regex: &Regex,
        line: &[u8],
        out: &mut Vec<u8>,
        captures: &mut Captures,
        budget: &Budget,
    ) -> Result<bool> {
        let mut from = 0;
        let mut copied = 0;
        let mut count = 0;
        let mut last_end = None;
        out.clear();
        loop {
            let found = match self.replacement.groups {
                0 => regex.find_at(line, from),
                _ => regex.captures_at(line, from, captures),
            };
            let Some(found) = found.map_err(Error::fatal)? else { break };
            from = found.end;
            if found.is_empty() {
                from += char_len(&line[found.end..]);
            }
            // An empty match does not count just after another match.
            if last_end == Some(found.end) {
                continue;
            }
            last_end = Some(found.end);
            count += 1;
            if count > self.skip {
                out.extend_from_slice(&line[copied..found.start]);
                copied = found.end;
                self.replacement.write(out, &line[found], line, captures, budget)?;
                if !self.global {
                    break;
                }
            }
            budget.check()?;
        }
        if count > self.skip {
            out.extend_from_slice(&line[copied..]);
        }
        Ok(count > self.skip)
    }
}

/// A `y` command.
pub(super) enum Transliteration {
    Ascii(Box<[u8; 256]>),
    Characters(HashMap<Vec<u8>, Vec<u8>>),
}

fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..char_len(text)))
}

impl Transliteration {
    /// `None` if the two differ in length.
    pub(super) fn new(from: &[u8], to: &[u8]) -> Option<Self> {
        let sources: Vec<_> = characters(from).collect();
        let targets: Vec<_> = characters(to).collect();
        if sources.len() != targets.len() {
            return None;
        }
        // Of two pairs for one character, the first stands.
        let pairs = sources.into_iter().zip(targets).rev();
        if !from.is_ascii() || !to.is_ascii() {
            return Some(Self::Characters(
                pairs.map(|(from, to)| (from.into(), to.into())).collect(),
            ));
        }
        let mut table = std::array::from_fn(|byte| byte as u8);
        for (from, to) in pairs {
            table[usize::from(from[0])] = to[0];
        }
        Some(Self::Ascii(Box::new(table)))
    }

    pub(super) fn apply(&self, line: &[u8], out: &mut Vec<u8>) {
        out.clear();
        match self {
            Self::Ascii(table) => out.extend(line.iter().map(|&byte| table[usize::from(byte)])),
            Self::Characters(map) => {
                for character in characters(line) {
                    match map.get(character) {
                        Some(replacement) => out.extend_from_slice(replacement),
                        None => out.extend_from_slice(character),
                    }
                }
            }
        }
    }
}
