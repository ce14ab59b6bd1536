//! Decimal numbers that keep their scale. Every operation cuts digits off, and none rounds.

use std::cmp::Ordering;

use mirage_runtime::{Budget, Error, Stop};
use num_bigint::{BigInt, Sign};

/// One operation cannot be interrupted, and on this many digits takes about a second.
pub(super) const MAX_DIGITS: usize = 1_000_000;

pub(super) enum Fault {
    /// It is reported, and the next line is run.
    Message(String),
    /// It ends the command.
    End(Error),
}

pub(super) type Outcome<T = Number> = Result<T, Fault>;

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Self::Message(message.to_owned())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::End(error)
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::End(stop.into())
    }
}

/// `units` divided by ten to the `scale`.
#[derive(Clone, Debug, Default)]
pub(super) struct Number {
    units: BigInt,
    pub scale: usize,
}

fn ten_to(exponent: usize) -> BigInt {
    BigInt::from(10).pow(exponent as u32)
}

impl From<usize> for Number {
    fn from(whole: usize) -> Self {
        Self::new(whole, 0)
    }
}

impl Number {
    pub(super) fn new(units: impl Into<BigInt>, scale: usize) -> Self {
        Self { units: units.into(), scale }
    }

    fn checked(self) -> Outcome {
        Budget::check_current()?;
        let digits = self.units.bits() as usize * 3 / 10;
        if digits.max(self.scale) > MAX_DIGITS {
            Err("number is too long".into())
        } else {
            Ok(self)
        }
    }

    /// Reads a constant. A digit that is too high for `base` is lowered, unless it stands alone.
    pub(super) fn parse(text: &str, base: u8) -> Outcome {
        if text.len() > MAX_DIGITS {
            return Err("number is too long".into());
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let base = if text.len() == 1 { 36 } else { base };
        let value = |digits: &str| {
            let digits = digits.chars().filter_map(|digit| digit.to_digit(36));
            let digits: Vec<_> = digits.map(|digit| (digit as u8).min(base - 1)).collect();
            BigInt::from_radix_be(Sign::Plus, &digits, base.into()).unwrap_or_default()
        };
        let scale = fraction.len();
        let one = ten_to(fraction.len());
        let units =
            value(whole) * &one + value(fraction) * one / BigInt::from(base).pow(scale as u32);
        Ok(Self { units, scale })
    }

    pub(super) fn at_scale(&self, scale: usize) -> Self {
        let units = match scale.cmp(&self.scale) {
            Ordering::Equal => self.units.clone(),
            Ordering::Greater => &self.units * ten_to(scale - self.scale),
            Ordering::Less => &self.units / ten_to(self.scale - scale),
        };
        Self { units, scale }
    }

    /// The whole part, or the nearest that fits.
    pub(super) fn whole(&self) -> i64 {
        match i64::try_from(self.at_scale(0).units) {
            Ok(whole) => whole,
            Err(_) if self.is_negative() => i64::MIN,
            Err(_) => i64::MAX,
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.units.sign() == Sign::NoSign
    }

    pub(super) fn is_negative(&self) -> bool {
        self.units.sign() == Sign::Minus
    }

    pub(super) fn negated_if(self, negate: bool) -> Self {
        if negate { Self { units: -self.units, ..self } } else { self }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        self.minus(other).units.cmp(&BigInt::ZERO)
    }

    pub(super) fn length(&self) -> usize {
        self.units.magnitude().to_string().len().max(self.scale)
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { units: self.at_scale(scale).units + other.at_scale(scale).units, scale }
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.plus(&other.clone().negated_if(true))
    }

    pub(super) fn times(&self, other: &Self, scale: usize) -> Outcome {
        let exact = Self { units: &self.units * &other.units, scale: self.scale + other.scale };
        exact.at_scale(exact.scale.min(scale.max(self.scale).max(other.scale))).checked()
    }

    pub(super) fn over(&self, other: &Self, scale: usize) -> Outcome {
        if other.is_zero() {
            return Err("Divide by zero".into());
        }
        Self { units: self.at_scale(scale + other.scale).units / &other.units, scale }.checked()
    }

    pub(super) fn remainder(&self, other: &Self, scale: usize) -> Outcome {
        if other.is_zero() {
            return Err("Modulo by zero".into());
        }
        Ok(self.minus(&self.over(other, scale)?.times(other, usize::MAX)?))
    }

    pub(super) fn power(&self, exponent: i64, scale: usize) -> Outcome {
        let mut exact = Self::from(1);
        let size = exponent.unsigned_abs();
        for bit in (0..u64::BITS - size.leading_zeros()).rev() {
            exact = exact.times(&exact, usize::MAX)?;
            if size >> bit & 1 == 1 {
                exact = exact.times(self, usize::MAX)?;
            }
        }
        if exponent < 0 {
            return Self::from(1).over(&exact, scale);
        }
        Ok(exact.at_scale(exact.scale.min(scale.max(self.scale))))
    }

    pub(super) fn square_root(&self, scale: usize) -> Outcome {
        if self.is_negative() {
            return Err("Square root of a negative number".into());
        }
        if self.is_zero() || self.compare(&1.into()).is_eq() {
            return Ok(self.at_scale(0));
        }
        let scale = scale.max(self.scale);
        Self { units: self.at_scale(2 * scale).units.sqrt(), scale }.checked()
    }

    /// Above base 16, each digit is written as a decimal number of fixed width.
    pub(super) fn spell(&self, base: u32) -> Outcome<String> {
        if self.is_zero() {
            return Ok("0".to_owned());
        }
        let size = BigInt::from(self.units.magnitude().clone());
        let one = ten_to(self.scale);
        let mut text = if self.is_negative() { "-" } else { "" }.to_owned();
        if size >= one {
            text += &digits(&size / &one, base, 0)?;
        }
        if self.scale > 0 {
            // The fewest digits that can tell all fractions of this scale apart.
            let mut count = (self.scale as f64 / f64::from(base).log10()) as u32;
            while BigInt::from(base).pow(count) < one {
                count += 1;
            }
            let fraction = size % &one * BigInt::from(base).pow(count) / one;
            text = text + "." + digits(fraction, base, count as usize)?.trim_start();
        }
        Ok(text)
    }
}

/// At least `count` digits of `value`.
fn digits(mut value: BigInt, base: u32, count: usize) -> Outcome<String> {
    if base <= 16 {
        let digits = value.to_str_radix(base).to_ascii_uppercase();
        return Ok("0".repeat(count.saturating_sub(digits.len())) + &digits);
    }
    let width = (base - 1).to_string().len();
    let mut digits = Vec::new();
    while value.sign() != Sign::NoSign || digits.len() < count {
        Budget::check_current()?;
        digits.push(format!(" {:0width$}", &value % base));
        value /= base;
    }
    Ok(digits.into_iter().rev().collect())
}
