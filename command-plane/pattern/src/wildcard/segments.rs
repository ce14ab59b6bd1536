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
        let Some(start) = self.first.match_start(text) else { return false };
        let Some((last, inner)) = self.others.split_last() else { return start == text.len() };
        let rest = &text[start..];
        let Some(end) = last.match_end(rest) else { return false };
        skip(inner, &rest[..end], 0).is_some()
    }

    pub(super) fn prefix(&self, text: &[u8], length: Length) -> Option<usize> {
        let start = self.first.match_start(text)?;
        let Some((last, inner)) = self.others.split_last() else { return Some(start) };
        let at = skip(inner, text, start)?;
        let found = match length {
            Length::Shortest => last.find(&text[at..]),
            Length::Longest => last.rfind(&text[at..]),
        };
        Some(at + found?.end)
    }

    pub(super) fn suffix(&self, text: &[u8], length: Length) -> Option<usize> {
        let Some((last, inner)) = self.others.split_last() else {
            return self.first.match_end(text);
        };
        let mut end = last.match_end(text)?;
        for segment in inner.iter().rev() {
            end = segment.rfind(&text[..end])?.start;
        }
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
    let mut position = from;
    for segment in segments {
        position += segment.find(&text[position..])?.end;
    }
    Some(position)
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
    fn match_start(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Text(own) => text.starts_with(own).then_some(own.len()),
            Self::Atoms(atoms) => {
                let mut end = 0;
                for atom in atoms {
                    let unit = Unit::first(&text[end..])?;
                    if !atom.accepts(unit) {
                        return None;
                    }
                    end += unit.len();
                }
                Some(end)
            }
        }
    }

    /// Where the segment starts, if `text` ends with it.
    fn match_end(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Text(own) => text.strip_suffix(own.as_slice()).map(<[u8]>::len),
            Self::Atoms(atoms) => {
                let mut start = text.len();
                for atom in atoms.iter().rev() {
                    let unit = Unit::last(&text[..start])?;
                    if !atom.accepts(unit) {
                        return None;
                    }
                    start -= unit.len();
                }
                Some(start)
            }
        }
    }

    fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        if let Self::Text(own) = self {
            return text.find(own).map(|at| at..at + own.len());
        }
        let mut at = 0;
        while at < text.len() {
            if let Some(length) = self.match_start(&text[at..]) {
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
            if let Some(start) = self.match_end(text) {
                return Some(start..text.len());
            }
            text = &text[..text.len() - Unit::last(text)?.len()];
        }
    }
}
