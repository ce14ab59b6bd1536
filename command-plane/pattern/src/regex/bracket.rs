//! Bracket expressions, such as `[^a-z[:digit:]]`.

use std::fmt::Write;

use super::translation::push_literal;
use super::{Dialect, RegexError, RegexOptions};
use crate::CharClass;
use crate::unit::Unit;

enum Member {
    One(Unit),
    Class(CharClass),
}

/// The members read so far, as the insides of two classes: Unicode classes cannot hold bytes.
#[derive(Default)]
struct Members {
    characters: String,
    stray_bytes: String,
}

impl Members {
    fn add(&mut self, low: Unit, high: Unit) {
        match (low, high) {
            (Unit::Stray(low), Unit::Stray(high)) => {
                _ = write!(self.stray_bytes, r"\x{low:02x}-\x{high:02x}");
            }
            (Unit::Char(_), Unit::Stray(_)) => {
                self.add(low, Unit::Char(char::MAX));
                self.add(Unit::Stray(0x80), high);
            }
            _ => {
                push_literal(&mut self.characters, low);
                if high != low {
                    self.characters.push('-');
                    push_literal(&mut self.characters, high);
                }
            }
        }
    }
}

/// Translates the expression whose `[` has just been read, and leaves `rest` after its `]`.
pub(super) fn translate(
    rest: &mut &[u8],
    options: RegexOptions,
    syntax: &mut String,
) -> Result<(), RegexError> {
    let negated = rest.strip_prefix(b"^").inspect(|after| *rest = after).is_some();
    if rest.is_empty() {
        return Err(RegexError::Invalid);
    }
    let mut members = Members::default();
    let at_range = |rest: &[u8]| matches!(rest, [b'-', next, ..] if *next != b']');
    loop {
        match take_member(rest, options.dialect)? {
            Member::Class(class) => members.characters.push_str(class.syntax()),
            Member::One(low) if at_range(rest) => {
                *rest = &rest[1..];
                match take_member(rest, options.dialect)? {
                    Member::One(high) if low <= high => members.add(low, high),
                    _ => return Err(RegexError::BadRange),
                }
            }
            Member::One(unit) => members.add(unit, unit),
        }
        if at_range(rest) && options.dialect != Dialect::Awk {
            return Err(RegexError::BadRange);
        }
        if let Some(after) = rest.strip_prefix(b"]") {
            *rest = after;
            break;
        }
    }
    if let Some(terminator) = options.line_terminator.filter(|_| negated) {
        members.add(Unit::from_byte(terminator), Unit::from_byte(terminator));
    }
    _ = match (negated, members.characters.as_str(), members.stray_bytes.as_str()) {
        (true, "", _) => write!(syntax, "(?s:.)"),
        (true, characters, _) => write!(syntax, "[^{characters}]"),
        (false, characters, "") => write!(syntax, "[{characters}]"),
        (false, "", bytes) => write!(syntax, "(?-u:[{bytes}])"),
        (false, characters, bytes) => write!(syntax, "(?:[{characters}]|(?-u:[{bytes}]))"),
    };
    Ok(())
}

fn take_member(rest: &mut &[u8], dialect: Dialect) -> Result<Member, RegexError> {
    if let [b'[', kind @ (b':' | b'.' | b'='), inner @ ..] = *rest {
        let end = memchr::memmem::find(inner, &[*kind, b']']);
        let (name, after) = inner.split_at(end.ok_or(RegexError::UnmatchedBracket)?);
        *rest = &after[2..];
        if *kind == b':' {
            return CharClass::named(name).map(Member::Class).ok_or(RegexError::BadClass);
        }
        let unit = Unit::first(name).filter(|unit| unit.len() == name.len());
        return unit.map(Member::One).ok_or(RegexError::BadCollation);
    }
    let mut unit = Unit::take(rest);
    if unit == Some(Unit::Char('\\')) && dialect == Dialect::Awk {
        unit = take_c_escape(rest).or_else(|| Unit::take(rest));
    }
    unit.map(Member::One).ok_or(RegexError::UnmatchedBracket)
}

/// Reads what follows a backslash, if that is one of C's escapes.
pub(super) fn take_c_escape(rest: &mut &[u8]) -> Option<Unit> {
    let (skip, radix, most) = match **rest {
        [b'0'..=b'7', ..] => (0, 8, 3),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => (1, 16, 2),
        [letter, ..] => {
            let index = b"abtnvfr".iter().position(|&known| known == letter)?;
            *rest = &rest[1..];
            return Some(Unit::from_byte(7 + index as u8));
        }
        [] => return None,
    };
    let digits = rest[skip..].iter().take(most).map_while(|&b| char::from(b).to_digit(radix));
    let (count, value) = digits.fold((0, 0), |(count, value), d| (count + 1, value * radix + d));
    *rest = &rest[skip + count..];
    Some(Unit::from_byte(value as u8))
}
