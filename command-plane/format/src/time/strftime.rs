//! GNU's `strftime` in the C locale. Jiff has one too, but it fails on what GNU passes through.

use bstr::ByteSlice;
use jiff::ZonedDateTime;

use crate::parse_integer;

const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/// The names of the months.
pub const MONTHS: [&str; 12] = [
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

/// What fills a field up to its width.
#[derive(Clone, Copy, PartialEq)]
enum Padding {
    /// `-`
    Nothing,
    /// `_`
    Spaces,
    /// `0`
    Zeros,
    /// `+`: zeros, and a plus sign before a year that is wider than usual.
    ZerosAndSign,
}

/// What stands between a `%` and its letter.
#[derive(Default)]
struct Flags {
    padding: Option<Padding>,
    upper: bool,
    swap_case: bool,
    width: Option<usize>,
    colons: usize,
}

impl Flags {
    fn take(text: &mut &[u8]) -> Self {
        let mut flags = Self::default();
        while let Some((flag, rest)) = text.split_first() {
            match flag {
                b'-' => flags.padding = Some(Padding::Nothing),
                b'_' => flags.padding = Some(Padding::Spaces),
                b'0' => flags.padding = Some(Padding::Zeros),
                b'+' => flags.padding = Some(Padding::ZerosAndSign),
                b'^' => flags.upper = true,
                b'#' => flags.swap_case = true,
                _ => break,
            }
            *text = rest;
        }
        if text.first().is_some_and(u8::is_ascii_digit) {
            let width = parse_integer(text, 10);
            flags.width = Some(width.magnitude.unwrap_or(u64::MAX).min(i32::MAX as u64) as usize);
            *text = &text[width.length..];
        }
        // These ask for the locale's own era or digits, of which the C locale has none.
        if let [b'E' | b'O', rest @ ..] = text {
            *text = rest;
        }
        flags.colons = text.iter().take_while(|&&byte| byte == b':').count();
        *text = &text[flags.colons..];
        flags
    }

    /// Writes `digits` with their sign, in the `usual` layout unless the flags say otherwise.
    fn write_digits(&self, out: &mut Vec<u8>, sign: &str, digits: &str, usual: Layout) {
        let fill = self.width.unwrap_or(usual.width).saturating_sub(sign.len() + digits.len());
        let padding = self.padding.unwrap_or(usual.padding);
        if padding == Padding::Spaces {
            out.resize(out.len() + fill, b' ');
        }
        out.extend_from_slice(sign.as_bytes());
        if matches!(padding, Padding::Zeros | Padding::ZerosAndSign) {
            out.resize(out.len() + fill, b'0');
        }
        out.extend_from_slice(digits.as_bytes());
    }

    fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let fill = self.width.unwrap_or(0).saturating_sub(text.len());
        match self.padding.unwrap_or(Padding::Spaces) {
            Padding::Nothing => {}
            Padding::Spaces => out.resize(out.len() + fill, b' '),
            Padding::Zeros | Padding::ZerosAndSign => out.resize(out.len() + fill, b'0'),
        }
        out.extend_from_slice(text);
    }
}

/// How a numeric field is written when it has no flags.
#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    padding: Padding,
}

fn zeros(width: usize) -> Layout {
    Layout { width, padding: Padding::Zeros }
}

fn spaces(width: usize) -> Layout {
    Layout { width, padding: Padding::Spaces }
}

/// The value and the usual layout of a numeric field.
fn number(letter: u8, time: &ZonedDateTime) -> Option<(i64, Layout)> {
    let year = i64::from(time.year());
    let hour = i64::from(time.hour());
    let hour_of_twelve = (hour + 11) % 12 + 1;
    let day_of_year = i64::from(time.day_of_year());
    let weekday = time.weekday();
    let week = |days_into_week: i8| (day_of_year + 6 - i64::from(days_into_week)) / 7;
    Some(match letter {
        b'C' => (year / 100, zeros(2)),
        b'd' => (time.day().into(), zeros(2)),
        b'e' => (time.day().into(), spaces(2)),
        b'g' => (i64::from(time.date().iso_week_date().year()).abs() % 100, zeros(2)),
        b'G' => (time.date().iso_week_date().year().into(), zeros(4)),
        b'H' => (hour, zeros(2)),
        b'I' => (hour_of_twelve, zeros(2)),
        b'j' => (day_of_year, zeros(3)),
        b'k' => (hour, spaces(2)),
        b'l' => (hour_of_twelve, spaces(2)),
        b'm' => (time.month().into(), zeros(2)),
        b'M' => (time.minute().into(), zeros(2)),
        b'q' => ((i64::from(time.month()) + 2) / 3, zeros(1)),
        b's' => (time.timestamp().as_nanosecond().div_euclid(1_000_000_000) as i64, zeros(1)),
        b'S' => (time.second().into(), zeros(2)),
        b'u' => (weekday.to_monday_one_offset().into(), zeros(1)),
        b'U' => (week(weekday.to_sunday_zero_offset()), zeros(2)),
        b'V' => (time.date().iso_week_date().week().into(), zeros(2)),
        b'w' => (weekday.to_sunday_zero_offset().into(), zeros(1)),
        b'W' => (week(weekday.to_monday_zero_offset()), zeros(2)),
        b'y' => (year.abs() % 100, zeros(2)),
        b'Y' => (year, zeros(4)),
        _ => return None,
    })
}

/// The text of a field that is a name, or is made of other fields.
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

/// Writes `%z`. Each colon asks for one more part, and three for as few parts as are needed.
fn write_offset(out: &mut Vec<u8>, flags: &Flags, offset_seconds: i32) {
    let sign = if offset_seconds < 0 { "-" } else { "+" };
    let total = offset_seconds.abs();
    let hours = total / 3600;
    let minutes = total / 60 % 60;
    let seconds = total % 60;
    let (digits, width) = match (flags.colons, minutes, seconds) {
        (0, ..) => ((hours * 100 + minutes).to_string(), "+hhmm".len()),
        (3, 0, 0) => (hours.to_string(), "+hh".len()),
        (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), "+hh:mm".len()),
        _ => (format!("{hours}:{minutes:02}:{seconds:02}"), "+hh:mm:ss".len()),
    };
    flags.write_digits(out, sign, &digits, zeros(width));
}

fn write_number(out: &mut Vec<u8>, flags: &Flags, letter: u8, value: i64, usual: Layout) {
    let is_wide_year = b"CGY".contains(&letter) && flags.width > Some(usual.width);
    let sign = if value < 0 {
        "-"
    } else if is_wide_year && flags.padding == Some(Padding::ZerosAndSign) {
        "+"
    } else {
        ""
    };
    flags.write_digits(out, sign, itoa::Buffer::new().format(value.unsigned_abs()), usual);
}

/// Writes one field, and says whether there is such a field.
fn write_field(out: &mut Vec<u8>, flags: &Flags, letter: u8, time: &ZonedDateTime) -> bool {
    if letter == b'z' && flags.colons <= 3 {
        write_offset(out, flags, time.offset().seconds());
    } else if flags.colons > 0 {
        return false;
    } else if letter == b'N' {
        let mut digits = format!("{:09}", time.subsec_nanosecond()).into_bytes();
        digits.resize(flags.width.unwrap_or(9), b'0');
        out.extend_from_slice(&digits);
    } else if let Some((value, usual)) = number(letter, time) {
        write_number(out, flags, letter, value, usual);
    } else if let Some(mut text) = words(letter, time) {
        if letter == b'P' || (flags.swap_case && b"pZ".contains(&letter)) {
            text.make_ascii_lowercase();
        } else if flags.upper || (flags.swap_case && b"aAbBh".contains(&letter)) {
            text.make_ascii_uppercase();
        }
        flags.write_text(out, &text);
    } else {
        return false;
    }
    true
}

/// Writes `time` as `format` says. An unknown conversion is written as it stands.
pub fn strftime(out: &mut Vec<u8>, mut format: &[u8], time: &ZonedDateTime) {
    while let Some(percent) = format.find_byte(b'%') {
        out.extend_from_slice(&format[..percent]);
        let mut rest = &format[percent + 1..];
        let flags = Flags::take(&mut rest);
        let is_known = match rest.split_off_first() {
            Some(&letter) => write_field(out, &flags, letter, time),
            None => false,
        };
        if !is_known {
            flags.write_text(out, &format[percent..format.len() - rest.len()]);
        }
        format = rest;
    }
    out.extend_from_slice(format);
}

/// The most bytes that [`strftime`] writes for `format`, whose widths may be huge.
pub fn strftime_room(format: &[u8]) -> usize {
    const LONGEST_FIELD: usize = 32;
    let mut room = format.len();
    for mut field in format.split_str("%").skip(1) {
        let width = Flags::take(&mut field).width.unwrap_or(0);
        room = room.saturating_add(width + LONGEST_FIELD);
    }
    room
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
