//! Reads one number with its suffix, and writes it in another scale.

use bstr::ByteSlice;
use mirage_format::{Extended, Spec, quote_value};

use crate::text::values::{skip_blanks, split_digits};

/// The suffixes, from the smallest.
pub(super) const LETTERS: &[u8] = b"KMGTPEZY";
/// The digits of the largest number that has a suffix, which is 999Y.
const MOST_SCALED_DIGITS: usize = 27;
/// The digits that a `long double` holds exactly.
const MOST_EXACT_DIGITS: usize = 19;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    None,
    Auto,
    Si,
    Iec,
    IecWithI,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Round {
    Up,
    Down,
    FromZero,
    TowardsZero,
    Nearest,
}

fn power(base: u64, exponent: usize) -> Extended {
    let mut product = Extended::from(1);
    // Any greater power is infinite too.
    for _ in 0..exponent.min(5000) {
        product = product * base.into();
    }
    product
}

impl Round {
    fn to_decimals(self, value: Extended, decimals: usize) -> Extended {
        let unit = power(10, decimals);
        let negative = value.is_sign_negative();
        let exact = value.abs() * unit;
        let mut whole = exact.trunc();
        let fraction = exact - whole;
        let away_from_zero = match self {
            Self::Up => !negative,
            Self::Down => negative,
            Self::FromZero => true,
            Self::TowardsZero => false,
            Self::Nearest => fraction + fraction >= 1.into(),
        };
        if away_from_zero && whole != exact {
            whole = whole + 1.into();
        }
        let rounded = whole / unit;
        if negative && rounded != Extended::ZERO { -rounded } else { rounded }
    }
}

struct Number {
    value: Extended,
    /// How many digits follow its point.
    decimals: usize,
    /// Its suffix: 0 for none, 1 for `K`, and so on.
    exponent: usize,
}

impl Number {
    /// Takes larger suffixes until the value is less than `base`.
    fn reduce(&mut self, base: Extended) {
        while self.value.abs() >= base {
            self.value = self.value / base;
            self.exponent += 1;
        }
    }

    fn has_one_whole_digit(&self) -> bool {
        self.value.abs() < 10.into()
    }
}

/// How a number is converted. An error is the message about a bad number.
pub(super) struct Conversion {
    pub(super) from: Scale,
    pub(super) to: Scale,
    pub(super) from_unit: Extended,
    pub(super) to_unit: Extended,
    pub(super) round: Round,
    /// The conversion of `--format`.
    pub(super) spec: Spec,
}

impl Conversion {
    fn read(&self, text: &[u8]) -> Result<Number, String> {
        let (whole, rest) = split_digits(text.strip_prefix(b"-").unwrap_or(text));
        let has_point = rest.starts_with(b".");
        let (fraction, rest) = if has_point { split_digits(&rest[1..]) } else { (&[][..], rest) };
        let last_digits = if has_point { fraction } else { whole };
        if last_digits.is_empty() {
            return Err(format!("invalid number: {}", quote_value(text)));
        }
        if whole.trim_start_with(|digit| digit == '0').len() > MOST_SCALED_DIGITS {
            return Err(format!("value too large to be converted: {}", quote_value(text)));
        }
        let (value, _) = Extended::parse(&text[..text.len() - rest.len()]);
        Ok(match self.read_suffix(text, skip_blanks(rest))? {
            Some(factor) => Number { value: value * factor, decimals: 0, exponent: 0 },
            None => Number { value, decimals: fraction.len(), exponent: 0 },
        })
    }

    /// The factor that `suffix` stands for, unless it is empty. `text` is the whole number.
    fn read_suffix(&self, text: &[u8], suffix: &[u8]) -> Result<Option<Extended>, String> {
        let shown = quote_value(text);
        let missing_i = || format!("missing 'i' suffix in input: {shown} (e.g Ki/Mi/Gi)");
        let Some((&letter, rest)) = suffix.split_first() else {
            return if self.from == Scale::IecWithI { Err(missing_i()) } else { Ok(None) };
        };
        let Some(index) = LETTERS.find_byte(letter) else {
            return Err(format!("invalid suffix in input: {shown}"));
        };
        let (base, rest) = match (self.from, rest) {
            (Scale::None, _) => {
                return Err(format!("rejecting suffix in input: {shown} (consider using --from)"));
            }
            (Scale::Auto | Scale::IecWithI, [b'i', rest @ ..]) | (Scale::Iec, rest) => (1024, rest),
            (Scale::IecWithI, _) => return Err(missing_i()),
            (Scale::Auto | Scale::Si, _) => (1000, rest),
        };
        if !rest.is_empty() {
            return Err(format!("invalid suffix in input {shown}: {}", quote_value(rest)));
        }
        Ok(Some(power(base, index + 1)))
    }

    fn check_size(&self, number: &Number) -> Result<(), String> {
        let (most_digits, advice) = match self.to {
            Scale::None => {
                (MOST_EXACT_DIGITS.saturating_sub(number.decimals), "consider using --to")
            }
            _ => (MOST_SCALED_DIGITS, "cannot handle values > 999Y"),
        };
        if most_digits == 0 || number.value.abs() >= power(10, most_digits) {
            let mut shown = Vec::new();
            Spec::new(b'g', None).write_extended(&mut shown, number.value);
            return Err(format!("value too large to be printed: '{}' ({advice})", shown.as_bstr()));
        }
        Ok(())
    }

    /// Gives `number` its suffix, and rounds it.
    fn scale(&self, number: &mut Number) {
        let base = Extended::from(if self.to == Scale::Si { 1000 } else { 1024 });
        number.reduce(base);
        let kept_decimals = match self.spec.precision {
            Some(precision) => precision.min(3 * number.exponent),
            None => usize::from(number.has_one_whole_digit()),
        };
        number.value = self.round.to_decimals(number.value, kept_decimals);
        // Rounding may have reached the next suffix.
        number.reduce(base);
        let shows_tenths = number.exponent > 0 && number.has_one_whole_digit();
        number.decimals = self.spec.precision.unwrap_or(usize::from(shows_tenths));
    }

    pub(super) fn convert(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let mut number = self.read(text)?;
        number.value = number.value * self.from_unit / self.to_unit;
        number.decimals = self.spec.precision.unwrap_or(number.decimals);
        self.check_size(&number)?;
        if self.to == Scale::None {
            number.value = self.round.to_decimals(number.value, number.decimals);
        } else {
            self.scale(&mut number);
        }
        let mut spec = Spec::new(b'f', Some(number.decimals));
        // Padding with zeros counts only the digits. Padding with spaces also counts the suffix, so
        // the caller adds that.
        if self.spec.zero && !self.spec.left {
            spec.zero = true;
            spec.width = self.spec.width;
        }
        let mut out = Vec::new();
        spec.write_extended(&mut out, number.value);
        if number.exponent > 0 {
            out.extend(LETTERS.get(number.exponent - 1));
            if self.to == Scale::IecWithI {
                out.push(b'i');
            }
        }
        Ok(out)
    }
}
