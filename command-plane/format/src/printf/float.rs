//! The conversions `e`, `f`, `g` and `a`, exact for both widths of float.

use std::io::Write;

use super::Spec;
use crate::Extended;

/// A magnitude in the form that `%a` writes.
struct Hexadecimal {
    bits: u64,
    /// How many hexadecimal digits of the bits follow the point.
    places: usize,
    power_of_two: i32,
}

/// A finite magnitude that can give its correctly rounded digits.
trait Magnitude: Copy {
    /// No value has more decimals than this that are not zero.
    const DECIMALS: usize;

    /// Writes it as `%.Nf` would.
    fn fixed(self, out: &mut Vec<u8>, decimals: usize);

    /// Its first `count` significant digits, and the power of ten of the first.
    fn significant(self, count: usize) -> (Vec<u8>, i32);

    fn hexadecimal(self) -> Hexadecimal;
}

impl Magnitude for f64 {
    const DECIMALS: usize = 1100;

    fn fixed(self, out: &mut Vec<u8>, decimals: usize) {
        // Writing to a vector cannot fail.
        let _ = write!(out, "{self:.decimals$}");
    }

    fn significant(self, count: usize) -> (Vec<u8>, i32) {
        let text = format!("{self:.*e}", count - 1);
        let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
        (digits.bytes().filter(u8::is_ascii_digit).collect(), power.parse().unwrap_or(0))
    }

    fn hexadecimal(self) -> Hexadecimal {
        const FRACTION_BITS: u32 = 52;
        const BIAS: i32 = 1023;
        let fraction = self.to_bits() & ((1 << FRACTION_BITS) - 1);
        let biased_exponent = (self.to_bits() >> FRACTION_BITS) as i32;
        let (bits, power_of_two) = match (fraction, biased_exponent) {
            (0, 0) => (0, 0),
            // A subnormal number has no leading 1.
            (_, 0) => (fraction, 1 - BIAS),
            _ => (fraction | 1 << FRACTION_BITS, biased_exponent - BIAS),
        };
        Hexadecimal { bits, places: 13, power_of_two }
    }
}

impl Magnitude for Extended {
    const DECIMALS: usize = 16_600;

    fn fixed(self, out: &mut Vec<u8>, decimals: usize) {
        let digits = self.scaled_digits(decimals as i32);
        out.resize(out.len() + (decimals + 1).saturating_sub(digits.len()), b'0');
        out.extend_from_slice(&digits);
        if decimals > 0 {
            out.insert(out.len() - decimals, b'.');
        }
    }

    fn significant(self, count: usize) -> (Vec<u8>, i32) {
        let (bits, power_of_two) = self.parts();
        if bits == 0 {
            return (vec![b'0'; count], 0);
        }
        // The estimate is never too high, and rounding up to a power of ten only lengthens the digits.
        let mut power = (f64::from(power_of_two + 63) * std::f64::consts::LOG10_2).floor() as i32;
        loop {
            let digits = self.scaled_digits(count as i32 - 1 - power);
            if digits.len() <= count {
                return (digits, power);
            }
            power += 1;
        }
    }

    fn hexadecimal(self) -> Hexadecimal {
        let (bits, power) = self.parts();
        Hexadecimal { bits, places: 15, power_of_two: if bits == 0 { 0 } else { power + 60 } }
    }
}

impl Spec {
    /// Writes a `double` for `e`, `f`, `g`, `a` or their capitals. Any other letter acts as `g`.
    pub fn write_float(&self, out: &mut Vec<u8>, value: f64) {
        if value.is_finite() {
            return self.write_finite(out, value.is_sign_negative(), value.abs());
        }
        let mut word = if value.is_nan() { *b"nan" } else { *b"inf" };
        if self.conversion.is_some_and(|letter| letter.is_ascii_uppercase()) {
            word.make_ascii_uppercase();
        }
        self.write_number(out, self.sign(value.is_sign_negative()), 0, &word);
    }

    /// [`Spec::write_float`] for a `long double`, which bash's `printf` and `seq` use.
    pub fn write_extended(&self, out: &mut Vec<u8>, value: Extended) {
        if value.is_finite() {
            self.write_finite(out, value.is_sign_negative(), value);
        } else {
            self.write_float(out, value.to_f64());
        }
    }

    fn write_finite<M: Magnitude>(&self, out: &mut Vec<u8>, negative: bool, value: M) {
        let letter = self.conversion.unwrap_or(b'g');
        let precision = self.precision.unwrap_or(6);
        let mut prefix = self.sign(negative).to_vec();
        let mut body = Vec::with_capacity(32);
        match letter.to_ascii_lowercase() {
            b'f' => {
                value.fixed(&mut body, precision.min(M::DECIMALS));
                body.resize(body.len() + precision.saturating_sub(M::DECIMALS), b'0');
                if precision == 0 && self.alternate {
                    body.push(b'.');
                }
            }
            b'e' => {
                let (mut digits, power) = value.significant((precision + 1).min(M::DECIMALS));
                digits.resize(precision + 1, b'0');
                self.scientific(&mut body, &digits, power);
            }
            b'a' => {
                prefix.extend_from_slice(if letter == b'A' { b"0X" } else { b"0x" });
                self.hexadecimal(&mut body, value.hexadecimal());
            }
            _ => self.general(&mut body, value, precision.max(1)),
        }
        if letter.is_ascii_uppercase() {
            body.make_ascii_uppercase();
        }
        self.write_number(out, &prefix, self.zeros(prefix.len() + body.len()), &body);
    }

    /// Writes `digits` with a point after the first `whole` of them.
    fn with_point(&self, out: &mut Vec<u8>, digits: &[u8], whole: usize) {
        out.extend_from_slice(&digits[..whole]);
        if digits.len() > whole || self.alternate {
            out.push(b'.');
        }
        out.extend_from_slice(&digits[whole..]);
    }

    fn scientific(&self, out: &mut Vec<u8>, digits: &[u8], power: i32) {
        self.with_point(out, digits, 1);
        let _ = write!(out, "e{power:+03}");
    }

    /// Writes `%g`, which is fixed or scientific depending on the power of ten.
    fn general<M: Magnitude>(&self, out: &mut Vec<u8>, value: M, precision: usize) {
        let (mut digits, power) = value.significant(precision.min(M::DECIMALS));
        let kept = 1 + digits.iter().rposition(|&digit| digit != b'0').unwrap_or(0);
        digits.resize(if self.alternate { precision } else { kept }, b'0');
        match usize::try_from(power) {
            Ok(power) if power < precision => {
                digits.resize(digits.len().max(power + 1), b'0');
                self.with_point(out, &digits, power + 1);
            }
            Err(_) if power >= -4 => {
                out.extend_from_slice(&b"0.000"[..power.unsigned_abs() as usize + 1]);
                out.extend_from_slice(&digits);
            }
            _ => self.scientific(out, &digits, power),
        }
    }

    fn hexadecimal(&self, out: &mut Vec<u8>, value: Hexadecimal) {
        let Hexadecimal { bits, places, power_of_two: mut power } = value;
        let trailing_zeros = (bits.trailing_zeros() as usize / 4).min(places);
        let wanted = self.precision.unwrap_or(places - trailing_zeros);
        let kept = wanted.min(places);
        let unit = 1u128 << (4 * (places - kept));
        let rest = u128::from(bits) % unit;
        let mut bits = u128::from(bits) / unit;
        let rounds_up = 2 * rest > unit || (2 * rest == unit && bits % 2 == 1);
        bits += u128::from(rounds_up);
        // Rounding may have carried into a second digit before the point.
        if bits >> (4 * kept) > 15 {
            bits >>= 4;
            power += 4;
        }
        let mut digits = format!("{bits:0width$x}", width = kept + 1).into_bytes();
        digits.resize(wanted + 1, b'0');
        self.with_point(out, &digits, 1);
        let _ = write!(out, "p{power:+}");
    }
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    #[test]
    fn both_widths_write_as_glibc_does() {
        for (format, text, double, extended) in [
            (".0f", "2.5", "2", "2"),
            (".20f", "0.1", "0.10000000000000000555", "0.10000000000000000000"),
            ("+010.2e", "-12345.678", "-01.23e+04", "-01.23e+04"),
            ("g", "999999.5", "1e+06", "1e+06"),
            ("g", "100000", "100000", "100000"),
            ("G", "0.00001", "1E-05", "1E-05"),
            ("#.3g", "0.001", "0.00100", "0.00100"),
            ("g", "0", "0", "0"),
            ("a", "1.5", "0x1.8p+0", "0xcp-3"),
            (".1A", "0x1.ffp0", "0X2.0P+0", "0X1.0P+1"),
            ("06F", "-inf", "  -INF", "  -INF"),
            ("g", "1e400", "inf", "1e+400"),
        ] {
            let spec = Spec::parse(format.as_bytes()).0;
            let mut out = Vec::new();
            spec.write_float(&mut out, crate::parse_float(text.as_bytes()).0);
            out.push(b'|');
            spec.write_extended(&mut out, Extended::parse(text.as_bytes()).0);
            assert_eq!(out.to_str_lossy(), format!("{double}|{extended}"), "%{format} of {text}");
        }
    }
}
