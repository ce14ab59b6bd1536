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
        return cx.stdout.put(cx.command.help().as_bytes()).map(|()| 0);
    }
    let words = &cx.args[usize::from(cx.args.first().is_some_and(|first| first == b"--"))..];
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

fn digits(value: &[u8]) -> Option<&[u8]> {
    let digits = value.strip_prefix(b"-").unwrap_or(value);
    (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then_some(digits)
}

fn is_null(value: &[u8]) -> bool {
    value.is_empty()
        || digits(value).is_some_and(|digits| digits.iter().all(|&digit| digit == b'0'))
}

fn integer(value: &[u8]) -> Option<BigInt> {
    digits(value).filter(|it| it.len() <= MAX_DIGITS).and_then(|_| BigInt::parse_bytes(value, 10))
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
    Ok(match regex.groups() {
        0 => text(found.map_or(0, |found| characters(&subject[found]).count())),
        _ => found.and(captures.get(1)).map_or(Vec::new(), |group| subject[group].to_vec()),
    })
}

fn substring(subject: &[u8], start: &[u8], length: &[u8]) -> Option<Vec<u8>> {
    let count = |value| usize::try_from(integer(value)?.min(usize::MAX.into())).ok();
    let wanted = characters(subject).skip(count(start)?.checked_sub(1)?).take(count(length)?);
    Some(wanted.flatten().copied().collect())
}

fn apply(left: Vec<u8>, operator: &str, right: Vec<u8>) -> Result<Vec<u8>> {
    let numbers = || integer(&left).zip(integer(&right));
    let order = || numbers().map_or_else(|| left.cmp(&right), |(a, b)| a.cmp(&b));
    let truth = match operator {
        "|" if !is_null(&left) => return Ok(left),
        "|" if !is_null(&right) => return Ok(right),
        "&" if !is_null(&left) && !is_null(&right) => return Ok(left),
        "|" | "&" => false,
        ":" => return match_start(&left, &right),
        "<" => order().is_lt(),
        "<=" => order().is_le(),
        "=" | "==" => order().is_eq(),
        "!=" => order().is_ne(),
        ">=" => order().is_ge(),
        ">" => order().is_gt(),
        _ => {
            let (a, b) = numbers().ok_or_else(|| Error::fatal("non-integer argument"))?;
            return Ok(text(match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                _ if b == BigInt::ZERO => return Err(Error::fatal("division by zero")),
                "/" => a / b,
                _ => a % b,
            }));
        }
    };
    Ok(text(u8::from(truth)))
}

/// Evaluates as it parses. Where `live` is false, the value is not needed and nothing is computed.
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
            None => syntax_error(&format!("{what} after"), self.words.last().map_or(b"", |it| it)),
        }
    }

    fn word(&mut self) -> Result<&'a [u8]> {
        let word = self.words.get(self.at).ok_or_else(|| self.expected("missing argument"))?;
        self.at += 1;
        Ok(word)
    }

    fn eat(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let word = self.words.get(self.at)?;
        choices.iter().copied().find(|choice| choice.as_bytes() == word).inspect(|_| self.at += 1)
    }

    fn binary(&mut self, level: usize, live: bool) -> Result<Vec<u8>> {
        let Some(operators) = LEVELS.get(level) else { return self.operand(live) };
        let mut left = self.binary(level + 1, live)?;
        while let Some(operator) = self.eat(operators) {
            self.budget.check()?;
            let settled = operator == if is_null(&left) { "&" } else { "|" };
            let right = self.binary(level + 1, live && !settled)?;
            if live {
                left = apply(left, operator, right)?;
            }
        }
        Ok(left)
    }

    fn operand(&mut self, live: bool) -> Result<Vec<u8>> {
        self.depth += 1;
        let value = self.budget.nest(self.depth, || self.keyword_or_word(live));
        self.depth -= 1;
        value
    }

    fn keyword_or_word(&mut self, live: bool) -> Result<Vec<u8>> {
        Ok(match self.word()? {
            b"+" => self.word()?.to_vec(),
            b"length" => text(characters(&self.operand(live)?).count()),
            b"match" => {
                let subject = self.operand(live)?;
                let pattern = self.operand(live)?;
                if live { match_start(&subject, &pattern)? } else { subject }
            }
            b"index" => {
                let subject = self.operand(live)?;
                let set = self.operand(live)?;
                let found = characters(&subject).position(|one| set.contains_str(one));
                text(found.map_or(0, |at| at + 1))
            }
            b"substr" => {
                let subject = self.operand(live)?;
                let start = self.operand(live)?;
                substring(&subject, &start, &self.operand(live)?).unwrap_or_default()
            }
            b"(" => {
                let value = self.binary(0, live)?;
                self.eat(&[")"]).ok_or_else(|| self.expected("expecting ')'"))?;
                value
            }
            b")" => return Err(Error::fatal("syntax error: unexpected ')'")),
            word => word.to_vec(),
        })
    }
}
