//! `cal`, in the layout of Debian's.
//!
//! The calendar is the Julian one up to 2 September 1752, and the Gregorian one from the next day, which
//! was the 14th.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{MONTHS, time_zone};
use mirage_runtime::{Args, Command, Context, Cost, Error, Result, flags};

use super::identity::refuse_extra;

flags!(Opt {
    One: "-1" => "print one month (the default)",
    Three: "-3" => "also print the months before and after",
    After: "-A MONTHS" => "also print this many later months",
    Before: "-B MONTHS" => "also print this many earlier months",
    Year: "-y" => "print the whole year",
    Month: "-m MONTH" => "print this month",
    Today: "-d YYYY-MM" => "take this to be the current month",
    DayOfYear: "-j" => "number the days from 1 January",
    Monday: "-M" => "start weeks on Monday",
    Sunday: "-S" => "start weeks on Sunday (the default)",
    Plain: "-h" => "no effect: today is never highlighted",
});

pub(super) static CAL: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    failure: 64,
    differences: &["It also takes `-M`, `-S` and `-h`, as `ncal -b` does."],
    ..Command::new("cal", "Print a calendar.", "[OPTION]... [[MONTH] YEAR]", run)
};

const DAY_NAMES: [&str; 7] = ["Su", "Mo", "Tu", "We", "Th", "Fr", "Sa"];

const LAST_YEAR: i64 = 9999;
const REFORM: Month = Month::new(1752, 9);
const SKIPPED_DAYS: std::ops::RangeInclusive<usize> = 3..=13;

/// 1 January of the year 1 was a Saturday.
const FIRST_WEEKDAY: usize = 6;

/// Every month is printed with this many rows of days.
const WEEKS: usize = 6;

/// A month, counted from January of the year 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Month(i64);

impl Month {
    const fn new(year: i64, number: i64) -> Self {
        Self(year * 12 + number - 1)
    }

    fn year(self) -> i64 {
        self.0.div_euclid(12)
    }

    /// From 1 to 12.
    fn number(self) -> i64 {
        self.0.rem_euclid(12) + 1
    }

    fn name(self) -> &'static str {
        MONTHS[self.number() as usize - 1]
    }

    fn plus(self, months: i64) -> Self {
        Self(self.0 + months)
    }

    /// The numbers of its days.
    fn days(self) -> impl Iterator<Item = usize> {
        let last = match self.number() {
            2 if is_leap_year(self.year()) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        (1..=last).filter(move |day| self != REFORM || !SKIPPED_DAYS.contains(day))
    }

    /// How many days of its year come before it.
    fn days_into_year(self) -> usize {
        (1..self.number()).map(|number| Self::new(self.year(), number).days().count()).sum()
    }

    /// The weekday of its first day. Sunday is 0.
    fn first_weekday(self) -> usize {
        let earlier_years = (self.year() - 1) as usize;
        let mut days = earlier_years * 365 + earlier_years / 4;
        if self.year() > REFORM.year() {
            let dropped_leap_days = |years: usize| years / 100 - years / 400;
            days -= dropped_leap_days(earlier_years) - dropped_leap_days(REFORM.year() as usize);
            days -= SKIPPED_DAYS.count();
        }
        (FIRST_WEEKDAY + days + self.days_into_year()) % 7
    }
}

fn is_leap_year(year: i64) -> bool {
    year % 4 == 0 && (year <= REFORM.year() || year % 100 != 0 || year % 400 == 0)
}

struct Layout {
    numbers_days_of_year: bool,
    /// Sunday is 0.
    first_weekday: usize,
}

impl Layout {
    fn day_width(&self) -> usize {
        if self.numbers_days_of_year { 3 } else { 2 }
    }

    fn month_width(&self) -> usize {
        7 * (self.day_width() + 1) - 1
    }

    fn months_per_row(&self) -> usize {
        if self.numbers_days_of_year { 2 } else { 3 }
    }

    /// The lines of one month, not yet padded.
    fn month_lines(&self, month: Month, title: &str) -> Vec<String> {
        let width = self.day_width();
        let mut cells: Vec<String> = Vec::new();
        for column in 0..7 {
            cells.push(format!("{:>width$}", DAY_NAMES[(column + self.first_weekday) % 7]));
        }
        let blanks = (month.first_weekday() + 7 - self.first_weekday) % 7;
        cells.resize(cells.len() + blanks, " ".repeat(width));
        let days_before = month.days_into_year();
        for (index, day) in month.days().enumerate() {
            let number = if self.numbers_days_of_year { days_before + index + 1 } else { day };
            cells.push(format!("{number:>width$}"));
        }
        cells.resize(7 * (1 + WEEKS), " ".repeat(width));
        let mut lines = vec![centered(title, self.month_width())];
        lines.extend(cells.chunks(7).map(|week| week.join(" ")));
        lines
    }

    fn print(&self, cx: &mut Context<'_>, first: Month, last: Month) -> Result<()> {
        let months: Vec<Month> = (first.0..=last.0).map(Month).collect();
        let per_row = self.months_per_row();
        // The year gets a line of its own if no row has months of two years.
        let has_year_lines =
            months.len() > per_row && (first.number() as usize - 1).is_multiple_of(per_row);
        let width = self.month_width();
        for (index, row) in months.chunks(per_row).enumerate() {
            if index > 0 {
                writeln!(cx.stdout)?;
            }
            if has_year_lines && (index == 0 || row[0].number() == 1) {
                writeln!(cx.stdout, "{}", centered(&row[0].year().to_string(), per_row * width))?;
            }
            let mut blocks = Vec::new();
            for &month in row {
                let mut title = month.name().to_owned();
                if !has_year_lines {
                    title = format!("{title} {}", month.year());
                }
                blocks.push(self.month_lines(month, &title));
            }
            for line in 0..2 + WEEKS {
                for block in &blocks {
                    write!(cx.stdout, "{:<width$}  ", block[line])?;
                }
                writeln!(cx.stdout)?;
            }
        }
        Ok(())
    }
}

/// `text` after the spaces that put it in the middle of `width` columns.
fn centered(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.len()) / 2) + text
}

fn parse_year(text: &[u8]) -> Result<i64> {
    match text.to_str_lossy().parse() {
        Ok(year @ 1..=LAST_YEAR) => Ok(year),
        _ => Err(Error::fatal(format!("year `{}' not in range 1..{LAST_YEAR}", text.as_bstr()))),
    }
}

/// The number of a month, from that number or from the first three letters of its name.
fn parse_month(text: &[u8]) -> Result<i64> {
    if let Ok(number @ 1..=12) = text.to_str_lossy().parse() {
        return Ok(number);
    }
    for (number, name) in (1..).zip(MONTHS) {
        if text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(&name.as_bytes()[..3])) {
            return Ok(number);
        }
    }
    Err(Error::fatal(format!("{} is neither a month number (1..12) nor a name", text.as_bstr())))
}

fn month_count(args: &Args<Opt>, flag: Opt) -> Result<i64> {
    let Some(text) = args.value(flag) else { return Ok(args.has(Opt::Three).into()) };
    match text.to_str_lossy().parse::<u32>() {
        Ok(count) => Ok(count.into()),
        Err(_) => Err(Error::fatal(format!("invalid number of months: {}", text.as_bstr()))),
    }
}

fn current_month(cx: &Context<'_>, args: &Args<Opt>) -> Result<Month> {
    let Some(text) = args.value(Opt::Today) else {
        let zone = time_zone(cx.shell.variable("TZ").as_deref());
        let now = Timestamp::now().to_zoned_datetime(zone);
        return Ok(Month::new(now.year().into(), now.month().into()));
    };
    let mut fields = text.split_str("-");
    let year = parse_year(fields.next().unwrap_or_default())?;
    Ok(Month::new(year, parse_month(fields.next().unwrap_or_default())?))
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let current = current_month(cx, &args)?;
    let (month, year) = match args.operands()[..] {
        [] => (args.value(Opt::Month), None),
        [year] => (args.value(Opt::Month), Some(parse_year(year)?)),
        [month, year, ref extra @ ..] => {
            refuse_extra(extra)?;
            (Some(month), Some(parse_year(year)?))
        }
    };
    let is_whole_year = args.has(Opt::Year) || (year.is_some() && month.is_none());
    if is_whole_year && args.has(Opt::Three) {
        return Err(Error::fatal("-3 cannot be used for a whole year"));
    }
    let year = year.unwrap_or(current.year());
    let number = match month {
        Some(text) => parse_month(text)?,
        None => current.number(),
    };
    let first = Month::new(year, if is_whole_year { 1 } else { number });
    let last = Month::new(year, if is_whole_year { 12 } else { number });
    let first = first.plus(-month_count(&args, Opt::Before)?);
    let last = last.plus(month_count(&args, Opt::After)?);
    if first.year() < 1 || last.year() > LAST_YEAR {
        return Err(Error::fatal(format!("the months must lie in the years 1..{LAST_YEAR}")));
    }
    let starts_on_monday = args.last_of(&[Opt::Monday, Opt::Sunday]) == Some(Opt::Monday);
    let layout = Layout {
        numbers_days_of_year: args.has(Opt::DayOfYear),
        first_weekday: starts_on_monday.into(),
    };
    layout.print(cx, first, last)?;
    Ok(0)
}
