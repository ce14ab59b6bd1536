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
const SPECIAL: i32 = i32::MAX;
/// The exponent of zero, so that magnitudes compare by exponent and then by bits.
const NOTHING: i32 = i32::MIN / 4;
/// Digits past this many cannot change the rounding, except by not being zero.
const DIGITS: usize = 12_000;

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
    pub const ZERO: Self = Self { negative: false, bits: 0, exponent: NOTHING };
    const INFINITY: Self = Self { negative: false, bits: 0, exponent: SPECIAL };
    const NAN: Self = Self { negative: false, bits: 1, exponent: SPECIAL };

    /// Reads a float as `strtold` does, and says how many bytes it took: 0 if there is none.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        scan(text).map_or((Self::ZERO, 0), |(negative, literal, length)| {
            (Self { negative, ..Self::from_literal(&literal) }, length)
        })
    }

    pub(super) fn from_literal(literal: &Literal<'_>) -> Self {
        let &Literal::Finite { radix, whole, fraction, exponent, .. } = literal else {
            return if matches!(literal, Literal::Infinity) { Self::INFINITY } else { Self::NAN };
        };
        let value = |&digit: &u8| char::from(digit).to_digit(radix).unwrap_or(0) as u8;
        let all = whole.iter().chain(fraction).map(value).skip_while(|&digit| digit == 0);
        let mut shift = -(fraction.len() as i64);
        if radix == 10 && whole.len() + fraction.len() <= 19 && (exponent + shift).abs() <= 19 {
            let digits = Self::from(all.fold(0, |sum, digit| sum * 10 + u64::from(digit)));
            let scale = Self::from(10u64.pow((exponent + shift).unsigned_abs() as u32));
            return if exponent + shift < 0 { digits / scale } else { digits * scale };
        }
        let mut digits: Vec<u8> = all.collect();
        if digits.len() > DIGITS {
            shift += (digits.len() - DIGITS) as i64;
            digits[DIGITS - 1] = digits[DIGITS - 1..].iter().any(|&digit| digit != 0).into();
            digits.truncate(DIGITS);
        }
        let number = BigUint::from_radix_be(&digits, radix).unwrap_or_default();
        let one = 1u8.into();
        let power = exponent + shift;
        match power + digits.len() as i64 {
            _ if digits.is_empty() => Self::ZERO,
            _ if radix == 16 => Self::ratio(number, one, exponent + 4 * shift),
            5000.. => Self::INFINITY,
            ..-5000 => Self::ZERO,
            _ if power < 0 => Self::ratio(number, power_of_ten(power.unsigned_abs() as u32), 0),
            _ => Self::ratio(number * power_of_ten(power as u32), one, 0),
        }
    }

    /// `above / below * 2^exponent`.
    fn ratio(above: BigUint, below: BigUint, exponent: i64) -> Self {
        let shift = 100 + below.bits() as i64 - above.bits() as i64;
        let above = above << shift.max(0);
        let below = below << (-shift).max(0);
        let quotient = &above / &below;
        let inexact = &quotient * below != above;
        Self::round(u128::try_from(quotient).unwrap_or(0) | u128::from(inexact), exponent - shift)
    }

    /// The nearest value to `wide * 2^exponent`. The lowest bit may stand for all that were lost.
    fn round(wide: u128, exponent: i64) -> Self {
        if wide == 0 {
            return Self::ZERO;
        }
        let shift = wide.leading_zeros();
        let half = 1 << 63;
        let bits = ((wide << shift) >> 64) as u64;
        let rest = (wide << shift) as u64;
        let (bits, carry) =
            bits.overflowing_add((rest > half || (rest == half && bits % 2 == 1)).into());
        match exponent + 64 - i64::from(shift) + i64::from(carry) {
            16_321.. => Self::INFINITY,
            ..-16_445 => Self::ZERO,
            exponent => Self { negative: false, bits: bits | half, exponent: exponent as i32 },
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
        if let (0..=19, -127..0) = (power, self.exponent) {
            let wide = u128::from(self.bits) * 10u128.pow(power as u32);
            let unit = 1 << -self.exponent;
            let whole = wide >> -self.exponent;
            let rest = wide & (unit - 1);
            let up = rest > unit / 2 || (rest == unit / 2 && whole % 2 == 1);
            return itoa::Buffer::new().format(whole + u128::from(up)).into();
        }
        let above = (power_of_ten(power.max(0) as u32) * self.bits) << self.exponent.max(0);
        let below = power_of_ten((-power).max(0) as u32) << (-self.exponent).max(0);
        let whole = &above / &below;
        let twice_rest = (above % &below) << 1u8;
        let up = twice_rest > below || (twice_rest == below && whole.bit(0));
        (whole + u8::from(up)).to_string().into_bytes()
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        self.exponent != SPECIAL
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
        let size = (i128::from(self.exponent) - i128::from(NOTHING)) << 64 | i128::from(self.bits);
        if self.negative { -size } else { size }
    }

    /// Its magnitude.
    #[must_use]
    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    /// It without its fraction.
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
            SPECIAL if self.is_nan() => f64::NAN,
            1000.. => f64::INFINITY,
            ..-1200 => 0.0,
            // In two steps, as the power alone may be out of range.
            power => self.bits as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2),
        };
        if self.negative { -magnitude } else { magnitude }
    }

    /// An operation with an infinity, a NaN or a division by zero, where only signs and zeros count.
    fn special(self, other: Self, operation: fn(f64, f64) -> f64) -> Self {
        let plain = |value: Self| match value.is_finite() && value.bits != 0 {
            true => Self { negative: value.negative, ..Self::from(1) }.to_f64(),
            false => value.to_f64(),
        };
        match operation(plain(self), plain(other)) {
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
        let aligned = wide >> gap | u128::from(wide >> gap << gap != wide);
        let base = u128::from(large.bits) << 63;
        let same = large.negative == small.negative;
        let sum = if same { base + aligned } else { base - aligned };
        let negative = large.negative && (same || sum != 0);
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
        let above = u128::from(self.bits) << 64;
        let below = u128::from(other.bits);
        let rest = (above % below) << 32;
        let quotient = ((above / below) << 32) | (rest / below) | u128::from(rest % below != 0);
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
        (!self.is_nan() && !other.is_nan()).then(|| self.rank().cmp(&other.rank()))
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
