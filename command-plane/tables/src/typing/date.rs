//! Dates and times in their usual spellings.

use jiff::civil;
use serde::{Deserialize, Serialize};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

const NANOS: i128 = 1_000_000_000;
const LONGEST: usize = 60;

/// How `01/02/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// 2 January.
    MonthFirst,
    /// As no date. Those that need no order are still read.
    Neither,
}

/// A day, and perhaps a time on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    /// Since 1970.
    pub(super) days: i32,
    /// Nanoseconds since the day began, less the offset.
    pub(super) time: Option<i64>,
    pub(super) has_offset: bool,
}

/// What is left of a text.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn run_of(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let length = self.0.bytes().take_while(|&byte| belongs(byte)).count();
        let (run, rest) = self.0.split_at(length);
        self.0 = rest;
        run
    }

    fn digits(&mut self) -> &'a str {
        self.run_of(|byte| byte.is_ascii_digit())
    }

    fn letters(&mut self) -> &'a str {
        self.run_of(|byte| byte.is_ascii_alphabetic())
    }

    fn gap(&mut self) -> &'a str {
        self.run_of(|byte| b" ,./-".contains(&byte))
    }

    /// Passes over `word`, in either letter case, if it comes next.
    fn skips(&mut self, word: &str) -> bool {
        match self.0.split_at_checked(word.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(word) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    /// A number without its `st` or `th`, or a word.
    fn part(&mut self) -> &'a str {
        let digits = self.digits();
        if digits.is_empty() {
            return self.letters();
        }
        ["st", "nd", "rd", "th"].iter().any(|ending| self.skips(ending));
        digits
    }

    fn two_digits(&mut self, below: i64) -> Option<i64> {
        let (digits, rest) = self.0.split_at_checked(2)?;
        self.0 = rest;
        digits.parse::<u8>().ok().map(i64::from).filter(|&number| number < below)
    }
}

/// The number of the name, from 1, that `word` is or starts.
fn named(word: &str, names: &[&str]) -> Option<i8> {
    let starts =
        |name: &&str| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    names.iter().position(starts).filter(|_| word.len() >= 3).map(|index| index as i8 + 1)
}

/// Two digits are a year from 1969 to 2068, as in POSIX.
fn year(digits: &str) -> Option<i16> {
    match (digits.len(), digits.parse().ok()?) {
        (4, year) => Some(year),
        (2, year @ 69..) => Some(1900 + year),
        (2, year) => Some(2000 + year),
        _ => None,
    }
}

fn small(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

fn day(text: &mut Scanner<'_>, order: DateOrder) -> Option<civil::Date> {
    let mut first = text.part();
    if named(first, &WEEKDAYS).is_some() {
        text.gap();
        first = text.part();
    }
    let gap = text.gap();
    let second = text.part();
    let next_gap = text.gap();
    let third = text.digits();
    let (year, month, day) = if let Some(month) = named(first, &MONTHS) {
        (year(third)?, month, second)
    } else if let Some(month) = named(second, &MONTHS) {
        if first.len() == 4 { (year(first)?, month, third) } else { (year(third)?, month, first) }
    } else if gap != next_gap || !["-", "/", "."].contains(&gap) {
        return None;
    } else if first.len() == 4 {
        (year(first)?, small(second)?, third)
    } else if third.len() == 2 && gap != "/" {
        // As likely a version, a sort code, or a date with its year first.
        let is_german = gap == "." && first.len() == 2 && second.len() == 2;
        (year(third).filter(|_| is_german)?, small(second)?, first)
    } else if order == DateOrder::DayFirst || gap == "." && order == DateOrder::Neither {
        (year(third)?, small(second)?, first)
    } else if order == DateOrder::MonthFirst && gap != "." {
        (year(third)?, small(first)?, second)
    } else {
        return None;
    };
    civil::Date::new(year, month, small(day)?).ok()
}

/// Nanoseconds since midnight.
fn clock(text: &mut Scanner<'_>) -> Option<i64> {
    let mut hour = i64::from(small(text.digits())?);
    let minute = text.skips(":").then(|| text.two_digits(60))??;
    let second = if text.skips(":") { text.two_digits(60)? } else { 0 };
    let mut nanos = 0;
    if text.skips(".") || text.skips(",") {
        let digits = text.digits();
        nanos = digits.parse::<i64>().ok()? * 10i64.pow(9u32.checked_sub(digits.len() as u32)?);
    }
    text.skips(" ");
    let is_morning = text.skips("am");
    if is_morning || text.skips("pm") {
        hour = (1..=12).contains(&hour).then_some(hour % 12)? + if is_morning { 0 } else { 12 };
        text.skips(" ");
    }
    (hour < 24).then(|| ((hour * 60 + minute) * 60 + second) * NANOS as i64 + nanos)
}

/// In seconds east of Greenwich.
fn offset(text: &mut Scanner<'_>) -> Option<i64> {
    let is_named = ["z", "utc", "gmt"].iter().any(|name| text.skips(name));
    let sign = match () {
        () if text.skips("+") => 1,
        () if text.skips("-") => -1,
        () => return is_named.then_some(0),
    };
    let hours = text.two_digits(24)?;
    text.skips(":");
    let minutes = if text.0.is_empty() { 0 } else { text.two_digits(60)? };
    Some(sign * (hours * 60 + minutes) * 60)
}

impl Date {
    /// `None` for what is no date in this order.
    pub fn read(text: &str, order: DateOrder) -> Option<Self> {
        if !(6..=LONGEST).contains(&text.len()) {
            return None;
        }
        let mut text = Scanner(text);
        let since = day(&mut text, order)?.duration_since(civil::date(1970, 1, 1));
        let mut date = Self { days: (since.as_hours() / 24) as i32, time: None, has_offset: false };
        if text.0.is_empty() {
            return Some(date);
        }
        if !["t", ", ", " "].iter().any(|gap| text.skips(gap)) {
            return None;
        }
        let mut time = clock(&mut text)?;
        if !text.0.is_empty() {
            time -= offset(&mut text)? * NANOS as i64;
            date.has_offset = true;
        }
        date.time = Some(time);
        text.0.is_empty().then_some(date)
    }

    /// Nanoseconds since 1970.
    pub(super) fn nanos(&self) -> i128 {
        i128::from(self.days) * 86_400 * NANOS + i128::from(self.time.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(text: &str, order: DateOrder) -> Option<i128> {
        Date::read(text, order).map(|date| date.nanos() / NANOS)
    }

    #[test]
    fn every_spelling_gives_the_same_instant() {
        let third_of_february = 19_756 * 86_400;
        for text in [
            "2024-02-03",
            "2024/2/3",
            "03.02.2024",
            "03.02.24",
            "3 Feb 2024",
            "03-FEB-24",
            "February 3rd, 2024",
            "Sat, 3 Feb 2024",
            "2024-02-03T00:00:00Z",
            "2024-02-03 12:00 AM",
            "2024-02-03T05:30:00.000+05:30",
            "2024-02-02 19:00:00 -0500",
        ] {
            assert_eq!(seconds(text, DateOrder::Neither), Some(third_of_february), "{text}");
        }
        assert_eq!(seconds("3/2/2024", DateOrder::DayFirst), Some(third_of_february));
        assert_eq!(seconds("02/03/24", DateOrder::MonthFirst), Some(third_of_february));
    }

    #[test]
    fn what_only_resembles_a_date_is_none() {
        for text in [
            "1.2.10",
            "12-03-04",
            "2024-02-30",
            "2024-02",
            "10.0.0.1",
            "2024-02-03 25:00",
            "May 2024",
        ] {
            assert_eq!(seconds(text, DateOrder::DayFirst), None, "{text}");
        }
    }
}
