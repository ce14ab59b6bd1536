//! Dates. A broken-down time is an array of the year, the month from 0, the day, the hour, the
//! minute, the second, the day of the week and the day of the year from 0.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mirage_format::{strftime, strftime_room, time_zone};

use super::strings::{both, text};
use super::table::Natives;
use crate::eval::Machine;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, reserve};

pub(super) const NATIVES: Natives = &[
    ("now/0", |_, _, _| Ok((Timestamp::now().as_microsecond() as f64 / 1e6).into())),
    ("gmtime/0", |_, input, _| break_down(&input, &TimeZone::UTC, "gmtime")),
    ("localtime/0", |machine, input, _| break_down(&input, &local(machine), "localtime")),
    ("mktime/0", |_, input, _| {
        let parts = input.items().ok_or_else(|| Unwind::message("mktime requires array inputs"))?;
        let time = assemble(parts).and_then(|time| TimeZone::UTC.to_timestamp(time).ok());
        let time = time.ok_or_else(|| Unwind::message("mktime requires parsed datetime inputs"))?;
        Ok((time.as_second() as f64).into())
    }),
    ("strftime/1", |_, input, args| write(&input, &args[0], time_zone(Some(b"GMT0")), "strftime")),
    ("strflocaltime/1", |machine, input, args| {
        write(&input, &args[0], local(machine), "strflocaltime")
    }),
    ("strptime/1", |_, input, args| {
        let (text, format) = both(&input, args, "strptime/1 requires string inputs and arguments")?;
        let refusal =
            || Unwind::message(format!("date \"{text}\" does not match format \"{format}\""));
        read(text, format).ok_or_else(refusal)
    }),
];

fn local(machine: &Machine<'_>) -> TimeZone {
    time_zone(machine.host.environment().member("TZ").and_then(Value::text).map(str::as_bytes))
}

fn parts(time: DateTime, fraction: f64) -> Vec<Value> {
    let parts: [f64; 8] = [
        time.year().into(),
        (time.month() - 1).into(),
        time.day().into(),
        time.hour().into(),
        time.minute().into(),
        f64::from(time.second()) + fraction,
        time.weekday().to_sunday_zero_offset().into(),
        (time.day_of_year() - 1).into(),
    ];
    parts.map(Value::from).into()
}

fn timestamp(seconds: f64) -> Outcome<Timestamp> {
    Timestamp::from_second(seconds as i64)
        .map_err(|_| Unwind::message("error converting number of seconds since epoch to datetime"))
}

fn break_down(input: &Value, zone: &TimeZone, name: &str) -> Outcome {
    let seconds = input
        .number()
        .ok_or_else(|| Unwind::message(format!("{name}() requires numeric inputs")))?;
    Ok(parts(zone.to_datetime(timestamp(seconds)?), seconds - seconds.floor()).into())
}

/// Parts that are missing count as 0, and any may lie outside its usual range.
fn assemble(parts: &[Value]) -> Option<DateTime> {
    let mut numbers = [0_i64; 6];
    for (number, part) in numbers.iter_mut().zip(parts) {
        let part = part.number()?;
        if part.is_nan() {
            return None;
        }
        *number = i64::from(part as i32);
    }
    let [year, month, day, hour, minute, second] = numbers;
    let months = year * 12 + month;
    let year = months.div_euclid(12).try_into().ok()?;
    let month = months.rem_euclid(12) as i8 + 1;
    let month_start = DateTime::from(Date::new(year, month, 1).ok()?);
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    month_start.checked_add(SignedDuration::from_secs(seconds)).ok()
}

fn write(input: &Value, format: &Value, zone: TimeZone, name: &str) -> Outcome {
    let time = match input.number() {
        Some(seconds) => Some(timestamp(seconds)?),
        None => input.items().and_then(assemble).and_then(|time| zone.to_timestamp(time).ok()),
    };
    let time =
        time.ok_or_else(|| Unwind::message(format!("{name}/1 requires parsed datetime inputs")))?;
    let format = text(format, &format!("{name}/1 requires a string format"))?.as_bytes();
    reserve::<u8>(strftime_room(format))?;
    let mut out = Vec::new();
    strftime(&mut out, format, &time.to_zoned_datetime(zone));
    Ok(Text::lossy(&out).into())
}

/// Replaces `%Z` and `%z` by what matches the zone as `text` spells it. As in C, a zone is read and
/// then has no effect.
fn fit_zone(text: &str, format: &str) -> Option<String> {
    let mut format = format.to_owned();
    if let Some(at) = format.find("%Z") {
        let (_, length) = BrokenDownTime::parse_prefix(&format[..at], text).ok()?;
        let zone = text.get(length..)?.split(' ').next()?;
        format.replace_range(at..at + 2, zone);
    }
    if let Some(at) = format.find("%z") {
        let (_, length) = BrokenDownTime::parse_prefix(&format[..at], text).ok()?;
        match text.as_bytes().get(length..)? {
            [b'Z', ..] => format.replace_range(at..at + 2, "Z"),
            [_, _, _, b':', ..] => format.replace_range(at..at + 2, "%:z"),
            _ => {}
        }
    }
    Some(format)
}

/// The parts as they were read. As in C, a day that is missing is 0, and none is carried over.
fn parsed_parts(parsed: &BrokenDownTime) -> Option<Vec<Value>> {
    // What jq gives for the day of the week and of the year when there is no date.
    const NO_WEEKDAY: f64 = 8.0;
    const NO_YEAR_DAY: f64 = 367.0;
    let year = parsed.year().unwrap_or(1900);
    let day = match parsed.day() {
        Some(day) => day.into(),
        None => parsed.day_of_year().unwrap_or(0),
    };
    let given: [f64; 6] = [
        year.into(),
        (parsed.month().unwrap_or(1) - 1).into(),
        day.into(),
        parsed.hour().unwrap_or(0).into(),
        parsed.minute().unwrap_or(0).into(),
        parsed.second().unwrap_or(0).into(),
    ];
    let mut given = given.map(Value::from).to_vec();
    let time = assemble(&given)?;
    if parsed.day_of_year().is_some() {
        return Some(parts(time, 0.0));
    }
    if parsed.year().is_none() && parsed.month().is_none() && parsed.day().is_none() {
        given.push(NO_WEEKDAY.into());
        given.push(NO_YEAR_DAY.into());
        return Some(given);
    }
    let year_day = if time.year() < year { -1 } else { time.day_of_year() - 1 };
    given.push(f64::from(time.weekday().to_sunday_zero_offset()).into());
    given.push(f64::from(year_day).into());
    Some(given)
}

/// `strptime`. Text that is left over must start with a blank, and becomes a last element.
fn read(text: &str, format: &str) -> Option<Value> {
    let format = fit_zone(text, format)?;
    let (parsed, length) = BrokenDownTime::parse_prefix(&format, text).ok()?;
    let mut elements = match parsed.timestamp() {
        Some(time) => parts(TimeZone::UTC.to_datetime(time), 0.0),
        None => parsed_parts(&parsed)?,
    };
    let rest = text.get(length..)?;
    if rest.starts_with(char::is_whitespace) {
        elements.push(rest.into());
    } else if !rest.is_empty() {
        return None;
    }
    Some(elements.into())
}
