//! The operands of `tr`.

use mirage_format::quote_value;
use mirage_pattern::CharClass;
use mirage_runtime::{Error, Result};

/// One construct of a set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Item {
    /// `a-z`, or a single byte.
    Range(u8, u8),
    /// `[:alpha:]`.
    Class(CharClass),
    /// `[=a=]`.
    Equivalent(u8),
    /// `[a*3]`. A count of 0 stands for as many as fill the set.
    Repeat(u8, u64),
}

impl Item {
    /// Its bytes in order, each with how often it comes.
    pub(super) fn runs(self) -> impl Iterator<Item = (u8, u64)> {
        (0..=u8::MAX).filter_map(move |byte| match self {
            Self::Range(first, last) => (first..=last).contains(&byte).then_some((byte, 1)),
            Self::Class(class) => {
                (byte.is_ascii() && class.contains(byte.into())).then_some((byte, 1))
            }
            Self::Equivalent(only) => (byte == only).then_some((byte, 1)),
            Self::Repeat(only, count) => (byte == only && count > 0).then_some((byte, count)),
        })
    }

    pub(super) fn length(self) -> u64 {
        self.runs().map(|(_, count)| count).sum()
    }

    pub(super) fn is_case(self) -> bool {
        matches!(self, Self::Class(CharClass::Upper | CharClass::Lower))
    }
}

/// A byte, and whether it was written with a backslash.
type Symbol = (u8, bool);

fn unescape(mut text: &[u8], warnings: &mut Vec<&'static str>) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    loop {
        let (symbol, length) = match text {
            [] => return symbols,
            [b'\\'] => {
                warnings.push("warning: an unescaped backslash at end of string is not portable");
                ((b'\\', false), 1)
            }
            [b'\\', b'0'..=b'7', ..] => {
                let most = if text[1] < b'4' { 3 } else { 2 };
                let digits =
                    text[1..].iter().take(3).take_while(|byte| matches!(byte, b'0'..=b'7'));
                if digits.clone().count() > most {
                    warnings.push("warning: an octal escape above \\377 is read as two bytes");
                }
                let (value, count) = digits
                    .take(most)
                    .fold((0, 0), |(value, n), digit| (value * 8 + (digit - b'0'), n + 1));
                ((value, true), 1 + count)
            }
            [b'\\', letter, ..] => {
                let control = b"abtnvfr".iter().position(|known| known == letter);
                ((control.map_or(*letter, |index| 7 + index as u8), true), 2)
            }
            [byte, ..] => ((*byte, false), 1),
        };
        symbols.push(symbol);
        text = &text[length..];
    }
}

fn bytes(symbols: &[Symbol]) -> Vec<u8> {
    symbols.iter().map(|&(byte, _)| byte).collect()
}

/// `c*n]`, and how many symbols it takes.
fn repeat(symbols: &[Symbol]) -> Result<Option<(Item, usize)>> {
    let [(byte, _), (b'*', false), rest @ ..] = symbols else { return Ok(None) };
    let close = rest.iter().take_while(|(_, escaped)| !escaped).position(|&(byte, _)| byte == b']');
    let Some(close) = close else { return Ok(None) };
    let digits = bytes(&rest[..close]);
    let radix = if digits.starts_with(b"0") { 8 } else { 10 };
    let count = str::from_utf8(&digits).ok().and_then(|text| u64::from_str_radix(text, radix).ok());
    match count.or(digits.is_empty().then_some(0)) {
        Some(count) => Ok(Some((Item::Repeat(*byte, count), close + 3))),
        None => Err(Error::fatal(format!(
            "invalid repeat count {} in [c*n] construct",
            quote_value(&digits)
        ))),
    }
}

/// What follows a `[`, if it is a construct, and how many symbols it takes.
fn bracketed(symbols: &[Symbol]) -> Result<Option<(Item, usize)>> {
    let [(mark @ (b':' | b'='), false), rest @ ..] = symbols else { return repeat(symbols) };
    let Some(close) = rest.windows(2).position(|pair| pair == [(*mark, false), (b']', false)])
    else {
        return repeat(symbols);
    };
    let name = bytes(&rest[..close]);
    let message = match (mark, name.as_slice(), CharClass::named(&name)) {
        (b':', _, Some(class)) => return Ok(Some((Item::Class(class), close + 3))),
        (b'=', &[byte], _) => return Ok(Some((Item::Equivalent(byte), close + 3))),
        (b':', [], _) => "missing character class name '[::]'".to_owned(),
        (b':', ..) => format!("invalid character class {}", quote_value(&name)),
        (_, [], _) => "missing equivalence class character '[==]'".to_owned(),
        _ => {
            format!("{}: equivalence class operand must be a single character", name.escape_ascii())
        }
    };
    repeat(symbols).ok().flatten().map(Some).ok_or(Error::fatal(message))
}

/// Reads a set.
pub(super) fn parse(text: &[u8], warnings: &mut Vec<&'static str>) -> Result<Vec<Item>> {
    let symbols = unescape(text, warnings);
    let mut items = Vec::new();
    let mut rest = symbols.as_slice();
    loop {
        mirage_runtime::Budget::check_current()?;
        let construct = match rest {
            [(b'[', false), inner @ ..] => bracketed(inner)?,
            _ => None,
        };
        let (item, length) = match (construct, rest) {
            (Some((item, length)), _) => (item, length + 1),
            (_, &[(first, _), (b'-', false), (last, _), ..]) if last < first => {
                return Err(Error::fatal(format_args!(
                    "range-endpoints of '{}-{}' are in reverse collating sequence order",
                    first.escape_ascii(),
                    last.escape_ascii()
                )));
            }
            (_, &[(first, _), (b'-', false), (last, _), ..]) => (Item::Range(first, last), 3),
            (_, &[(byte, _), ..]) => (Item::Range(byte, byte), 1),
            (_, []) => return Ok(items),
        };
        items.push(item);
        rest = &rest[length..];
    }
}
