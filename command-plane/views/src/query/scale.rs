//! How the values of a column are ordered. They are compared as they are spelled, so that a condition
//! means what it seems to beside the output: nothing is rounded, and `1.1` equals a float32's 1.1.

use std::cmp::Ordering;

use arrow_schema::{DataType, Field};
use jiff::{
    SignedDuration,
    civil::{Time, date},
    fmt::temporal::Pieces,
    tz::{Offset, TimeZone},
};

use mirage_tables::{Meaning, zone};

pub(crate) enum Scale {
    Text,
    Number,
    /// A date or a timestamp. One that gives no offset is in this zone.
    Instant(TimeZone),
    Clock,
    Duration,
}

/// A value, in a form that compares.
#[derive(PartialEq, PartialOrd)]
pub(super) enum Key<'a> {
    Text(&'a [u8]),
    Number(Number<'a>),
    Time(SignedDuration),
}

impl Scale {
    pub(crate) fn of(field: &Field) -> Self {
        match field.data_type() {
            _ if Meaning::of(field) == Some(Meaning::Int96) => Self::Instant(TimeZone::UTC),
            DataType::Timestamp(_, Some(name)) => Self::Instant(zone(name)),
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => {
                Self::Instant(TimeZone::UTC)
            }
            DataType::Time32(_) | DataType::Time64(_) => Self::Clock,
            DataType::Duration(_) => Self::Duration,
            kind if kind.is_numeric() => Self::Number,
            _ => Self::Text,
        }
    }

    /// What its values look like, for a message.
    pub(super) fn example(&self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "a number",
            Self::Instant(_) => "a date or a time such as 2024-05-31 or 2024-05-31T12:00:00Z",
            Self::Clock => "a time such as 12:00:00",
            Self::Duration => "a duration such as PT90S",
        }
    }

    /// The key by which `text` is compared, or `None` if it is no value of this scale. NaN has no key.
    pub(super) fn key<'a>(&self, text: &'a [u8]) -> Option<Key<'a>> {
        match self {
            Self::Text => Some(Key::Text(text)),
            Self::Number => Number::parse(text.trim_ascii()).map(Key::Number),
            Self::Clock => {
                let time: Time = trimmed(text)?.parse().ok()?;
                Some(Key::Time(time.duration_since(Time::MIN)))
            }
            Self::Duration => trimmed(text)?.parse().ok().map(Key::Time),
            Self::Instant(zone) => since_epoch(trimmed(text)?, zone).map(Key::Time),
        }
    }

    pub(crate) fn compare(&self, a: &[u8], b: &[u8]) -> Option<Ordering> {
        self.key(a)?.partial_cmp(&self.key(b)?)
    }
}

fn trimmed(text: &[u8]) -> Option<&str> {
    str::from_utf8(text).ok().map(str::trim)
}

/// The time from 1970 to an ISO date or timestamp. One that gives no offset is in `zone`.
fn since_epoch(text: &str, zone: &TimeZone) -> Option<SignedDuration> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::MIN));
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => offset,
        None => match zone.to_timestamp(local) {
            Ok(instant) => zone.to_offset(instant),
            Err(_) => Offset::UTC,
        },
    };
    let epoch = date(1970, 1, 1).at(0, 0, 0, 0);
    Some(local.duration_since(epoch) - SignedDuration::from_secs(offset.seconds().into()))
}

/// A decimal number of any length: `0.digits` times ten to the power of `exponent`.
pub(super) struct Number<'a> {
    sign: i8,
    exponent: i64,
    /// The digits from the first to the last that is not 0. The decimal point may be among them.
    digits: &'a [u8],
}

impl<'a> Number<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let sign = if text.starts_with(b"-") { -1 } else { 1 };
        let text = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        if text == b"Infinity" {
            return Some(Self { sign, exponent: i64::MAX, digits: b"1" });
        }
        let (digits, power) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let point = digits.iter().position(|&byte| byte == b'.');
        let figures = digits.iter().filter(|byte| byte.is_ascii_digit()).count();
        if figures == 0 || figures + usize::from(point.is_some()) != digits.len() {
            return None;
        }
        let Some(first) = digits.iter().position(|byte| matches!(byte, b'1'..=b'9')) else {
            return Some(Self { sign: 0, exponent: 0, digits: b"" });
        };
        let point = point.unwrap_or(digits.len());
        let exponent = point as i64 - first as i64 + i64::from(first > point) + i64::from(power);
        let last = digits.iter().rposition(|byte| matches!(byte, b'1'..=b'9'))?;
        Some(Self { sign, exponent, digits: &digits[first..=last] })
    }

    fn figures(&self) -> impl Iterator<Item = &u8> {
        self.digits.iter().filter(|&&byte| byte != b'.')
    }
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let by_magnitude =
            self.exponent.cmp(&other.exponent).then_with(|| self.figures().cmp(other.figures()));
        let within_sign = if self.sign < 0 { by_magnitude.reverse() } else { by_magnitude };
        Some(self.sign.cmp(&other.sign).then(within_sign))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_compare_exactly() {
        let compare = |a: &str, b: &str| Scale::Number.compare(a.as_bytes(), b.as_bytes());
        let rising =
            "-Infinity -10 -9.5 0 1e-7 .05 0.5 9 10 9007199254740992 9007199254740993 1e16";
        for pair in rising.split(' ').collect::<Vec<_>>().windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Some(Ordering::Less), "{pair:?}");
        }
        for (a, b) in [("007", "7.00"), ("-0.0", "0"), ("0.012", "12e-3"), ("+100", "1E2")] {
            assert_eq!(compare(a, b), Some(Ordering::Equal), "{a} {b}");
        }
        for other in ["NaN", "", ".", "1.2.3", "1,5", "1e", "--1"] {
            assert_eq!(compare(other, "1"), None, "{other}");
        }
    }

    #[test]
    fn a_time_without_an_offset_is_in_the_zone_of_its_column() {
        let scale = Scale::Instant(zone("+02:00"));
        assert_eq!(scale.compare(b"2024-01-01", b"2023-12-31T22:00:00Z"), Some(Ordering::Equal));
    }
}
