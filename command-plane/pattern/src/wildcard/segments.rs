//! Matching a pattern without groups.
//!
//! The stars cut it into segments of a fixed number of characters. Taking the nearest occurrence
//! of each inner segment leaves the most room for the others, so no choice is ever revisited.

use std::ops::Range;

use bstr::ByteSlice;

use super::Length;
use super::parse::{Atom, Token};
use crate::unit::{Unit, char_len};

#[derive(Clone, Debug)]
pub(super) struct Segments {
    first: Segment,
    /// The segment after each star.
    others: Vec<Segment>,
}

#[derive(Clone, Debug)]
enum Segment {
    Text(Vec<u8>),
    Atoms(Vec<Atom>),
}

impl Segments {
    pub(super) fn new(tokens: &[Token]) -> Self {
        let mut segments = tokens.split(|token| matches!(token, Token::Star)).map(Segment::new);
        let first = segments.next().unwrap_or(Segment::Text(Vec::new()));
        Self { first, others: segments.collect() }
    }

    pub(super) fn literal(&self) -> Option<&[u8]> {
        match &self.first {
            Segment::Text(text) if self.others.is_empty() => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_match(&self, text: &[u8]) -> bool {
        let Some(start) = self.first.starts(text) else { return false };
        let Some((last, inner)) = self.others.split_last() else { return start == text.len() };
        let rest = &text[start..];
        last.ends(rest).and_then(|end| skip(inner, &rest[..end], 0)).is_some()
    }

    pub(super) fn prefix(&self, text: &[u8], length: Length) -> Option<usize> {
        let start = self.first.starts(text)?;
        let Some((last, inner)) = self.others.split_last() else { return Some(start) };
        let at = skip(inner, text, start)?;
        let found = match length {
            Length::Shortest => last.find(&text[at..]),
            Length::Longest => last.rfind(&text[at..]),
        };
        Some(at + found?.end)
    }

    pub(super) fn suffix(&self, text: &[u8], length: Length) -> Option<usize> {
        let Some((last, inner)) = self.others.split_last() else { return self.first.ends(text) };
        let step = |end, segment: &Segment| Some(segment.rfind(&text[..end])?.start);
        let end = inner.iter().try_rfold(last.ends(text)?, step)?;
        let found = match length {
            Length::Shortest => self.first.rfind(&text[..end]),
            Length::Longest => self.first.find(&text[..end]),
        };
        Some(found?.start)
    }

    pub(super) fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        let start = self.first.find(text)?.start;
        Some(start..start + self.prefix(&text[start..], Length::Longest)?)
    }
}

/// The place after the earliest occurrence of each of `segments` in turn.
fn skip(segments: &[Segment], text: &[u8], from: usize) -> Option<usize> {
    segments.iter().try_fold(from, |at, segment| Some(at + segment.find(&text[at..])?.end))
}

impl Segment {
    fn new(tokens: &[Token]) -> Self {
        let atoms = tokens.iter().filter_map(|token| match token {
            Token::One(atom) => Some(atom),
            _ => None,
        });
        let mut text = Vec::new();
        for atom in atoms.clone() {
            match atom {
                Atom::Exact(unit) => unit.append_to(&mut text),
                _ => return Self::Atoms(atoms.cloned().collect()),
            }
        }
        Self::Text(text)
    }

    /// Where the segment ends, if `text` starts with it.
    fn starts(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Text(own) => text.starts_with(own).then_some(own.len()),
            Self::Atoms(atoms) => atoms.iter().try_fold(0, |at, atom| {
                Some(at + Unit::first(&text[at..]).filter(|&unit| atom.accepts(unit))?.len())
            }),
        }
    }

    /// Where the segment starts, if `text` ends with it.
    fn ends(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Text(own) => text.strip_suffix(own.as_slice()).map(<[u8]>::len),
            Self::Atoms(atoms) => atoms.iter().try_rfold(text.len(), |at, atom| {
                Some(at - Unit::last(&text[..at]).filter(|&unit| atom.accepts(unit))?.len())
            }),
        }
    }

    fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        if let Self::Text(own) = self {
            return text.find(own).map(|at| at..at + own.len());
        }
        let mut at = 0;
        while at < text.len() {
            if let Some(length) = self.starts(&text[at..]) {
                return Some(at..at + length);
            }
            at += char_len(&text[at..]);
        }
        None
    }

    fn rfind(&self, mut text: &[u8]) -> Option<Range<usize>> {
        if let Self::Text(own) = self {
            return text.rfind(own).map(|at| at..at + own.len());
        }
        loop {
            if let Some(start) = self.ends(text) {
                return Some(start..text.len());
            }
            text = &text[..text.len() - Unit::last(text)?.len()];
        }
    }
}
