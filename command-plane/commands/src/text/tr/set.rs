//! The operands of `tr`.

use mirage_format::{escaped_byte, quote_value};
use mirage_pattern::CharClass;
use mirage_runtime::{Budget, Error, Result};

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

/// A byte, and how often it comes in a row.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) byte: u8,
    pub(super) count: u64,
}

impl Item {
    fn count_of(self, byte: u8) -> u64 {
        match self {
            Self::Range(first, last) => u64::from((first..=last).contains(&byte)),
            Self::Class(class) => u64::from(byte.is_ascii() && class.contains(byte.into())),
            Self::Equivalent(only) => u64::from(byte == only),
            Self::Repeat(only, count) if byte == only => count,
            Self::Repeat(..) => 0,
        }
    }

    /// Its bytes, in order.
    fn runs(self) -> impl Iterator<Item = Run> {
        let all = (0..=u8::MAX).map(move |byte| Run { byte, count: self.count_of(byte) });
        all.filter(|run| run.count > 0)
    }

    pub(super) fn length(self) -> u64 {
        self.runs().map(|run| run.count).sum()
    }

    pub(super) fn is_class(self) -> bool {
        matches!(self, Self::Class(_))
    }

    pub(super) fn is_case(self) -> bool {
        matches!(self, Self::Class(CharClass::Upper | CharClass::Lower))
    }
}

/// For each byte, whether it is in a set.
pub(super) type Members = [bool; 256];

pub(super) struct Set {
    pub(super) items: Vec<Item>,
}

impl Set {
    pub(super) fn parse(text: &[u8], warnings: &mut Vec<&'static str>) -> Result<Self> {
        let symbols = unescape(text, warnings);
        let mut items = Vec::new();
        let mut rest = symbols.as_slice();
        while !rest.is_empty() {
            Budget::check_current()?;
            let (item, after) = split_item(rest)?;
            items.push(item);
            rest = after;
        }
        Ok(Self { items })
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = Run> {
        self.items.iter().flat_map(|item| item.runs())
    }

    pub(super) fn length(&self) -> u64 {
        self.items.iter().map(|item| item.length()).fold(0, u64::saturating_add)
    }

    /// How many `[c*]` it has.
    pub(super) fn fill_count(&self) -> usize {
        self.items.iter().filter(|item| matches!(item, Item::Repeat(_, 0))).count()
    }

    pub(super) fn members(&self) -> Members {
        let mut members = [false; 256];
        for run in self.runs() {
            members[usize::from(run.byte)] = true;
        }
        members
    }

    pub(super) fn complement(&self) -> Self {
        let members = self.members();
        let others = (0..=u8::MAX).filter(|&byte| !members[usize::from(byte)]);
        Self { items: others.map(|byte| Item::Range(byte, byte)).collect() }
    }
}

/// One byte of an operand. One that was written with a backslash has no special meaning.
#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Plain(u8),
    Escaped(u8),
}

impl Symbol {
    fn byte(self) -> u8 {
        match self {
            Self::Plain(byte) | Self::Escaped(byte) => byte,
        }
    }
}

/// Removes up to three octal digits from `text`, as long as their value fits in a byte.
fn take_octal(text: &mut &[u8], warnings: &mut Vec<&'static str>) -> u8 {
    let mut value = 0u8;
    for _ in 0..3 {
        let [digit @ b'0'..=b'7', rest @ ..] = *text else { break };
        let Some(shifted) = value.checked_mul(8) else {
            warnings.push("warning: an octal escape above \\377 is read as two bytes");
            break;
        };
        value = shifted + (digit - b'0');
        *text = rest;
    }
    value
}

fn unescape(mut text: &[u8], warnings: &mut Vec<&'static str>) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        symbols.push(match (byte, text) {
            (b'\\', []) => {
                warnings.push("warning: an unescaped backslash at end of string is not portable");
                Symbol::Plain(byte)
            }
            (b'\\', [b'0'..=b'7', ..]) => Symbol::Escaped(take_octal(&mut text, warnings)),
            (b'\\', [letter, rest @ ..]) => {
                text = rest;
                Symbol::Escaped(escaped_byte(*letter))
            }
            _ => Symbol::Plain(byte),
        });
    }
    symbols
}

fn bytes(symbols: &[Symbol]) -> Vec<u8> {
    symbols.iter().map(|symbol| symbol.byte()).collect()
}

/// An item, and the symbols after it.
type Split<'a> = (Item, &'a [Symbol]);

/// Splits off `[c*n]`, if `symbols` start with that.
fn split_repeat(symbols: &[Symbol]) -> Result<Option<Split<'_>>> {
    let [Symbol::Plain(b'['), repeated, Symbol::Plain(b'*'), rest @ ..] = symbols else {
        return Ok(None);
    };
    let mut plain = rest.iter().take_while(|symbol| matches!(symbol, Symbol::Plain(_)));
    let Some(close) = plain.position(|symbol| symbol.byte() == b']') else { return Ok(None) };
    let digits = bytes(&rest[..close]);
    let radix = if digits.starts_with(b"0") { 8 } else { 10 };
    let count = match u64::from_str_radix(&String::from_utf8_lossy(&digits), radix) {
        Ok(count) => count,
        Err(_) if digits.is_empty() => 0,
        Err(_) => {
            let digits = quote_value(&digits);
            return Err(Error::fatal(format!("invalid repeat count {digits} in [c*n] construct")));
        }
    };
    Ok(Some((Item::Repeat(repeated.byte(), count), &rest[close + 1..])))
}

/// The item of `[:name:]` or `[=name=]`, where `mark` is the colon or the equals sign.
fn named_item(mark: u8, name: &[u8]) -> Result<Item> {
    let message = match (mark, name) {
        (b':', []) => "missing character class name '[::]'".to_owned(),
        (b':', _) => match CharClass::named(name) {
            Some(class) => return Ok(Item::Class(class)),
            None => format!("invalid character class {}", quote_value(name)),
        },
        (_, []) => "missing equivalence class character '[==]'".to_owned(),
        (_, &[byte]) => return Ok(Item::Equivalent(byte)),
        _ => {
            format!("{}: equivalence class operand must be a single character", name.escape_ascii())
        }
    };
    Err(Error::fatal(message))
}

/// Splits off a construct in brackets, if `symbols` start with one.
fn split_bracketed(symbols: &[Symbol]) -> Result<Option<Split<'_>>> {
    let [Symbol::Plain(b'['), Symbol::Plain(mark @ (b':' | b'=')), rest @ ..] = symbols else {
        return split_repeat(symbols);
    };
    let closing = [Symbol::Plain(*mark), Symbol::Plain(b']')];
    let Some(close) = rest.windows(2).position(|pair| pair == closing) else {
        return split_repeat(symbols);
    };
    match named_item(*mark, &bytes(&rest[..close])) {
        Ok(item) => Ok(Some((item, &rest[close + 2..]))),
        // It may still be a repeat of the mark itself, such as `[:*3]`.
        Err(error) => match split_repeat(symbols) {
            Ok(Some(repeat)) => Ok(Some(repeat)),
            _ => Err(error),
        },
    }
}

/// Splits off the first item. `symbols` must not be empty.
fn split_item(symbols: &[Symbol]) -> Result<Split<'_>> {
    if let Some(bracketed) = split_bracketed(symbols)? {
        return Ok(bracketed);
    }
    let first = symbols[0].byte();
    let [_, Symbol::Plain(b'-'), last, rest @ ..] = symbols else {
        return Ok((Item::Range(first, first), &symbols[1..]));
    };
    let last = last.byte();
    if last < first {
        return Err(Error::fatal(format_args!(
            "range-endpoints of '{}-{}' are in reverse collating sequence order",
            first.escape_ascii(),
            last.escape_ascii()
        )));
    }
    Ok((Item::Range(first, last), rest))
}
