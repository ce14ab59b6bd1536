//! `expr`.

use bstr::ByteSlice;
use mirage_format::quote_value;
use mirage_pattern::{Captures, Dialect, Regex, RegexOptions, char_len};
use mirage_runtime::{Budget, Command, Context, Cost, Error, Result};
use num_bigint::BigInt;

/// Arithmetic on longer numbers would take too long without a look at the budget.
const MAX_DIGITS: usize = 100_000;

/// The binary operators, loosest first.
const LEVELS: [&[&str]; 6] = [
    &["|"],
    &["&"],
    &["<", "<=", "=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &[":"],
];

pub(super) static EXPR: Command = Command {
    cost: Cost::Cheap,
    failure: 2,
    differences: &["A number has at most 100,000 digits."],
    ..Command::new("expr", "Print the value of an expression.", "EXPRESSION", expr)
};

fn expr(cx: &mut Context<'_>) -> Result<u8> {
    if matches!(&cx.args[..], [only] if only == b"--help") {
        cx.stdout.put(cx.command.help().as_bytes())?;
        return Ok(0);
    }
    let words = match &cx.args[..] {
        [first, rest @ ..] if first == b"--" => rest,
        all => all,
    };
    if words.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let mut parser = Parser { words, at: 0, depth: 0, budget: cx.budget };
    let value = parser.binary(0, true)?;
    if let Some(extra) = words.get(parser.at) {
        return Err(syntax_error("unexpected argument", extra));
    }
    cx.stdout.line(&value, b'\n')?;
    Ok(is_null(&value).into())
}

fn syntax_error(what: &str, word: &[u8]) -> Error {
    Error::fatal(format!("syntax error: {what} {}", quote_value(word)))
}

/// The digits of `value` without its sign, if it is an integer.
fn digits(value: &[u8]) -> Option<&[u8]> {
    let digits = value.strip_prefix(b"-").unwrap_or(value);
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(digits)
}

fn is_null(value: &[u8]) -> bool {
    value.is_empty()
        || digits(value).is_some_and(|digits| digits.iter().all(|&digit| digit == b'0'))
}

fn integer(value: &[u8]) -> Option<BigInt> {
    if digits(value)?.len() > MAX_DIGITS {
        return None;
    }
    BigInt::parse_bytes(value, 10)
}

fn text(number: impl ToString) -> Vec<u8> {
    number.to_string().into_bytes()
}

fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..char_len(text)).filter(|one| !one.is_empty()))
}

fn match_start(subject: &[u8], pattern: &[u8]) -> Result<Vec<u8>> {
    let options = RegexOptions { lenient: true, ..Dialect::Basic.into() };
    let regex = Regex::new(pattern, options).map_err(Error::fatal)?;
    let mut captures = Captures::default();
    let found = regex.captures_at(subject, 0, &mut captures).map_err(Error::fatal)?;
    let found = found.filter(|found| found.start == 0);
    // Without a group, the result is the length of the match. With one, it is the group's text.
    if regex.groups() == 0 {
        let matched = &subject[found.unwrap_or_default()];
        return Ok(text(characters(matched).count()));
    }
    match (found, captures.get(1)) {
        (Some(_), Some(group)) => Ok(subject[group].to_vec()),
        _ => Ok(Vec::new()),
    }
}

/// An integer that is not negative. One that is too large becomes the largest.
fn count(value: &[u8]) -> Option<usize> {
    let count = integer(value)?.min(usize::MAX.into());
    usize::try_from(count).ok()
}

fn substring(subject: &[u8], start: &[u8], length: &[u8]) -> Option<Vec<u8>> {
    let skipped = count(start)?.checked_sub(1)?;
    let wanted = characters(subject).skip(skipped).take(count(length)?);
    Some(wanted.flatten().copied().collect())
}

fn apply(left: Vec<u8>, operator: &str, right: Vec<u8>) -> Result<Vec<u8>> {
    match operator {
        "|" if !is_null(&left) => Ok(left),
        "|" if !is_null(&right) => Ok(right),
        "&" if !is_null(&left) && !is_null(&right) => Ok(left),
        "|" | "&" => Ok(text(0)),
        ":" => match_start(&left, &right),
        "+" | "-" | "*" | "/" | "%" => calculate(&left, operator, &right).map(text),
        _ => Ok(text(u8::from(compare(&left, operator, &right)))),
    }
}

fn calculate(left: &[u8], operator: &str, right: &[u8]) -> Result<BigInt> {
    let (Some(left), Some(right)) = (integer(left), integer(right)) else {
        return Err(Error::fatal("non-integer argument"));
    };
    match operator {
        "+" => Ok(left + right),
        "-" => Ok(left - right),
        "*" => Ok(left * right),
        _ if right == BigInt::ZERO => Err(Error::fatal("division by zero")),
        "/" => Ok(left / right),
        _ => Ok(left % right),
    }
}

/// Compares as integers if both are, and otherwise as strings.
fn compare(left: &[u8], operator: &str, right: &[u8]) -> bool {
    let order = match (integer(left), integer(right)) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.cmp(right),
    };
    match operator {
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        "!=" => order.is_ne(),
        ">=" => order.is_ge(),
        ">" => order.is_gt(),
        _ => order.is_eq(),
    }
}

/// Evaluates as it parses. Where `is_needed` is false, the value is not needed and nothing is computed.
struct Parser<'a> {
    words: &'a [Vec<u8>],
    at: usize,
    depth: usize,
    budget: &'a Budget,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        match self.words.get(self.at) {
            Some(word) => syntax_error(&format!("{what} instead of"), word),
            None => {
                syntax_error(&format!("{what} after"), self.words.last().map_or(b"", |last| last))
            }
        }
    }

    fn word(&mut self) -> Result<&'a [u8]> {
        let word = self.words.get(self.at).ok_or_else(|| self.expected("missing argument"))?;
        self.at += 1;
        Ok(word)
    }

    fn eat(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let word = self.words.get(self.at)?;
        let choice = choices.iter().find(|choice| choice.as_bytes() == word)?;
        self.at += 1;
        Some(choice)
    }

    fn binary(&mut self, level: usize, is_needed: bool) -> Result<Vec<u8>> {
        let Some(operators) = LEVELS.get(level) else { return self.operand(is_needed) };
        let mut left = self.binary(level + 1, is_needed)?;
        while let Some(operator) = self.eat(operators) {
            self.budget.check()?;
            let short_circuits = match operator {
                "&" => is_null(&left),
                "|" => !is_null(&left),
                _ => false,
            };
            let right = self.binary(level + 1, is_needed && !short_circuits)?;
            if is_needed {
                left = apply(left, operator, right)?;
            }
        }
        Ok(left)
    }

    fn operand(&mut self, is_needed: bool) -> Result<Vec<u8>> {
        self.depth += 1;
        let value = self.budget.nest(self.depth, || self.keyword_or_word(is_needed));
        self.depth -= 1;
        value
    }

    fn keyword_or_word(&mut self, is_needed: bool) -> Result<Vec<u8>> {
        Ok(match self.word()? {
            b"+" => self.word()?.to_vec(),
            b"length" => text(characters(&self.operand(is_needed)?).count()),
            b"match" => {
                let subject = self.operand(is_needed)?;
                let pattern = self.operand(is_needed)?;
                if is_needed { match_start(&subject, &pattern)? } else { subject }
            }
            b"index" => {
                let subject = self.operand(is_needed)?;
                let set = self.operand(is_needed)?;
                let found = characters(&subject).position(|one| set.contains_str(one));
                text(found.map_or(0, |at| at + 1))
            }
            b"substr" => {
                let subject = self.operand(is_needed)?;
                let start = self.operand(is_needed)?;
                substring(&subject, &start, &self.operand(is_needed)?).unwrap_or_default()
            }
            b"(" => {
                let value = self.binary(0, is_needed)?;
                self.eat(&[")"]).ok_or_else(|| self.expected("expecting ')'"))?;
                value
            }
            b")" => return Err(Error::fatal("syntax error: unexpected ')'")),
            word => word.to_vec(),
        })
    }
}
