//! The translator for basic and extended expressions and their relatives.
//!
//! It makes one pass with no recursion and builds no tree: a repetition only needs to know where
//! the last atom starts in the output.

use std::fmt::Write;

use super::translation::push_literal;
use super::{Dialect, RegexError, RegexOptions, Translation, bracket};
use crate::CharClass;
use crate::unit::{Unit, take_byte};

/// The engines compile recursively, on threads with small stacks.
const MAX_DEPTH: usize = 80;
/// `RE_DUP_MAX` of the GNU C library.
const MAX_COUNT: u32 = 32767;

/// What a repetition would apply to.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    BranchStart,
    Anchor,
    Character,
    Group,
    /// An atom with this many repetitions on it.
    Repeated(usize),
}

/// How often a repetition lets its atom match.
#[derive(Clone, Copy)]
struct Bounds {
    min: u32,
    max: Option<u32>,
}

struct OpenGroup {
    start: usize,
    number: usize,
}

struct Translator<'a> {
    rest: &'a [u8],
    options: RegexOptions,
    out: &'a mut Translation,
    /// Groups of earlier patterns, which shift the back-references of this one.
    earlier_groups: usize,
    open: Vec<OpenGroup>,
    last: Last,
    last_start: usize,
}

pub(super) fn translate(
    pattern: &[u8],
    mut options: RegexOptions,
    out: &mut Translation,
) -> Result<(), RegexError> {
    options.lenient |= options.dialect == Dialect::Awk;
    let mut translator = Translator {
        rest: pattern,
        options,
        earlier_groups: out.groups,
        out,
        open: Vec::new(),
        last: Last::BranchStart,
        last_start: 0,
    };
    while let Some(unit) = Unit::take(&mut translator.rest) {
        translator.step(unit)?;
    }
    if translator.open.is_empty() { Ok(()) } else { Err(RegexError::UnmatchedOpen) }
}

impl Translator<'_> {
    fn is_extended(&self) -> bool {
        matches!(self.options.dialect, Dialect::Extended | Dialect::Awk)
    }

    /// Whether `c` is an operator when written with, or without, a backslash.
    fn is_operator(&self, c: char, escaped: bool) -> bool {
        let emacs = self.options.dialect == Dialect::Emacs;
        match c {
            '*' => !escaped,
            '+' | '?' if emacs => !escaped,
            '{' if emacs => false,
            '+' | '?' | '{' | '(' | ')' | '|' => escaped != self.is_extended(),
            _ => false,
        }
    }

    fn step(&mut self, mut unit: Unit) -> Result<(), RegexError> {
        let escaped = unit == Unit::Char('\\');
        if escaped {
            if self.options.dialect == Dialect::Awk
                && let Some(unit) = bracket::take_c_escape(&mut self.rest)
            {
                self.literal(unit);
                return Ok(());
            }
            unit = Unit::take(&mut self.rest).ok_or(RegexError::TrailingBackslash)?;
        }
        match unit {
            Unit::Char(c) if self.is_operator(c, escaped) => self.operator(c)?,
            Unit::Char(c) if escaped => self.escape(c)?,
            Unit::Char('.') => self.atom(Last::Character, "."),
            Unit::Char('[') => {
                self.atom(Last::Character, "");
                bracket::translate(&mut self.rest, self.options, &mut self.out.syntax)?;
            }
            Unit::Char('^') if self.is_extended() || self.last == Last::BranchStart => {
                self.atom(Last::Anchor, "^");
            }
            Unit::Char('$') if self.is_extended() || self.at_branch_end() => {
                self.atom(Last::Anchor, "$");
            }
            _ => self.literal(unit),
        }
        Ok(())
    }

    fn at_branch_end(&self) -> bool {
        matches!(self.rest, [] | [b'\\', b')' | b'|', ..])
    }

    fn atom(&mut self, kind: Last, syntax: &str) {
        self.last = kind;
        self.last_start = self.out.syntax.len();
        self.out.syntax.push_str(syntax);
    }

    fn literal(&mut self, unit: Unit) {
        self.atom(Last::Character, "");
        push_literal(&mut self.out.syntax, unit);
    }

    fn escape(&mut self, c: char) -> Result<(), RegexError> {
        let awk = self.options.dialect == Dialect::Awk;
        let multi_line = self.options.line_terminator.is_some();
        match c {
            'w' => self.atom(Last::Character, r"\w"),
            'W' => self.atom(Last::Character, r"\W"),
            's' => self.atom(Last::Character, CharClass::Space.syntax()),
            'S' => self.atom(Last::Character, &format!("[^{}]", CharClass::Space.syntax())),
            'b' => self.atom(Last::Anchor, r"\b"),
            'y' if awk => self.atom(Last::Anchor, r"\b"),
            'B' => self.atom(Last::Anchor, r"\B"),
            '<' => self.atom(Last::Anchor, r"\<"),
            '>' => self.atom(Last::Anchor, r"\>"),
            '`' => self.atom(Last::Anchor, if multi_line { r"\A" } else { "^" }),
            '\'' => self.atom(Last::Anchor, if multi_line { r"\z" } else { "$" }),
            '1'..='9' if !awk => {
                let number = self.earlier_groups + (c as usize - '0' as usize);
                if number > self.out.groups || self.open.iter().any(|open| open.number == number) {
                    return Err(RegexError::BadBackReference);
                }
                self.out.backtracks = true;
                self.atom(Last::Group, &format!(r"\k<{number}>"));
            }
            _ => self.literal(Unit::Char(c)),
        }
        Ok(())
    }

    fn operator(&mut self, c: char) -> Result<(), RegexError> {
        match c {
            '(' if self.open.len() == MAX_DEPTH => return Err(RegexError::TooBig),
            '(' => {
                self.out.groups += 1;
                self.open.push(OpenGroup { start: self.out.syntax.len(), number: self.out.groups });
                self.atom(Last::BranchStart, "(");
            }
            ')' => match self.open.pop() {
                Some(group) => {
                    self.atom(Last::Group, ")");
                    self.last_start = group.start;
                }
                None if self.options.lenient && self.is_extended() => self.literal(Unit::Char(c)),
                None => return Err(RegexError::UnmatchedClose),
            },
            '|' => {
                self.out.may_stop_short = true;
                self.atom(Last::BranchStart, "|");
            }
            _ => self.repetition(c)?,
        }
        Ok(())
    }

    fn repetition(&mut self, sign: char) -> Result<(), RegexError> {
        let misplaced = matches!(self.last, Last::BranchStart | Last::Anchor);
        if misplaced && !self.options.lenient && (self.is_extended() || sign == '{') {
            return Err(RegexError::NothingToRepeat);
        }
        let bounds = match sign {
            _ if misplaced && self.options.dialect != Dialect::Extended => None,
            '*' => Some(Bounds { min: 0, max: None }),
            '+' => Some(Bounds { min: 1, max: None }),
            '?' => Some(Bounds { min: 0, max: Some(1) }),
            _ => self.interval()?,
        };
        let Some(Bounds { min, max }) = bounds else {
            self.literal(Unit::Char(sign));
            return Ok(());
        };
        match self.last {
            Last::BranchStart => return Ok(()),
            Last::Anchor => {
                // An anchor that may be left out has no effect.
                if min == 0 {
                    self.out.syntax.truncate(self.last_start);
                }
                return Ok(());
            }
            Last::Repeated(MAX_DEPTH) => return Err(RegexError::TooBig),
            Last::Repeated(count) => {
                // Unwrapped, `a+?` would be lazy and `a*+` possessive.
                self.out.syntax.insert_str(self.last_start, "(?:");
                self.out.syntax.push(')');
                self.out.may_stop_short = true;
                self.last = Last::Repeated(count + 1);
            }
            Last::Character | Last::Group => {
                self.out.may_stop_short |= self.last == Last::Group;
                self.last = Last::Repeated(1);
            }
        }
        match (sign, max) {
            ('{', Some(max)) => _ = write!(self.out.syntax, "{{{min},{max}}}"),
            ('{', None) => _ = write!(self.out.syntax, "{{{min},}}"),
            _ => self.out.syntax.push(sign),
        }
        Ok(())
    }

    /// Reads the bounds after a brace. Reads nothing where the brace is to be taken as text.
    fn interval(&mut self) -> Result<Option<Bounds>, RegexError> {
        let close: &[u8] = if self.is_extended() { b"}" } else { br"\}" };
        let mut rest = self.rest;
        let min = take_count(&mut rest);
        let has_comma = take_byte(&mut rest, b',');
        let max = if has_comma { take_count(&mut rest) } else { min };
        let Some(rest) = rest.strip_prefix(close) else {
            if self.options.lenient && self.is_extended() {
                return Ok(None);
            }
            return match memchr::memmem::find(rest, close) {
                Some(_) => Err(RegexError::BadInterval),
                None => Err(RegexError::UnmatchedBrace),
            };
        };
        let is_empty = min.is_none() && !has_comma;
        let min = min.unwrap_or(0);
        if is_empty || max.is_some_and(|max| max < min) {
            return Err(RegexError::BadInterval);
        }
        if max.unwrap_or(min) > MAX_COUNT {
            return Err(RegexError::TooBig);
        }
        self.rest = rest;
        Ok(Some(Bounds { min, max }))
    }
}

fn take_count(text: &mut &[u8]) -> Option<u32> {
    let mut count = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        let tens = count.unwrap_or(0u32).saturating_mul(10);
        count = Some(tens.saturating_add(u32::from(digit - b'0')));
        *text = rest;
    }
    count
}
