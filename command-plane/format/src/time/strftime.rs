//! GNU's `strftime` in the C locale. Jiff has one too, but it fails on what GNU passes through.

use bstr::ByteSlice;
use jiff::ZonedDateTime;

use crate::parse_integer;

const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// What stands between a `%` and its letter.
#[derive(Default)]
struct Flags {
    /// `-`, `_`, `0` or `+`.
    pad: Option<u8>,
    upper: bool,
    swap_case: bool,
    width: Option<usize>,
    colons: usize,
}

impl Flags {
    fn take(text: &mut &[u8]) -> Self {
        let mut flags = Self::default();
        while let [flag @ (b'-' | b'_' | b'0' | b'+' | b'^' | b'#'), rest @ ..] = text {
            match flag {
                b'^' => flags.upper = true,
                b'#' => flags.swap_case = true,
                _ => flags.pad = Some(*flag),
            }
            *text = rest;
        }
        if text.first().is_some_and(u8::is_ascii_digit) {
            let width = parse_integer(text, 10);
            flags.width = Some(width.magnitude.unwrap_or(u64::MAX).min(i32::MAX as u64) as usize);
            *text = &text[width.length..];
        }
        if let [b'E' | b'O', rest @ ..] = text {
            *text = rest;
        }
        flags.colons = text.iter().take_while(|&&byte| byte == b':').count();
        *text = &text[flags.colons..];
        flags
    }

    /// `digits` with their sign, padded to `width` with `pad` unless the flags say otherwise.
    fn digits(&self, out: &mut Vec<u8>, sign: &str, digits: &str, width: usize, pad: u8) {
        let fill = self.width.unwrap_or(width).saturating_sub(sign.len() + digits.len());
        let (spaces, zeros) = match self.pad.unwrap_or(pad) {
            b'-' => (0, 0),
            b'_' => (fill, 0),
            _ => (0, fill),
        };
        out.resize(out.len() + spaces, b' ');
        out.extend_from_slice(sign.as_bytes());
        out.resize(out.len() + zeros, b'0');
        out.extend_from_slice(digits.as_bytes());
    }

    fn text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let fill =
            self.width.filter(|_| self.pad != Some(b'-')).unwrap_or(0).saturating_sub(text.len());
        out.resize(
            out.len() + fill,
            if matches!(self.pad, Some(b'0' | b'+')) { b'0' } else { b' ' },
        );
        out.extend_from_slice(text);
    }
}

/// A numeric field: its value, its usual width and its usual padding.
fn number(letter: u8, time: &ZonedDateTime) -> Option<(i64, usize, u8)> {
    let year = i64::from(time.year());
    let hour = i64::from(time.hour());
    let day = i64::from(time.day_of_year());
    let weekday = time.weekday();
    let week = |first: i8| (day + 6 - i64::from(first)) / 7;
    Some(match letter {
        b'C' => (year / 100, 2, b'0'),
        b'd' => (time.day().into(), 2, b'0'),
        b'e' => (time.day().into(), 2, b'_'),
        b'g' => (i64::from(time.date().iso_week_date().year()).abs() % 100, 2, b'0'),
        b'G' => (time.date().iso_week_date().year().into(), 4, b'0'),
        b'H' => (hour, 2, b'0'),
        b'I' => ((hour + 11) % 12 + 1, 2, b'0'),
        b'j' => (day, 3, b'0'),
        b'k' => (hour, 2, b'_'),
        b'l' => ((hour + 11) % 12 + 1, 2, b'_'),
        b'm' => (time.month().into(), 2, b'0'),
        b'M' => (time.minute().into(), 2, b'0'),
        b'q' => ((i64::from(time.month()) + 2) / 3, 1, b'0'),
        b's' => (time.timestamp().as_nanosecond().div_euclid(1_000_000_000) as i64, 1, b'0'),
        b'S' => (time.second().into(), 2, b'0'),
        b'u' => (weekday.to_monday_one_offset().into(), 1, b'0'),
        b'U' => (week(weekday.to_sunday_zero_offset()), 2, b'0'),
        b'V' => (time.date().iso_week_date().week().into(), 2, b'0'),
        b'w' => (weekday.to_sunday_zero_offset().into(), 1, b'0'),
        b'W' => (week(weekday.to_monday_zero_offset()), 2, b'0'),
        b'y' => (year.abs() % 100, 2, b'0'),
        b'Y' => (year, 4, b'0'),
        _ => return None,
    })
}

fn words(letter: u8, time: &ZonedDateTime) -> Option<Vec<u8>> {
    let day = DAYS[time.weekday().to_sunday_zero_offset() as usize];
    let month = MONTHS[time.month() as usize - 1];
    let format = match letter {
        b'a' => &day[..3],
        b'A' => day,
        b'b' | b'h' => &month[..3],
        b'B' => month,
        b'c' => "%a %b %e %H:%M:%S %Y",
        b'D' | b'x' => "%m/%d/%y",
        b'F' => "%Y-%m-%d",
        b'n' => "\n",
        b'p' | b'P' if time.hour() < 12 => "AM",
        b'p' | b'P' => "PM",
        b'r' => "%I:%M:%S %p",
        b'R' => "%H:%M",
        b't' => "\t",
        b'T' | b'X' => "%H:%M:%S",
        b'Z' => {
            return Some(time.time_zone().to_offset_info(time.timestamp()).abbreviation().into());
        }
        b'%' => return Some(b"%".into()),
        _ => return None,
    };
    let mut text = Vec::new();
    strftime(&mut text, format.as_bytes(), time);
    Some(text)
}

fn offset(out: &mut Vec<u8>, flags: &Flags, seconds: i32) {
    let sign = if seconds < 0 { "-" } else { "+" };
    let all = seconds.abs();
    let hours = all / 3600;
    let minutes = all / 60 % 60;
    let seconds = all % 60;
    let (digits, width) = match (flags.colons, minutes, seconds) {
        (0, ..) => ((hours * 100 + minutes).to_string(), 5),
        (3, 0, 0) => (hours.to_string(), 3),
        (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), 6),
        _ => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
    };
    flags.digits(out, sign, &digits, width, b'0');
}

/// Writes one field, or gives `None` if there is no such field.
fn field(out: &mut Vec<u8>, flags: &Flags, letter: u8, time: &ZonedDateTime) -> Option<()> {
    if letter == b'z' && flags.colons <= 3 {
        offset(out, flags, time.offset().seconds());
    } else if flags.colons > 0 {
        return None;
    } else if letter == b'N' {
        let mut digits = format!("{:09}", time.subsec_nanosecond()).into_bytes();
        digits.resize(flags.width.unwrap_or(9), b'0');
        out.extend_from_slice(&digits);
    } else if let Some((value, width, pad)) = number(letter, time) {
        let long_year =
            flags.pad == Some(b'+') && b"CGY".contains(&letter) && flags.width > Some(width);
        let sign = if value < 0 {
            "-"
        } else if long_year {
            "+"
        } else {
            ""
        };
        flags.digits(out, sign, itoa::Buffer::new().format(value.unsigned_abs()), width, pad);
    } else {
        let mut text = words(letter, time)?;
        if letter == b'P' || (flags.swap_case && b"pZ".contains(&letter)) {
            text.make_ascii_lowercase();
        } else if flags.upper || (flags.swap_case && b"aAbBh".contains(&letter)) {
            text.make_ascii_uppercase();
        }
        flags.text(out, &text);
    }
    Some(())
}

/// Writes `time` as `format` says. An unknown conversion is written as it stands.
pub fn strftime(out: &mut Vec<u8>, mut format: &[u8], time: &ZonedDateTime) {
    while let Some(percent) = format.find_byte(b'%') {
        out.extend_from_slice(&format[..percent]);
        let mut rest = &format[percent + 1..];
        let flags = Flags::take(&mut rest);
        let known = rest.split_off_first().and_then(|&letter| field(out, &flags, letter, time));
        if known.is_none() {
            flags.text(out, &format[percent..format.len() - rest.len()]);
        }
        format = rest;
    }
    out.extend_from_slice(format);
}

/// The most bytes that [`strftime`] writes for `format`, whose widths may be huge.
pub fn strftime_room(format: &[u8]) -> usize {
    let fields = format.split_str("%").skip(1);
    fields
        .map(|mut field| Flags::take(&mut field).width.unwrap_or(0) + 32)
        .fold(format.len(), usize::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_change_padding_and_case() {
        let time = jiff::Timestamp::new(1_709_600_645, 120_000_000).unwrap();
        let time = time.to_zoned_datetime(crate::time_zone(Some(b"IST-5:30")));
        let mut out = Vec::new();
        strftime(&mut out, b"%c|%-d %_m %^b %10A|%3N %:z %-z %#Z|%U %V %j|%Q %", &time);
        let expected =
            "Tue Mar  5 06:34:05 2024|5  3 MAR    Tuesday|120 +05:30 +530 ist|09 10 065|%Q %";
        assert_eq!(out.as_bstr(), expected);
    }
}
