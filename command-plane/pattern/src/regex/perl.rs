//! Perl's syntax, which the Rust engines nearly share: only the differences are rewritten.

use super::translation::push_literal;
use super::{RegexError, Translation, bracket};
use crate::unit::{Unit, take_byte};

/// Where an escape stands, which decides what `\b` means.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    InClass,
    OutsideClass,
}

pub(super) fn translate(mut rest: &[u8], out: &mut Translation) -> Result<(), RegexError> {
    let start = out.syntax.len();
    while let Some(unit) = Unit::take(&mut rest) {
        match unit {
            Unit::Char('\\') => {
                translate_escape(&mut rest, Position::OutsideClass, &mut out.syntax)?
            }
            Unit::Char('[') => translate_class(&mut rest, &mut out.syntax)?,
            Unit::Char('{') if !starts_interval(rest) => push_literal(&mut out.syntax, unit),
            Unit::Char(c) => {
                // An automaton would take a possessive `a++` for a repeated repetition.
                out.backtracks |= matches!(c, '*' | '+' | '?' | '}') && rest.starts_with(b"+");
                out.syntax.push(c);
            }
            Unit::Stray(_) => return Err(RegexError::Invalid),
        }
    }
    // What the automata's parser refuses, such as look-around, is left to the backtracker.
    out.backtracks |= regex_syntax::ast::parse::Parser::new().parse(&out.syntax[start..]).is_err();
    Ok(())
}

fn starts_interval(rest: &[u8]) -> bool {
    let length = rest.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b',').count();
    rest.first().is_some_and(u8::is_ascii_digit) && rest.get(length) == Some(&b'}')
}

/// Translates the class whose `[` has just been read.
fn translate_class(rest: &mut &[u8], syntax: &mut String) -> Result<(), RegexError> {
    syntax.push('[');
    if take_byte(rest, b'^') {
        syntax.push('^');
    }
    let start = syntax.len();
    // A hyphen makes a range only after a lone character.
    let mut may_start_range = false;
    let mut in_range = false;
    loop {
        let unit = Unit::take(rest).ok_or(RegexError::UnmatchedBracket)?;
        let before = syntax.len();
        match unit {
            Unit::Char(']') if before > start => break,
            Unit::Char('-') if may_start_range && !rest.starts_with(b"]") => {
                syntax.push('-');
                may_start_range = false;
                in_range = true;
                continue;
            }
            Unit::Char('\\') => translate_escape(rest, Position::InClass, syntax)?,
            Unit::Char('[') if rest.starts_with(b":") => {
                syntax.push('[');
                copy_through(rest, ']', syntax);
            }
            _ => push_literal(syntax, unit),
        }
        may_start_range = !in_range && !syntax[before..].starts_with('[');
        in_range = false;
    }
    syntax.push(']');
    Ok(())
}

/// Translates the escape whose backslash has just been read.
fn translate_escape(
    rest: &mut &[u8],
    position: Position,
    syntax: &mut String,
) -> Result<(), RegexError> {
    if rest.starts_with(b"0")
        && let Some(unit) = bracket::take_c_escape(rest)
    {
        push_literal(syntax, unit);
        return Ok(());
    }
    let unit = Unit::take(rest).ok_or(RegexError::TrailingBackslash)?;
    let Unit::Char(c) = unit else { return Err(RegexError::Invalid) };
    match c {
        // PCRE keeps these classes to ASCII.
        'd' => syntax.push_str("[0-9]"),
        'D' => syntax.push_str("[^0-9]"),
        'w' => syntax.push_str("[0-9A-Za-z_]"),
        'W' => syntax.push_str("[^0-9A-Za-z_]"),
        's' => syntax.push_str(r"[\t-\r\x20]"),
        'S' => syntax.push_str(r"[^\t-\r\x20]"),
        'h' => syntax.push_str(r"[\t\p{Zs}]"),
        'H' => syntax.push_str(r"[^\t\p{Zs}]"),
        'N' => syntax.push_str(r"[^\n]"),
        'e' => syntax.push('\x1b'),
        'b' if position == Position::InClass => syntax.push('\x08'),
        'E' => {}
        'Q' => {
            while !rest.starts_with(br"\E")
                && let Some(unit) = Unit::take(rest)
            {
                push_literal(syntax, unit);
            }
        }
        'g' if rest.starts_with(b"{") => {
            *rest = &rest[1..];
            syntax.push_str(r"\k<");
            copy_through(rest, '}', syntax);
            syntax.pop();
            syntax.push('>');
        }
        _ if c.is_ascii_alphanumeric() => {
            syntax.extend(['\\', c]);
            if matches!(c, 'p' | 'P' | 'x') && rest.starts_with(b"{") {
                copy_through(rest, '}', syntax);
            }
        }
        ' ' => syntax.push_str(r"\x20"),
        _ => push_literal(syntax, unit),
    }
    Ok(())
}

/// Copies characters up to and including `last`.
fn copy_through(rest: &mut &[u8], last: char, syntax: &mut String) {
    while let Some(Unit::Char(c)) = Unit::take(rest) {
        syntax.push(c);
        if c == last {
            break;
        }
    }
}
