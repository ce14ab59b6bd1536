//! Numbers as people write them: `1,234.50`, `1.234,50 €`, `(12)` and `7%`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// As many digits as Arrow's decimals have.
pub(super) const MAX_DIGITS: u32 = 38;

const UNITS: [char; 7] = ['%', '$', '€', '£', '¥', '₹', '₽'];

/// What may stand between groups of digits, besides the other mark.
const GAPS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What comes before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// `digits` divided by ten to the power of `scale`. The decimals have no zeros at their end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Number {
    pub(super) digits: i128,
    pub(super) scale: i32,
    pub(super) has_exponent: bool,
    /// Whether it has a point or a comma, so that the other mark would read it otherwise.
    pub(super) has_mark: bool,
    pub(super) unit: Option<char>,
}

/// The text without its unit, which may stand at either end.
fn without_unit(text: &str) -> (&str, Option<char>) {
    if let Some(rest) = text.strip_suffix(UNITS) {
        return (rest.trim_end(), text.chars().next_back());
    }
    match text.strip_prefix(&UNITS[1..]) {
        Some(rest) => (rest.trim_start(), text.chars().next()),
        None => (text, None),
    }
}

/// The text without its sign, and whether that is a minus.
fn without_sign(text: &str) -> (&str, bool) {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '−']).or_else(bracketed).or_else(|| text.strip_suffix('-')) {
        Some(rest) => (rest, true),
        None => (text.strip_prefix('+').unwrap_or(text), false),
    }
}

/// Whether the part before the decimals is grouped as thousands are, in the West or in India.
fn is_well_grouped(whole: &str, separator: char) -> bool {
    let lengths: Vec<_> = whole.split(separator).map(str::len).collect();
    let [first, middle @ .., last] = &lengths[..] else { return false };
    let are_all = |size| middle.iter().all(|&length| length == size);
    *last == 3
        && !whole.starts_with('0')
        && ((1..=3).contains(first) && are_all(3)
            || separator == ',' && (1..=2).contains(first) && are_all(2))
}

impl Number {
    /// `None` for what is no number with this mark, and for a code such as `007` or `+441632960000`.
    pub fn read(text: &str, mark: Mark) -> Option<Self> {
        if !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (rest, outer_unit) = without_unit(text);
        let (rest, is_negative) = without_sign(rest);
        let (rest, unit) =
            if outer_unit.is_some() { (rest, outer_unit) } else { without_unit(rest) };
        let (rest, exponent) = match rest.bytes().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&rest[..at], Some(rest[at + 1..].parse::<i16>().ok()?)),
            None => (rest, None),
        };
        let (point, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
        let (whole, decimals) = match rest.bytes().position(|byte| char::from(byte) == point) {
            Some(at) if at + 1 < rest.len() => (&rest[..at], &rest[at + 1..]),
            Some(_) => return None,
            None => (rest, ""),
        };
        let gap = whole.chars().find(|it| !it.is_ascii_digit());
        let is_grouped = |gap| (gap == other || GAPS.contains(&gap)) && is_well_grouped(whole, gap);
        let is_code = whole.len() > 1 && whole.starts_with('0')
            || text.starts_with('+') && whole.len() > 6 && decimals.is_empty();
        if rest.is_empty() || is_code || gap.is_some_and(|gap| !is_grouped(gap)) {
            return None;
        }
        let has_mark = !decimals.is_empty() || gap == Some(other);
        let decimals = decimals.trim_end_matches('0');
        let mut digits = 0i128;
        for digit in whole.chars().filter(|&it| Some(it) != gap).chain(decimals.chars()) {
            if digits >= 10i128.pow(MAX_DIGITS - 1) {
                return None;
            }
            digits = digits * 10 + i128::from(digit.to_digit(10)?);
        }
        let percent = if unit == Some('%') { 2 } else { 0 };
        let scale =
            i32::try_from(decimals.len()).ok()? + percent - i32::from(exponent.unwrap_or(0));
        let digits = if is_negative { -digits } else { digits };
        let number = Self { digits, scale, has_exponent: exponent.is_some(), has_mark, unit };
        // A code such as `12E345` is too large for a float.
        (-323..=308).contains(&(number.length() as i32 - scale)).then_some(number)
    }

    /// How many digits it has, from the first that is not 0.
    pub(super) fn length(&self) -> u32 {
        self.digits.unsigned_abs().checked_ilog10().map_or(0, |power| power + 1)
    }

    /// Its digits with exactly `scale` decimals, if it has no more than those.
    pub(super) fn scaled(&self, scale: i32) -> Option<i128> {
        if scale == self.scale {
            return Some(self.digits);
        }
        self.digits.checked_mul(10i128.checked_pow((scale - self.scale).try_into().ok()?)?)
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        // Both are exact floats, so their quotient is rounded right.
        if self.digits.unsigned_abs() < 1 << 53 && (0..=22).contains(&self.scale) {
            return self.digits as i64 as f64 / 10i128.pow(self.scale as u32) as f64;
        }
        self.to_string().parse().unwrap_or(f64::NAN)
    }
}

/// It prints exactly, as in `1250e-2`.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}e{}", self.digits, -self.scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str, mark: Mark) -> Option<f64> {
        Number::read(text, mark).map(|number| number.to_f64())
    }

    #[test]
    fn every_spelling_gives_the_same_number() {
        for text in
            ["-1234.5", "-1,234.50", "(1,234.5)", "1234.5-", "−1 234.5", "-$1,234.50", "$-1234.5"]
        {
            assert_eq!(value(text, Mark::Point), Some(-1234.5), "{text}");
        }
        for text in ["1234,5", "1.234,50 €", "1\u{a0}234,5", "1'234,5", "1,2345E3", "123450%"] {
            assert_eq!(value(text, Mark::Comma), Some(1234.5), "{text}");
        }
        assert_eq!(value("12,34,567", Mark::Point), Some(1_234_567.0));
    }

    #[test]
    fn codes_and_other_marks_are_no_numbers() {
        for text in [
            "007",
            "+441632960000",
            "1,5",
            "1,23",
            "1.2.3",
            "1.",
            "-",
            "e5",
            "1-2",
            "0,123",
            "1e999",
        ] {
            assert_eq!(value(text, Mark::Point), None, "{text}");
        }
    }
}
