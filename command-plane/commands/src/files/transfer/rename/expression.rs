//! The Perl that `rename` understands: `s///` and `y///`, joined by semicolons.

use mirage_runtime::{Budget, Error, Result};

use super::substitution::Substitution;
use super::transliteration::Transliteration;

enum Statement {
    Substitute(Box<Substitution>),
    Transliterate(Transliteration),
}

pub(super) struct Expression {
    statements: Vec<Statement>,
}

/// Whether an operand is meant as Perl, and not as a piece of a name such as `s.txt`.
pub(super) fn looks_like_perl(word: &[u8]) -> bool {
    let text = String::from_utf8_lossy(word);
    if text.contains("$_") {
        return true;
    }
    let Some((_, rest)) = split_operator(&text) else { return false };
    match rest.chars().next() {
        Some('/') => true,
        Some(opening) if is_delimiter(opening) => rest.matches(closing(opening)).count() >= 2,
        _ => false,
    }
}

/// Splits `s`, `y` or `tr` off the start of a statement.
fn split_operator(text: &str) -> Option<(&'static str, &str)> {
    let text = text.trim_start();
    ["s", "y", "tr"].into_iter().find_map(|name| Some((name, text.strip_prefix(name)?)))
}

fn is_delimiter(character: char) -> bool {
    character.is_ascii_punctuation() && character != '_'
}

fn closing(opening: char) -> char {
    match opening {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        '<' => '>',
        other => other,
    }
}

/// Splits `text` at the delimiter that closes `opening`. Brackets nest, and a backslash protects.
fn split_part(text: &str, opening: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == closing(opening) {
            if depth == 0 {
                return Some((&text[..at], &text[at + 1..]));
            }
            depth -= 1;
        } else if character == opening {
            depth += 1;
        }
    }
    None
}

/// Drops the backslashes that protect a pattern's delimiter, as Perl does unless that is a bracket.
fn unescape_delimiter(pattern: &str, opening: char) -> String {
    if closing(opening) != opening {
        return pattern.to_owned();
    }
    pattern.replace(&format!("\\{opening}"), &opening.to_string())
}

fn split_delimiter(text: &str) -> Option<(char, &str)> {
    let opening = text.chars().next().filter(|&character| is_delimiter(character))?;
    Some((opening, &text[1..]))
}

/// Reads one statement, and returns the text that follows it.
fn parse_statement(text: &str) -> Result<(Statement, &str)> {
    let unsupported = || Error::fatal(format!("only s/// and y/// are supported, not: {text}"));
    let unterminated = || Error::fatal(format!("the expression is not terminated: {text}"));
    let (operator, rest) = split_operator(text).ok_or_else(unsupported)?;
    let (mut opening, rest) = split_delimiter(rest).ok_or_else(unsupported)?;
    let (old, mut rest) = split_part(rest, opening).ok_or_else(unterminated)?;
    let pattern = unescape_delimiter(old, opening);
    if closing(opening) != opening {
        // After a part in brackets, the second part has delimiters of its own.
        (opening, rest) = split_delimiter(rest.trim_start()).ok_or_else(unterminated)?;
    }
    if opening == '\'' {
        // Perl takes such a replacement literally, `$1` included.
        return Err(Error::fatal(format!("single quotes as delimiters are not supported: {text}")));
    }
    let (new, rest) = split_part(rest, opening).ok_or_else(unterminated)?;
    let after_flags = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let flags = &rest[..rest.len() - after_flags.len()];
    let rest = after_flags.trim_start();
    if !rest.is_empty() && !rest.starts_with(';') {
        return Err(unsupported());
    }
    let statement = match operator {
        "s" => Statement::Substitute(Box::new(Substitution::new(&pattern, new, flags)?)),
        _ => Statement::Transliterate(Transliteration::new(old, new, flags)?),
    };
    Ok((statement, rest))
}

impl Expression {
    pub fn parse(mut text: &str) -> Result<Self> {
        let mut statements = Vec::new();
        loop {
            text = text.trim_start_matches(|c: char| c == ';' || c.is_whitespace());
            if text.is_empty() {
                return Ok(Self { statements });
            }
            let (statement, rest) = parse_statement(text)?;
            statements.push(statement);
            text = rest;
        }
    }

    /// The new name for `name`.
    pub fn apply(&self, name: &[u8], budget: &Budget) -> Result<Vec<u8>> {
        let mut name = name.to_vec();
        for statement in &self.statements {
            budget.check()?;
            name = match statement {
                Statement::Substitute(substitution) => substitution.apply(&name, budget)?,
                Statement::Transliterate(transliteration) => transliteration.apply(&name),
            };
        }
        Ok(name)
    }
}

/// The character that a backslash and `letter` stand for.
pub(super) fn unescape(letter: char) -> Result<char> {
    match letter {
        'n' => Ok('\n'),
        'r' => Ok('\r'),
        't' => Ok('\t'),
        _ if letter.is_ascii_alphanumeric() => {
            Err(Error::fatal(format!("the escape \\{letter} is not supported here")))
        }
        _ => Ok(letter),
    }
}
