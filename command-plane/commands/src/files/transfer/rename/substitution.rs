//! Perl's `s/PATTERN/REPLACEMENT/FLAGS`.

use bstr::ByteSlice;
use mirage_pattern::{Captures, Dialect, Regex};
use mirage_runtime::{Budget, Error, Result};

use super::expression::unescape;

#[derive(Clone, Copy)]
enum Case {
    Unchanged,
    Upper,
    Lower,
}

/// A part of a replacement.
enum Piece {
    Character(char),
    Group(usize),
    /// `\U`, `\L` or `\E`: the case of all that follows.
    Case(Case),
    /// `\u` or `\l`: the case of the next character.
    NextCase(Case),
}

pub(super) struct Substitution {
    regex: Regex,
    replacement: Vec<Piece>,
    global: bool,
}

impl Substitution {
    pub fn new(pattern: &str, replacement: &str, flags: &str) -> Result<Self> {
        if has_variable(pattern) {
            return Err(Error::fatal(format!("a pattern may use no variable: {pattern}")));
        }
        let mut syntax = String::new();
        for flag in flags.chars() {
            match flag {
                'g' => {}
                'i' | 'm' | 's' | 'x' => syntax += &format!("(?{flag})"),
                _ => return Err(Error::fatal(format!("the flag {flag} of s/// is not supported"))),
            }
        }
        syntax += pattern;
        Ok(Self {
            regex: Regex::new(syntax.as_bytes(), Dialect::Perl).map_err(Error::fatal)?,
            replacement: parse_replacement(replacement)?,
            global: flags.contains('g'),
        })
    }

    pub fn apply(&self, name: &[u8], budget: &Budget) -> Result<Vec<u8>> {
        let mut result = Vec::new();
        let mut captures = Captures::default();
        let mut copied = 0;
        let mut from = 0;
        while from <= name.len() {
            budget.check()?;
            let found = self.regex.captures_at(name, from, &mut captures).map_err(Error::fatal)?;
            let Some(found) = found else { break };
            result.extend_from_slice(name.get(copied..found.start).unwrap_or_default());
            self.expand(name, &captures, &mut result, budget)?;
            copied = found.end;
            if !self.global {
                break;
            }
            from = found.end;
            if found.is_empty() {
                let (_, length) = bstr::decode_utf8(&name[from..]);
                from += length.max(1);
            }
        }
        result.extend_from_slice(&name[copied..]);
        Ok(result)
    }

    fn expand(
        &self,
        name: &[u8],
        captures: &Captures,
        result: &mut Vec<u8>,
        budget: &Budget,
    ) -> Result<()> {
        let mut case = Case::Unchanged;
        let mut next_case = None;
        let mut buffer = [0; 4];
        for piece in &self.replacement {
            budget.check()?;
            let mut text = match *piece {
                Piece::Character(character) => character.encode_utf8(&mut buffer).as_bytes(),
                Piece::Group(group) => match captures.get(group) {
                    Some(range) => name.get(range).unwrap_or_default(),
                    None => continue,
                },
                Piece::Case(new) => {
                    case = new;
                    continue;
                }
                Piece::NextCase(new) => {
                    next_case = Some(new);
                    continue;
                }
            };
            if !text.is_empty()
                && let Some(first_case) = next_case.take()
            {
                let (_, length) = bstr::decode_utf8(text);
                push_in_case(result, &text[..length], first_case);
                text = &text[length..];
            }
            push_in_case(result, text, case);
        }
        Ok(())
    }
}

/// Whether a pattern has something like `$name`, which Perl would not read as the end of the text.
fn has_variable(pattern: &str) -> bool {
    let mut rest = pattern.as_bytes();
    loop {
        rest = match rest {
            [] => return false,
            [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'{', ..] => return true,
            [b'\\', _, after @ ..] | [_, after @ ..] => after,
        };
    }
}

fn push_in_case(result: &mut Vec<u8>, text: &[u8], case: Case) {
    match case {
        Case::Unchanged => result.extend_from_slice(text),
        Case::Upper => text.to_uppercase_into(result),
        Case::Lower => text.to_lowercase_into(result),
    }
}

fn parse_replacement(text: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        pieces.push(match character {
            '\\' => escaped_piece(characters.next().unwrap_or('\\'))?,
            '$' if !rest.is_empty() => {
                let (group, rest) = split_group(rest).ok_or_else(|| no_variables(text))?;
                characters = rest.chars();
                Piece::Group(group)
            }
            '@' if rest.starts_with(char::is_alphabetic) => return Err(no_variables(text)),
            _ => Piece::Character(character),
        });
    }
    Ok(pieces)
}

fn escaped_piece(letter: char) -> Result<Piece> {
    Ok(match letter {
        'U' => Piece::Case(Case::Upper),
        'L' => Piece::Case(Case::Lower),
        'E' => Piece::Case(Case::Unchanged),
        'u' => Piece::NextCase(Case::Upper),
        'l' => Piece::NextCase(Case::Lower),
        '1'..='9' => Piece::Group(letter as usize - '0' as usize),
        _ => Piece::Character(unescape(letter)?),
    })
}

/// Reads the `&`, `1` or `{1}` that follows a dollar sign.
fn split_group(text: &str) -> Option<(usize, &str)> {
    if let Some(rest) = text.strip_prefix('&') {
        return Some((0, rest));
    }
    let (digits, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at(text.bytes().take_while(u8::is_ascii_digit).count()),
    };
    // `$0` is not the match in Perl, but the name of the program.
    let group: u16 = digits.parse().ok().filter(|&group| group > 0)?;
    Some((group.into(), rest))
}

fn no_variables(replacement: &str) -> Error {
    Error::fatal(format!("a replacement may use $1, ${{1}} and $&, but no variable: {replacement}"))
}
