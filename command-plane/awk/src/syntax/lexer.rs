//! Cuts a program into tokens. The token before a `/` tells a division from a regular expression.

use super::{Arithmetic, Builtin, Comparison, unescape};
use crate::data::{Text, number};
use crate::mode::Mode;

/// What is wrong with a program, and at which byte.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct SyntaxError {
    pub message: String,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Number(f64),
    Text(Text),
    Regex(Text),
    Name(&'s str),
    /// A name with a `(` right after it.
    Call(&'s str),
    Builtin(Builtin),
    /// A keyword, or punctuation that has no variant of its own. A newline is `"\n"`.
    Word(&'static str),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    /// `=`, or `+=` and its like.
    Assign(Option<Arithmetic>),
    End,
}

pub(super) const KEYWORDS: [&str; 25] = [
    "BEGIN",
    "BEGINFILE",
    "END",
    "ENDFILE",
    "break",
    "case",
    "continue",
    "default",
    "delete",
    "do",
    "else",
    "exit",
    "for",
    "func",
    "function",
    "getline",
    "if",
    "in",
    "next",
    "nextfile",
    "print",
    "printf",
    "return",
    "switch",
    "while",
];

/// The keywords that gawk adds to POSIX's.
const EXTENSION_KEYWORDS: [&str; 5] = ["BEGINFILE", "ENDFILE", "case", "default", "switch"];

/// Longer ones come before those that they start with.
const PUNCTUATION: [&str; 22] = [
    "&&", "||", "|&", "++", "--", ">>", "!~", "\n", "{", "}", "(", ")", "[", "]", ";", ",", "|",
    "~", "?", ":", "$", "@",
];

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The name at the start of `text`, which may have a namespace. Empty if there is none.
fn name(text: &[u8]) -> &str {
    let mut length = identifier_length(text);
    if let Some(rest) = text[length..].strip_prefix(b"::")
        && length > 0
        && identifier_length(rest) > 0
    {
        length += "::".len() + identifier_length(rest);
    }
    str::from_utf8(&text[..length]).unwrap_or_default()
}

fn identifier_length(text: &[u8]) -> usize {
    match text.first() {
        Some(b'0'..=b'9') => 0,
        _ => text.iter().take_while(|&&byte| is_name_byte(byte)).count(),
    }
}

/// Whether `text` has the form of a variable's name.
pub(crate) fn is_variable_name(text: &[u8]) -> bool {
    !text.is_empty() && name(text).len() == text.len()
}

fn operator(text: &[u8]) -> Option<(Token<'static>, usize)> {
    if let Some(word) = PUNCTUATION.iter().find(|word| text.starts_with(word.as_bytes())) {
        return Some((Token::Word(word), word.len()));
    }
    let (operation, length) = match text {
        [b'<', b'=', ..] => return Some((Token::Compare(Comparison::AtMost), 2)),
        [b'>', b'=', ..] => return Some((Token::Compare(Comparison::AtLeast), 2)),
        [b'=', b'=', ..] => return Some((Token::Compare(Comparison::Equal), 2)),
        [b'!', b'=', ..] => return Some((Token::Compare(Comparison::Unequal), 2)),
        [b'<', ..] => return Some((Token::Compare(Comparison::Less), 1)),
        [b'>', ..] => return Some((Token::Compare(Comparison::Greater), 1)),
        [b'=', ..] => return Some((Token::Assign(None), 1)),
        [b'!', ..] => return Some((Token::Word("!"), 1)),
        [b'*', b'*', ..] => (Arithmetic::Power, 2),
        [b'^', ..] => (Arithmetic::Power, 1),
        [b'+', ..] => (Arithmetic::Add, 1),
        [b'-', ..] => (Arithmetic::Subtract, 1),
        [b'*', ..] => (Arithmetic::Multiply, 1),
        [b'/', ..] => (Arithmetic::Divide, 1),
        [b'%', ..] => (Arithmetic::Remainder, 1),
        _ => return None,
    };
    Some(match text.get(length) {
        Some(b'=') => (Token::Assign(Some(operation)), length + 1),
        _ => (Token::Arithmetic(operation), length),
    })
}

/// The length of the string that `text` starts with, both quotes included.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The regular expression that `text` starts with, and its length with both slashes.
fn regex(text: &[u8], mode: Mode) -> Option<(Token<'static>, usize)> {
    let mut source = Vec::new();
    let mut at = 1;
    let mut brackets = 0;
    loop {
        let length = match &text[at..] {
            [] | [b'\n', ..] => return None,
            [b'/', ..] if brackets == 0 => {
                return Some((Token::Regex(mode.encoding.decode(&source).into()), at + 1));
            }
            [b'\\', b'\n', ..] => {
                at += 2;
                continue;
            }
            [b'\\', _, ..] => 2,
            [b'[', rest @ ..] if brackets == 0 || rest.starts_with(b":") => {
                brackets += 1;
                // A `]` that comes first is a member, not the end.
                match rest {
                    [b']', ..] => 2,
                    [b'^', b']', ..] => 3,
                    _ => 1,
                }
            }
            [b']', ..] if brackets > 0 => {
                brackets -= 1;
                1
            }
            _ => 1,
        };
        source.extend_from_slice(&text[at..at + length]);
        at += length;
    }
}

/// The token of a keyword or a built-in function, if `mode` has one of this name.
fn reserved_word(name: &str, mode: Mode) -> Option<Token<'static>> {
    if let Some(builtin) = Builtin::named(name) {
        if builtin.is_extension() && !mode.has_extensions() {
            return None;
        }
        return Some(Token::Builtin(builtin));
    }
    if EXTENSION_KEYWORDS.contains(&name) && !mode.has_extensions() {
        return None;
    }
    if name == "func" && mode.is_posix() {
        return None;
    }
    let keyword = KEYWORDS.iter().find(|&&keyword| keyword == name)?;
    Some(Token::Word(keyword))
}

/// Whether `name` is a keyword or a built-in function.
pub(crate) fn is_reserved(name: &str, mode: Mode) -> bool {
    reserved_word(name, mode).is_some()
}

fn word(text: &[u8], mode: Mode) -> (Token<'_>, usize) {
    let name = name(text);
    let token = match reserved_word(name, mode) {
        Some(reserved) => reserved,
        None if text.get(name.len()) == Some(&b'(') => Token::Call(name),
        None => Token::Name(name),
    };
    (token, name.len())
}

/// A token, and where it starts in the source.
pub(super) struct Located<'s> {
    pub token: Token<'s>,
    pub offset: usize,
}

/// Whether a statement goes on after a newline that follows `previous`.
fn continues_line(previous: &str, mode: Mode) -> bool {
    match previous {
        "&&" | "||" | "," | "{" | "do" | "else" => true,
        "?" | ":" => !mode.is_posix(),
        _ => false,
    }
}

/// The length of the blank, comment or ignored newline that `text` starts with.
fn ignored_length(text: &[u8], previous: &str, mode: Mode) -> Option<usize> {
    match text {
        [b' ' | b'\t' | b'\r', ..] => Some(1),
        [b'\\', b'\n', ..] => Some(2),
        [b'\\', b'\r', b'\n', ..] => Some(3),
        [b'#', ..] => Some(memchr::memchr(b'\n', text).unwrap_or(text.len())),
        [b'\n', ..] if continues_line(previous, mode) => Some(1),
        _ => None,
    }
}

/// The tokens of `source`. The last is [`Token::End`].
pub(super) fn tokens<'s>(
    source: &'s [u8],
    mode: Mode,
    unknown_escapes: &mut Vec<u8>,
) -> Result<Vec<Located<'s>>, SyntaxError> {
    let mut tokens: Vec<Located<'s>> = Vec::new();
    // For each open parenthesis, whether it holds the condition of a statement.
    let mut opens_condition = Vec::new();
    let mut offset = 0;
    let mut after_operand = false;
    while offset < source.len() {
        let rest = &source[offset..];
        let previous = match tokens.last() {
            Some(Located { token: Token::Word(word), .. }) => *word,
            _ => "",
        };
        if let Some(length) = ignored_length(rest, previous, mode) {
            offset += length;
            continue;
        }
        let (token, length) = token(rest, after_operand, mode, unknown_escapes)
            .map_err(|message| SyntaxError { message, offset })?;
        after_operand = match token {
            Token::Word("(") => {
                opens_condition.push(["if", "while", "for"].contains(&previous));
                false
            }
            Token::Word(")") => opens_condition.pop() != Some(true),
            Token::Word(word) => ["]", "++", "--", "getline"].contains(&word),
            Token::Arithmetic(_) | Token::Compare(_) | Token::Assign(_) => false,
            _ => true,
        };
        tokens.push(Located { token, offset });
        offset += length;
    }
    tokens.push(Located { token: Token::End, offset: source.len() });
    Ok(tokens)
}

/// The token that `text` starts with, and its length.
fn token<'s>(
    text: &'s [u8],
    after_operand: bool,
    mode: Mode,
    unknown_escapes: &mut Vec<u8>,
) -> Result<(Token<'s>, usize), String> {
    Ok(match text {
        [b'"', ..] => {
            let length = string_length(text).ok_or("unterminated string")?;
            let plain = unescape(&text[1..length - 1], mode, unknown_escapes);
            (Token::Text(plain.into()), length)
        }
        [b'/', ..] if !after_operand => regex(text, mode).ok_or("unterminated regexp")?,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let (value, length) = if mode.has_extensions() {
                number::literal(text)
            } else {
                number::decimal(text).unwrap_or_default()
            };
            (Token::Number(value), length)
        }
        [first, ..] if is_name_byte(*first) => word(text, mode),
        [b'*', b'*', ..] if mode.is_posix() => return Err("POSIX does not allow `**'".to_owned()),
        [b'|', b'&', ..] if !mode.has_extensions() => {
            return Err("`|&' is a gawk extension".to_owned());
        }
        [b'@', ..] if !mode.has_extensions() => return Err("`@' is a gawk extension".to_owned()),
        _ => operator(text).ok_or_else(|| {
            let shown = bstr::ByteSlice::chars(text).next().unwrap_or_default();
            format!("invalid char '{shown}' in expression")
        })?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regexes(source: &str) -> usize {
        let tokens = tokens(source.as_bytes(), Mode::default(), &mut Vec::new()).unwrap();
        tokens.iter().filter(|located| matches!(located.token, Token::Regex(_))).count()
    }

    #[test]
    fn a_slash_after_an_operand_divides() {
        assert_eq!(regexes("a / b / (c) / d[1] / 2"), 0);
        assert_eq!(regexes("if (a) /x/; b ~ /[/]/ || /=/"), 3);
    }
}
