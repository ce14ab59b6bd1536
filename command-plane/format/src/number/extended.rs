//! The `long double` of x86, in software.
//!
//! Bash's `printf`, `seq`, `numfmt` and `sort -g` compute with 64 bits of mantissa, and it shows:
//! `printf %.1f 0.15` and `seq 0 0.1 1` give other digits with a `double`. Every operation here is
//! exact and then rounded once, to the nearest even. Values too small to be normal become zero.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_bigint::BigUint;

use super::prefix::{Literal, scan};

/// The exponent of infinity, which has no bits, and of NaN, which has some.
const SPECIAL_EXPONENT: i32 = i32::MAX;
/// The exponent of zero, so that magnitudes compare by exponent and then by bits.
const ZERO_EXPONENT: i32 = i32::MIN / 4;
/// The exponents of the largest and the smallest normal `long double`.
const MAX_EXPONENT: i64 = 16_320;
const MIN_EXPONENT: i64 = -16_445;
/// A power of ten that is out of range, whichever its sign.
const HUGE_POWER_OF_TEN: i64 = 5000;
/// Digits past this many cannot change the rounding, except by not being zero.
const MAX_DIGITS: usize = 12_000;
/// So many decimal digits always fit in a `u64`.
const U64_DIGITS: usize = 19;
const TOP_BIT: u64 = 1 << 63;

/// A float with a 64-bit mantissa.
#[derive(Clone, Copy, Debug)]
pub struct Extended {
    negative: bool,
    /// The value is `bits * 2^exponent`, with the top bit set unless it is zero.
    bits: u64,
    exponent: i32,
}

fn power_of_ten(power: u32) -> BigUint {
    BigUint::from(10u8).pow(power)
}

impl Extended {
    /// Zero.
    pub const ZERO: Self = Self { negative: false, bits: 0, exponent: ZERO_EXPONENT };
    const INFINITY: Self = Self { negative: false, bits: 0, exponent: SPECIAL_EXPONENT };
    const NAN: Self = Self { negative: false, bits: 1, exponent: SPECIAL_EXPONENT };

    /// Reads a float as `strtold` does, and says how many bytes it took: 0 if there is none.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        let Some(float) = scan(text) else { return (Self::ZERO, 0) };
        let magnitude = Self::from_literal(&float.literal);
        (Self { negative: float.negative, ..magnitude }, float.length)
    }

    pub(super) fn from_literal(literal: &Literal<'_>) -> Self {
        match *literal {
            Literal::Infinity => Self::INFINITY,
            Literal::NotANumber => Self::NAN,
            Literal::Finite { radix, whole, fraction, exponent, .. } => {
                Self::from_digits(radix, whole, fraction, exponent)
            }
        }
    }

    fn from_digits(radix: u32, whole: &[u8], fraction: &[u8], exponent: i64) -> Self {
        let value_of = |&digit: &u8| char::from(digit).to_digit(radix).unwrap_or(0) as u8;
        let significant =
            whole.iter().chain(fraction).map(value_of).skip_while(|&digit| digit == 0);
        // How many places the point stands to the right of the last digit.
        let mut places = -(fraction.len() as i64);

        // A short decimal needs no big integers.
        let power = exponent + places;
        let is_short = whole.len() + fraction.len() <= U64_DIGITS;
        if radix == 10 && is_short && power.abs() <= U64_DIGITS as i64 {
            let number = Self::from(significant.fold(0, |sum, digit| sum * 10 + u64::from(digit)));
            let scale = Self::from(10u64.pow(power.unsigned_abs() as u32));
            return if power < 0 { number / scale } else { number * scale };
        }

        let mut digits: Vec<u8> = significant.collect();
        if digits.is_empty() {
            return Self::ZERO;
        }
        if digits.len() > MAX_DIGITS {
            places += (digits.len() - MAX_DIGITS) as i64;
            let has_more = digits[MAX_DIGITS - 1..].iter().any(|&digit| digit != 0);
            digits.truncate(MAX_DIGITS - 1);
            digits.push(u8::from(has_more));
        }
        let number = BigUint::from_radix_be(&digits, radix).unwrap_or_default();
        let one = BigUint::from(1u8);
        if radix == 16 {
            return Self::ratio(number, one, exponent + 4 * places);
        }
        let power = exponent + places;
        let leading_power = power + digits.len() as i64;
        if leading_power >= HUGE_POWER_OF_TEN {
            return Self::INFINITY;
        }
        if leading_power < -HUGE_POWER_OF_TEN {
            return Self::ZERO;
        }
        let scale = power_of_ten(power.unsigned_abs() as u32);
        if power < 0 { Self::ratio(number, scale, 0) } else { Self::ratio(number * scale, one, 0) }
    }

    /// `numerator / denominator * 2^exponent`.
    fn ratio(numerator: BigUint, denominator: BigUint, exponent: i64) -> Self {
        // The shift gives the quotient about 100 bits, which is enough to round it to 64.
        let shift = 100 + denominator.bits() as i64 - numerator.bits() as i64;
        let numerator = numerator << shift.max(0);
        let denominator = denominator << (-shift).max(0);
        let quotient = &numerator / &denominator;
        let inexact = &quotient * denominator != numerator;
        Self::round(u128::try_from(quotient).unwrap_or(0) | u128::from(inexact), exponent - shift)
    }

    /// The nearest value to `wide * 2^exponent`. The lowest bit may stand for all that were lost.
    fn round(wide: u128, exponent: i64) -> Self {
        if wide == 0 {
            return Self::ZERO;
        }
        let shift = wide.leading_zeros();
        let bits = ((wide << shift) >> 64) as u64;
        let rest = (wide << shift) as u64;
        let rounds_up = rest > TOP_BIT || (rest == TOP_BIT && bits % 2 == 1);
        let (bits, carry) = bits.overflowing_add(u64::from(rounds_up));
        let exponent = exponent + 64 - i64::from(shift) + i64::from(carry);
        if exponent > MAX_EXPONENT {
            Self::INFINITY
        } else if exponent < MIN_EXPONENT {
            Self::ZERO
        } else {
            Self { negative: false, bits: bits | TOP_BIT, exponent: exponent as i32 }
        }
    }

    /// The bits, and the power of two by which they are multiplied.
    pub(crate) fn parts(self) -> (u64, i32) {
        (self.bits, self.exponent)
    }

    /// The decimal digits of the integer nearest to the magnitude times `10^power`.
    pub(crate) fn scaled_digits(self, power: i32) -> Vec<u8> {
        if self.bits == 0 {
            return vec![b'0'];
        }
        let fits_in_u128 = (0..=19).contains(&power) && (-127..0).contains(&self.exponent);
        if fits_in_u128 {
            let wide = u128::from(self.bits) * 10u128.pow(power as u32);
            let unit = 1 << -self.exponent;
            let whole = wide >> -self.exponent;
            let rest = wide & (unit - 1);
            let rounds_up = rest > unit / 2 || (rest == unit / 2 && whole % 2 == 1);
            return itoa::Buffer::new().format(whole + u128::from(rounds_up)).into();
        }
        let numerator = (power_of_ten(power.max(0) as u32) * self.bits) << self.exponent.max(0);
        let denominator = power_of_ten((-power).max(0) as u32) << (-self.exponent).max(0);
        let whole = &numerator / &denominator;
        let twice_rest = (numerator % &denominator) << 1u8;
        let rounds_up = twice_rest > denominator || (twice_rest == denominator && whole.bit(0));
        (whole + u8::from(rounds_up)).to_string().into_bytes()
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        self.exponent != SPECIAL_EXPONENT
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> bool {
        !self.is_finite() && self.bits != 0
    }

    /// Whether it has a minus sign, as `-0` does.
    pub fn is_sign_negative(self) -> bool {
        self.negative
    }

    /// An integer that orders as it does, unless it is NaN.
    pub fn rank(self) -> i128 {
        let size =
            (i128::from(self.exponent) - i128::from(ZERO_EXPONENT)) << 64 | i128::from(self.bits);
        if self.negative { -size } else { size }
    }

    /// Its magnitude.
    #[must_use]
    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    /// Its whole part.
    #[must_use]
    pub fn trunc(self) -> Self {
        match self.exponent {
            0.. => self,
            ..=-64 => Self { negative: self.negative, ..Self::ZERO },
            places => Self { bits: self.bits >> -places << -places, ..self },
        }
    }

    /// The nearest `double`.
    pub fn to_f64(self) -> f64 {
        let magnitude = match self.exponent {
            SPECIAL_EXPONENT if self.is_nan() => f64::NAN,
            1000.. => f64::INFINITY,
            ..-1200 => 0.0,
            // In two steps, as the power alone may be out of range.
            power => self.bits as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2),
        };
        if self.negative { -magnitude } else { magnitude }
    }

    /// An operation with an infinity, a NaN or a division by zero, where only signs and zeros count.
    fn special(self, other: Self, operation: fn(f64, f64) -> f64) -> Self {
        let stand_in = |value: Self| {
            if value.is_finite() && value.bits != 0 {
                if value.negative { -1.0 } else { 1.0 }
            } else {
                value.to_f64()
            }
        };
        match operation(stand_in(self), stand_in(other)) {
            result if result.is_nan() => Self::NAN,
            0.0 => Self::ZERO,
            result => Self { negative: result < 0.0, ..Self::INFINITY },
        }
    }
}

impl From<u64> for Extended {
    fn from(value: u64) -> Self {
        Self::round(value.into(), 0)
    }
}

impl Neg for Extended {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

impl Add for Extended {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if !self.is_finite() || !other.is_finite() {
            return self.special(other, f64::add);
        }
        let (large, small) = if self.abs() < other.abs() { (other, self) } else { (self, other) };
        let wide = u128::from(small.bits) << 63;
        let gap = (large.exponent - small.exponent).min(127);
        let loses_bits = wide >> gap << gap != wide;
        let aligned = wide >> gap | u128::from(loses_bits);
        let base = u128::from(large.bits) << 63;
        let same_sign = large.negative == small.negative;
        let sum = if same_sign { base + aligned } else { base - aligned };
        let negative = large.negative && (same_sign || sum != 0);
        Self { negative, ..Self::round(sum, i64::from(large.exponent) - 63) }
    }
}

impl Sub for Extended {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Extended {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if !self.is_finite() || !other.is_finite() {
            return self.special(other, f64::mul);
        }
        let product = u128::from(self.bits) * u128::from(other.bits);
        let magnitude = Self::round(product, (self.exponent + other.exponent).into());
        Self { negative: self.negative != other.negative, ..magnitude }
    }
}

impl Div for Extended {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        if !self.is_finite() || !other.is_finite() || other.bits == 0 {
            return self.special(other, f64::div);
        }
        // Long division in two steps gives 96 bits or more.
        let numerator = u128::from(self.bits) << 64;
        let denominator = u128::from(other.bits);
        let high = numerator / denominator;
        let rest = (numerator % denominator) << 32;
        let low = rest / denominator;
        let quotient = (high << 32) | low | u128::from(rest % denominator != 0);
        let magnitude = Self::round(quotient, i64::from(self.exponent - other.exponent) - 96);
        Self { negative: self.negative != other.negative, ..magnitude }
    }
}

impl PartialEq for Extended {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Extended {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        if self.is_nan() || other.is_nan() {
            return None;
        }
        Some(self.rank().cmp(&other.rank()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Extended {
        Extended::parse(text.as_bytes()).0
    }

    #[test]
    fn short_and_long_spellings_round_alike() {
        assert_eq!(read("0.1").parts(), (0xcccc_cccc_cccc_cccd, -67));
        assert_eq!(read("0.1"), read("0.1000000000000000000000000"));
        assert!(read("1e4932").is_finite() && !read("1.2e4932").is_finite());
    }

    #[test]
    fn arithmetic_keeps_sixty_four_bits() {
        assert_eq!(read("18446744073709551614") + read("1"), Extended::from(u64::MAX));
        assert_eq!((read("-7") / read("2")).trunc() * read("0.5") - read("1"), read("-2.5"));
        assert!(read("-0") == Extended::ZERO && read("-inf") < read("-1e4000"));
        assert!((read("inf") - read("inf")).is_nan());
    }
}
