//! Bracket expressions, such as `[^a-z[:digit:]]`.

use std::fmt::Write;

use super::translation::push_literal;
use super::{Dialect, RegexError, RegexOptions};
use crate::CharClass;
use crate::unit::{Unit, take_byte};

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

    /// Writes the syntax that matches any member or, if `negated`, any other character.
    fn write_syntax(&self, syntax: &mut String, negated: bool) {
        // Writing to a string cannot fail.
        _ = match (negated, self.characters.as_str(), self.stray_bytes.as_str()) {
            (true, "", _) => write!(syntax, "(?s:.)"),
            (true, characters, _) => write!(syntax, "[^{characters}]"),
            (false, characters, "") => write!(syntax, "[{characters}]"),
            (false, "", bytes) => write!(syntax, "(?-u:[{bytes}])"),
            (false, characters, bytes) => write!(syntax, "(?:[{characters}]|(?-u:[{bytes}]))"),
        };
    }
}

/// Whether `rest` starts with a hyphen that makes a range. One before the `]` stands for itself.
fn at_range(rest: &[u8]) -> bool {
    matches!(rest, [b'-', next, ..] if *next != b']')
}

/// Translates the expression whose `[` has just been read, and leaves `rest` after its `]`.
pub(super) fn translate(
    rest: &mut &[u8],
    options: RegexOptions,
    syntax: &mut String,
) -> Result<(), RegexError> {
    let negated = take_byte(rest, b'^');
    if rest.is_empty() {
        return Err(RegexError::Invalid);
    }
    let mut members = Members::default();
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
        if take_byte(rest, b']') {
            break;
        }
    }
    if negated && let Some(terminator) = options.line_terminator {
        let terminator = Unit::from_byte(terminator);
        members.add(terminator, terminator);
    }
    members.write_syntax(syntax, negated);
    Ok(())
}

fn take_member(rest: &mut &[u8], dialect: Dialect) -> Result<Member, RegexError> {
    if let [b'[', mark @ (b':' | b'.' | b'='), inner @ ..] = *rest {
        let end =
            memchr::memmem::find(inner, &[*mark, b']']).ok_or(RegexError::UnmatchedBracket)?;
        let name = &inner[..end];
        *rest = &inner[end + 2..];
        if *mark == b':' {
            return CharClass::named(name).map(Member::Class).ok_or(RegexError::BadClass);
        }
        return match Unit::first(name) {
            Some(unit) if unit.len() == name.len() => Ok(Member::One(unit)),
            _ => Err(RegexError::BadCollation),
        };
    }
    let mut unit = Unit::take(rest);
    if unit == Some(Unit::Char('\\')) && dialect == Dialect::Awk {
        unit = take_c_escape(rest).or_else(|| Unit::take(rest));
    }
    unit.map(Member::One).ok_or(RegexError::UnmatchedBracket)
}

/// Reads what follows a backslash, if that is one of C's escapes.
pub(super) fn take_c_escape(rest: &mut &[u8]) -> Option<Unit> {
    let control = match **rest {
        [b'0'..=b'7', ..] => return Some(take_byte_value(rest, 8, 3)),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            *rest = &rest[1..];
            return Some(take_byte_value(rest, 16, 2));
        }
        [b'a', ..] => '\x07',
        [b'b', ..] => '\x08',
        [b't', ..] => '\t',
        [b'n', ..] => '\n',
        [b'v', ..] => '\x0b',
        [b'f', ..] => '\x0c',
        [b'r', ..] => '\r',
        _ => return None,
    };
    *rest = &rest[1..];
    Some(Unit::Char(control))
}

/// Reads the byte that at most `most_digits` digits stand for.
fn take_byte_value(rest: &mut &[u8], radix: u32, most_digits: usize) -> Unit {
    let mut value = 0;
    for _ in 0..most_digits {
        let Some((&byte, after)) = rest.split_first() else { break };
        let Some(digit) = char::from(byte).to_digit(radix) else { break };
        value = value * radix + digit;
        *rest = after;
    }
    Unit::from_byte(value as u8)
}
