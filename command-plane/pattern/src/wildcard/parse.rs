//! The syntax of wildcards. It has no errors: what is malformed stands for itself.

use std::ops::RangeInclusive;

use super::WildcardOptions;
use crate::CharClass;
use crate::unit::{Unit, take_byte};

/// Groups nested deeper are plain text, which bounds every recursion over the tokens.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) enum Token {
    One(Atom),
    Star,
    Group(GroupKind, Vec<Vec<Token>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum GroupKind {
    Optional,
    AnyNumber,
    AtLeastOnce,
    Once,
    Not,
}

/// A test of one character.
#[derive(Clone, Debug)]
pub(super) enum Atom {
    Exact(Unit),
    /// A character in either case, kept in lower case.
    Folded(Unit),
    Any,
    Set(Box<Set>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Set {
    negated: bool,
    folded: bool,
    ranges: Vec<RangeInclusive<Unit>>,
    classes: Vec<CharClass>,
}

impl Atom {
    pub(super) fn accepts(&self, unit: Unit) -> bool {
        match self {
            Self::Exact(expected) => unit == *expected,
            Self::Folded(expected) => unit.to_lowercase() == *expected,
            Self::Any => true,
            Self::Set(set) => set.lists(unit) != set.negated,
        }
    }
}

pub(super) fn parse(pattern: &[u8], options: WildcardOptions) -> Vec<Token> {
    let mut parser = Parser { rest: pattern, options, sets_close: true };
    parser.sequence(0)
}

struct Parser<'a> {
    rest: &'a [u8],
    options: WildcardOptions,
    /// False once the text has no `]` left, so that many `[` do not each scan it.
    sets_close: bool,
}

impl Parser<'_> {
    /// Reads to the end of the pattern or, inside a group, of the alternative.
    fn sequence(&mut self, depth: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        let mut parentheses = 0_usize;
        loop {
            match *self.rest {
                [] => return tokens,
                [b'|' | b')', ..] if depth > 0 && parentheses == 0 => return tokens,
                [b'(', ..] => parentheses += 1,
                [b')', ..] => parentheses = parentheses.saturating_sub(1),
                [sign, b'(', ..] if self.options.extglob && depth < MAX_DEPTH => {
                    if let Some(kind) = group_kind(sign) {
                        self.group(kind, depth, &mut tokens);
                        continue;
                    }
                }
                _ => {}
            }
            let Some(token) = self.token() else { return tokens };
            let repeats_star = matches!((&token, tokens.last()), (Token::Star, Some(Token::Star)));
            if !repeats_star {
                tokens.push(token);
            }
        }
    }

    /// Reads a group. If it is never closed, the rest of the pattern is plain text.
    fn group(&mut self, kind: GroupKind, depth: usize, tokens: &mut Vec<Token>) {
        let mut whole = self.rest;
        let mut alternatives = Vec::new();
        self.rest = &self.rest[2..];
        loop {
            alternatives.push(self.sequence(depth + 1));
            match Unit::take(&mut self.rest) {
                Some(Unit::Char(')')) => return tokens.push(Token::Group(kind, alternatives)),
                Some(_) => {}
                None => break,
            }
        }
        while let Some(unit) = Unit::take(&mut whole) {
            tokens.push(Token::One(self.literal(unit)));
        }
    }

    fn token(&mut self) -> Option<Token> {
        let unit = Unit::take(&mut self.rest)?;
        Some(Token::One(match unit {
            Unit::Char('*') => return Some(Token::Star),
            Unit::Char('?') => Atom::Any,
            Unit::Char('[') => self.set().unwrap_or(Atom::Exact(unit)),
            Unit::Char('\\') => {
                let escaped = Unit::take(&mut self.rest).unwrap_or(unit);
                self.literal(escaped)
            }
            _ => self.literal(unit),
        }))
    }

    fn literal(&self, unit: Unit) -> Atom {
        match unit {
            Unit::Char(c) if self.options.ignore_case && c.is_alphabetic() => {
                Atom::Folded(unit.to_lowercase())
            }
            _ => Atom::Exact(unit),
        }
    }

    /// Reads the set whose `[` has just been read, unless it is never closed.
    fn set(&mut self) -> Option<Atom> {
        self.sets_close = self.sets_close && self.rest.contains(&b']');
        if !self.sets_close {
            return None;
        }
        let mut rest = self.rest;
        let mut set = Set { folded: self.options.ignore_case, ..Set::default() };
        if let [b'!' | b'^', after @ ..] = rest {
            set.negated = true;
            rest = after;
        }
        loop {
            if let Some(name) = take_bracketed(&mut rest, b':') {
                set.add_class(name);
            } else {
                let low = take_member(&mut rest)?;
                let mut high = low;
                if matches!(rest, [b'-', next, ..] if *next != b']') {
                    rest = &rest[1..];
                    high = take_member(&mut rest)?;
                }
                let range = set.fold(low)..=set.fold(high);
                set.ranges.push(range);
            }
            if take_byte(&mut rest, b']') {
                self.rest = rest;
                return Some(Atom::Set(Box::new(set)));
            }
        }
    }
}

impl Set {
    fn fold(&self, unit: Unit) -> Unit {
        if self.folded { unit.to_lowercase() } else { unit }
    }

    /// Whether `unit` is in one of the ranges or classes.
    #[inline]
    fn lists(&self, unit: Unit) -> bool {
        let folded = self.fold(unit);
        if self.ranges.iter().any(|range| range.contains(&folded)) {
            return true;
        }
        match unit {
            Unit::Char(character) => self.classes.iter().any(|class| class.contains(character)),
            Unit::Stray(_) => false,
        }
    }

    fn add_class(&mut self, name: &[u8]) {
        match name {
            b"ascii" => self.ranges.push(Unit::Char('\0')..=Unit::Char('\x7f')),
            b"word" => {
                self.classes.push(CharClass::Alnum);
                self.ranges.push(Unit::Char('_')..=Unit::Char('_'));
            }
            _ => self.classes.extend(CharClass::named(name)),
        }
    }
}

fn group_kind(sign: u8) -> Option<GroupKind> {
    Some(match sign {
        b'?' => GroupKind::Optional,
        b'*' => GroupKind::AnyNumber,
        b'+' => GroupKind::AtLeastOnce,
        b'@' => GroupKind::Once,
        b'!' => GroupKind::Not,
        _ => return None,
    })
}

/// Reads a name such as `[:alpha:]`, where `mark` is the colon.
fn take_bracketed<'a>(rest: &mut &'a [u8], mark: u8) -> Option<&'a [u8]> {
    const LONGEST_NAME: usize = 32;
    let inner = rest.strip_prefix(&[b'[', mark])?;
    let end = inner.windows(2).take(LONGEST_NAME).position(|pair| pair == [mark, b']'])?;
    *rest = &inner[end + 2..];
    Some(&inner[..end])
}

fn take_member(rest: &mut &[u8]) -> Option<Unit> {
    if let Some(name) = take_bracketed(rest, b'.').or_else(|| take_bracketed(rest, b'=')) {
        return Unit::first(name);
    }
    match Unit::take(rest)? {
        Unit::Char('\\') => Unit::take(rest),
        unit => Some(unit),
    }
}
