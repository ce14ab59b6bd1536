//! Dates and times in ISO 8601, over the whole range that Parquet can store.

use std::io::Write;

use arrow_schema::TimeUnit;
use jiff::{
    SignedDuration, Timestamp,
    civil::date,
    tz::{Offset, TimeZone},
};

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;

/// The calendar repeats after 400 years.
const DAYS_IN_CYCLE: i128 = 146_097;

pub(super) const fn nanoseconds(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The zone of a column, which is an offset or an IANA name. One that is not known is UTC, in which
/// the instants are the same.
pub fn zone(name: &str) -> TimeZone {
    let offset = jiff::fmt::strtime::parse("%:z", name).ok().and_then(|parsed| parsed.offset());
    offset.map_or_else(|| mirage_format::time_zone(Some(name.as_bytes())), TimeZone::fixed)
}

fn two_digits(out: &mut Vec<u8>, before: u8, number: i8) {
    out.extend([before, b'0' + number as u8 / 10, b'0' + number as u8 % 10]);
}

pub(super) fn day(out: &mut Vec<u8>, days: i128) {
    let within = SignedDuration::from_hours(days.rem_euclid(DAYS_IN_CYCLE) as i64 * 24);
    let day = date(1970, 1, 1).saturating_add(within);
    // Writing to a vector cannot fail.
    let _ = match i128::from(day.year()) + days.div_euclid(DAYS_IN_CYCLE) * 400 {
        year @ 0..=9999 => write!(out, "{year:04}"),
        year => write!(out, "{year:+07}"),
    };
    two_digits(out, b'-', day.month());
    two_digits(out, b'-', day.day());
}

/// Nothing, or a point and three, six or nine digits.
fn fraction(out: &mut Vec<u8>, nanos: u32) {
    let _ = match nanos {
        0 => Ok(()),
        _ if nanos.is_multiple_of(1_000_000) => write!(out, ".{:03}", nanos / 1_000_000),
        _ if nanos.is_multiple_of(1_000) => write!(out, ".{:06}", nanos / 1_000),
        _ => write!(out, ".{nanos:09}"),
    };
}

pub(super) fn clock(out: &mut Vec<u8>, nanos: i128) {
    let sign = if nanos < 0 { "-" } else { "" };
    let seconds = (nanos.abs() / SECOND) as u64;
    let _ = write!(out, "{sign}{:02}", seconds / 3600);
    two_digits(out, b':', (seconds / 60 % 60) as i8);
    two_digits(out, b':', (seconds % 60) as i8);
    fraction(out, (nanos.abs() % SECOND) as u32);
}

/// With a zone, the time there and its offset. With none, the time as it is stored.
pub(super) fn timestamp(out: &mut Vec<u8>, nanos: i128, zone: Option<&TimeZone>) {
    let instant = || Timestamp::from_second(nanos.div_euclid(SECOND).try_into().ok()?).ok();
    let offset = zone.map(|zone| instant().map_or(Offset::UTC, |instant| zone.to_offset(instant)));
    // ISO 8601 has no seconds in an offset, which zones had before they were standardised.
    let minutes = offset.map(|offset| offset.seconds() / 60);
    let local = nanos + i128::from(minutes.unwrap_or(0)) * 60 * SECOND;
    day(out, local.div_euclid(DAY));
    out.push(b'T');
    clock(out, local.rem_euclid(DAY));
    match minutes {
        None => {}
        Some(0) => out.push(b'Z'),
        Some(minutes) => {
            two_digits(out, if minutes < 0 { b'-' } else { b'+' }, (minutes.abs() / 60) as i8);
            two_digits(out, b':', (minutes.abs() % 60) as i8);
        }
    }
}

pub(super) fn int96(out: &mut Vec<u8>, bytes: &[u8]) {
    const EPOCH: i128 = 2_440_588;
    if let (Some(nanos), Some(day)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let nanos = i64::from_le_bytes(*nanos);
        let day = i32::from_le_bytes(*day);
        let mut since = (i128::from(day) - EPOCH) * DAY + i128::from(nanos);
        // Spark counts microseconds from the first Julian day in 64 bits, which overflow near the end
        // of its range. What lies before the start of that range has wrapped around.
        if since < i128::from(i64::MIN) * 1000 {
            since += 1000 << 64;
        }
        timestamp(out, since, None);
    }
}

pub(super) fn duration(out: &mut Vec<u8>, nanos: i128) {
    let _ = write!(out, "{}PT{}", if nanos < 0 { "-" } else { "" }, nanos.abs() / SECOND);
    fraction(out, (nanos.abs() % SECOND) as u32);
    out.push(b'S');
}

pub(super) fn interval(out: &mut Vec<u8>, bytes: &[u8]) {
    if let [months, days, millis] = bytes.as_chunks().0 {
        let [months, days, millis] = [months, days, millis].map(|it| u32::from_le_bytes(*it));
        let _ = write!(out, "P{months}M{days}DT{}", millis / 1000);
        fraction(out, millis % 1000 * 1_000_000);
        out.push(b'S');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(nanos: i128, zone_name: Option<&str>) -> String {
        let mut out = Vec::new();
        timestamp(&mut out, nanos, zone_name.map(zone).as_ref());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_timestamp_keeps_its_zone_and_every_digit() {
        assert_eq!(spelled(-1, None), "1969-12-31T23:59:59.999999999");
        assert_eq!(spelled(1_500_000_000, Some("UTC")), "1970-01-01T00:00:01.500Z");
        assert_eq!(spelled(0, Some("-03:30")), "1969-12-31T20:30:00-03:30");
    }

    #[test]
    fn an_int96_that_has_overflowed_in_spark_is_late_and_not_early() {
        const MICROS_IN_DAY: i64 = 86_400_000_000;
        let micros: i64 = 9_089_380_393_200_000_000;
        let julian = micros.wrapping_add(2_440_588 * MICROS_IN_DAY);
        let nanos = julian % MICROS_IN_DAY * 1000;
        let day = (julian / MICROS_IN_DAY) as i32;
        let mut out = Vec::new();
        int96(&mut out, &[&nanos.to_le_bytes()[..], &day.to_le_bytes()].concat());
        assert_eq!(String::from_utf8(out).unwrap(), "+290000-12-30T23:00:00");
    }

    #[test]
    fn years_may_pass_9999() {
        assert_eq!(spelled(2_932_897 * DAY - SECOND, Some("UTC")), "9999-12-31T23:59:59Z");
        assert_eq!(spelled(2_932_897 * DAY, None), "+010000-01-01T00:00:00");
    }
}
