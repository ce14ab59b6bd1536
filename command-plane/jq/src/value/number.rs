//! Reading and printing numbers.
//!
//! jq computes with doubles, but prints a number that no arithmetic has touched with all the digits
//! that it was written with, in the scientific notation of the General Decimal Arithmetic.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Value;

/// A double keeps any decimal of this many digits.
const EXACT_DIGITS: usize = 15;
const MAX_EXPONENT: i64 = 999_999_999;

#[derive(Debug)]
pub(crate) struct Literal {
    pub(crate) value: f64,
    pub(crate) text: String,
}

impl Literal {
    pub(super) fn negated(&self) -> Self {
        match self.text.strip_prefix('-') {
            Some(rest) => Self { value: -self.value, text: rest.to_owned() },
            None if Decimal::parse(&self.text).is_some_and(|decimal| decimal.digits.is_empty()) => {
                Self { value: 0.0, text: self.text.clone() }
            }
            None => Self { value: -self.value, text: format!("-{}", self.text) },
        }
    }

    /// Two literals that round to the same double are told apart by their digits.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        if let Some(order) = self.value.partial_cmp(&other.value)
            && order.is_ne()
        {
            return order;
        }
        match (Decimal::parse(&self.text), Decimal::parse(&other.text)) {
            (Some(left), Some(right)) => left.compare(&right),
            _ => Ordering::Equal,
        }
    }
}

/// `digits` times ten to the `exponent`. There are no leading zeros, so zero has no digits.
struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// Splits up text that is known to be a number.
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.trim_start_matches(['+', '-']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let exponent = exponent.parse::<i64>().ok()?.checked_sub(fraction.len() as i64)?;
        let digits = whole.chars().chain(fraction.chars()).skip_while(|&c| c == '0').collect();
        let decimal = Self { negative: text.starts_with('-'), digits, exponent };
        (-2 * MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent).then_some(decimal)
    }

    /// How many digits stand before the point.
    fn point(&self) -> i64 {
        self.digits.len().max(1) as i64 + self.exponent
    }

    fn sign(&self) -> i8 {
        match (self.digits.is_empty(), self.negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        if self.sign() != other.sign() || self.sign() == 0 {
            return self.sign().cmp(&other.sign());
        }
        let digits = self.digits.trim_end_matches('0');
        let other_digits = other.digits.trim_end_matches('0');
        let by_magnitude = self.point().cmp(&other.point()).then(digits.cmp(other_digits));
        if self.negative { by_magnitude.reverse() } else { by_magnitude }
    }

    /// Writes it out in full, or with one digit before the point if the text of an `exponent` is given.
    fn spell(&self, exponent: Option<String>) -> String {
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        let sign = if self.negative { "-" } else { "" };
        let zeros = |count: i64| "0".repeat(count as usize);
        match (exponent, self.point()) {
            (Some(exponent), _) => match digits.split_at(1) {
                (first, "") => format!("{sign}{first}{exponent}"),
                (first, rest) => format!("{sign}{first}.{rest}{exponent}"),
            },
            _ if self.exponent >= 0 => format!("{sign}{digits}{}", zeros(self.exponent)),
            (_, point @ ..=0) => format!("{sign}0.{}{digits}", zeros(-point)),
            (_, point) => {
                let (whole, fraction) = digits.split_at(point as usize);
                format!("{sign}{whole}.{fraction}")
            }
        }
    }
}

/// Reads a short decimal that its double prints back exactly, as most numbers in data are.
#[inline]
fn parse_plain(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.is_empty() || unsigned.len() > EXACT_DIGITS {
        return None;
    }
    let mut digits = 0_u64;
    // What the digits are divided by. It stays 0 until the point has been seen.
    let mut scale = 0_u64;
    for &byte in unsigned {
        match byte {
            b'0'..=b'9' => {
                digits = digits * 10 + u64::from(byte - b'0');
                scale *= 10;
            }
            b'.' if scale == 0 => scale = 1,
            _ => return None,
        }
    }
    let size = digits as f64 / scale.max(1) as f64;
    let prints_back = scale == 0 || (scale > 1 && !digits.is_multiple_of(10) && size >= 1e-4);
    if !prints_back {
        return None;
    }
    Some(if unsigned.len() < text.len() { -size } else { size })
}

/// Reads a number as jq does, which also takes `+1`, `.5`, `nan` and `Infinity`.
#[inline]
pub(crate) fn parse_number(text: &[u8]) -> Option<Value> {
    match parse_plain(text) {
        Some(number) => Some(Value::Number(number)),
        None => parse_literal(str::from_utf8(text).ok()?),
    }
}

fn parse_literal(text: &str) -> Option<Value> {
    let value = text.parse::<f64>().ok()?;
    let is_word = text.ends_with(|c: char| c.is_ascii_alphabetic());
    let decimal = match Decimal::parse(text) {
        Some(decimal) if !is_word && decimal.point() <= MAX_EXPONENT + 1 => decimal,
        _ => return Some(Value::Number(value)),
    };
    let scientific = decimal.exponent > 0 || decimal.point() < -5;
    let text = decimal.spell(scientific.then(|| format!("E{:+}", decimal.point() - 1)));
    Some(Value::Literal(Rc::new(Literal { value, text })))
}

/// Writes the shortest digits that give `number` back.
pub(crate) fn write_float(out: &mut Vec<u8>, number: f64) {
    let whole = number as i64;
    if whole as f64 == number && whole.unsigned_abs() < 10_u64.pow(EXACT_DIGITS as u32) {
        if whole == 0 && number.is_sign_negative() {
            out.push(b'-');
        }
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    if number.is_nan() {
        return out.extend_from_slice(b"null");
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format_finite(number.clamp(f64::MIN, f64::MAX));
    if (1e-4..1e15).contains(&number.abs()) {
        return out.extend_from_slice(shortest.as_bytes());
    }
    if let Some(mut decimal) = Decimal::parse(shortest) {
        let significant = decimal.digits.trim_end_matches('0').len();
        decimal.exponent += (decimal.digits.len() - significant) as i64;
        decimal.digits.truncate(significant);
        let scientific = decimal.exponent > EXACT_DIGITS as i64 || decimal.point() < -3;
        let text = decimal.spell(scientific.then(|| format!("e{:+03}", decimal.point() - 1)));
        out.extend_from_slice(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_number_prints_as_its_literal_would() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let digit = |_| char::from(b"000123456789.-"[rng.usize(..14)]);
            let text: String = (0..9).map(digit).collect();
            let Some(plain) = parse_plain(text.as_bytes()) else { continue };
            let Some(Value::Literal(literal)) = parse_literal(&text) else { panic!("{text}") };
            let mut printed = Vec::new();
            write_float(&mut printed, plain);
            assert_eq!((plain, printed), (literal.value, literal.text.clone().into_bytes()));
        }
    }
}
