//! Dates as people and scripts write them.

use jiff::ZonedDateTime;
use jiff::civil::DateTime;

/// No real date is longer, and the parser's cost grows with nested comments.
const LONGEST: usize = 1024;

/// Reads GNU's date syntax, as in `date -d`: `2024-03-01 12:00`, `@86400`, `2 days ago` and so on.
/// `now` gives the zone and the starting point, and the result is in that zone.
pub fn parse_date(text: &[u8], now: &ZonedDateTime) -> Option<ZonedDateTime> {
    if text.len() > LONGEST {
        return None;
    }
    let text = str::from_utf8(text).ok()?.trim();
    // The zone is looked up here, where a name cannot lead to the host's own.
    let (start, text) = match text.strip_prefix("TZ=\"") {
        Some(rest) => {
            let (name, rest) = rest.split_once('"')?;
            (now.with_time_zone(super::time_zone(Some(name.as_bytes()))), rest)
        }
        None => (now.clone(), text),
    };
    if text.contains("TZ=") {
        return None;
    }
    let time = parse_datetime::parse_datetime_at_date(start, text).ok()?.into_zoned()?;
    Some(time.with_time_zone(now.time_zone().clone()))
}

/// Reads POSIX's `[[CC]YY]MMDDhhmm[.ss]`, as in `touch -t`. `now` gives the zone and the year.
pub fn parse_stamp(text: &[u8], now: &ZonedDateTime) -> Option<ZonedDateTime> {
    let text = str::from_utf8(text).ok()?;
    let (digits, seconds) = text.split_once('.').unwrap_or((text, "00"));
    let is_numeric = digits.bytes().chain(seconds.bytes()).all(|byte| byte.is_ascii_digit());
    if seconds.len() != 2 || !is_numeric {
        return None;
    }
    let (year, rest) = digits.split_at(digits.len().checked_sub("MMDDhhmm".len())?);
    let year = match (year.len(), year.parse::<i16>()) {
        (0, _) => now.year(),
        (2, Ok(year)) if year < 69 => 2000 + year,
        (2, Ok(year)) => 1900 + year,
        (4, Ok(year)) => year,
        _ => return None,
    };
    let month = rest[0..2].parse().ok()?;
    let day = rest[2..4].parse().ok()?;
    let hour = rest[4..6].parse().ok()?;
    let minute = rest[6..8].parse().ok()?;
    let second = seconds.parse().ok()?;
    let time = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    time.to_zoned_datetime(now.time_zone().clone()).ok()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn second(time: Option<ZonedDateTime>) -> Option<i64> {
        time.map(|time| time.timestamp().as_second())
    }

    #[test]
    fn dates_are_read_in_the_zone_of_now() {
        let now = Timestamp::UNIX_EPOCH.to_zoned_datetime(crate::time_zone(Some(b"JST-9")));
        assert_eq!(second(parse_date(b"1970-01-02 09:00", &now)), Some(86_400));
        assert_eq!(second(parse_date(b"2 days ago", &now)), Some(-172_800));
        assert_eq!(second(parse_date(b"TZ=\"UTC\" 1970-01-02", &now)), Some(86_400));
        assert_eq!(second(parse_date(b"the day after", &now)), None);
        assert_eq!(second(parse_stamp(b"7001020900.05", &now)), Some(86_405));
        assert_eq!(second(parse_stamp(b"13010000", &now)), None);
    }
}
