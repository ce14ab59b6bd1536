//! `strftime` and `mktime`.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mirage_format::{strftime, strftime_room, time_zone};

use crate::data::Text;
use crate::run::{Machine, Run};
use crate::syntax::{Expr, Special};

/// The integers that `text` starts with, read as `scanf` reads them.
fn leading_integers(text: &[u8]) -> Vec<i64> {
    let mut integers = Vec::new();
    let mut rest = text.trim_ascii_start();
    loop {
        let sign = usize::from(matches!(rest.first(), Some(b'+' | b'-')));
        let length = sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let Ok(integer) = String::from_utf8_lossy(&rest[..length]).parse::<i32>() else {
            return integers;
        };
        integers.push(integer.into());
        rest = rest[length..].trim_ascii_start();
    }
}

/// Reads `YYYY MM DD HH MM SS [DST]`, in which any part may lie outside its usual range. Returns the
/// seconds since the epoch.
fn parse_time(text: &[u8], zone: &TimeZone) -> Option<i64> {
    const DAYLIGHT_SHIFT: i64 = 3600;
    let parts = leading_integers(text);
    let &[year, month, day, hour, minute, second] = parts.first_chunk()?;
    let months = year * 12 + month - 1;
    let year = months.div_euclid(12).try_into().ok()?;
    let month = months.rem_euclid(12) as i8 + 1;
    let month_start = Date::new(year, month, 1).ok()?.at(0, 0, 0, 0);
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    let local = month_start.checked_add(SignedDuration::from_secs(seconds)).ok()?;
    let time = zone.to_timestamp(local).ok()?;
    // The last part says whether the time is given in daylight saving time, whatever the date.
    let is_daylight = zone.to_offset_info(time).dst().is_dst();
    let correction = match parts.get(6) {
        Some(0) if is_daylight => DAYLIGHT_SHIFT,
        Some(1..) if !is_daylight => -DAYLIGHT_SHIFT,
        _ => 0,
    };
    Some(time.as_second() + correction)
}

impl Machine<'_, '_> {
    /// The zone of `TZ`, unless the argument `utc` is there and true.
    fn zone(&mut self, utc: Option<&Expr>) -> Run<TimeZone> {
        if let Some(utc) = utc
            && self.value(utc)?.is_true()
        {
            return Ok(time_zone(Some(b"GMT0")));
        }
        Ok(time_zone(self.lookup(Special::Environ, "TZ").as_deref()))
    }

    pub(super) fn mktime(&mut self, text: &Expr, utc: Option<&Expr>) -> Run<f64> {
        let text = self.text(text)?;
        let zone = self.zone(utc)?;
        Ok(parse_time(&text, &zone).unwrap_or(-1) as f64)
    }

    pub(super) fn strftime(&mut self, arguments: &[Expr]) -> Run<Text> {
        let format = match arguments.first() {
            Some(format) => self.text(format)?,
            None => self.lookup(Special::Procinfo, "strftime").unwrap_or_default(),
        };
        let time = match arguments.get(1) {
            Some(seconds) => Timestamp::from_second(self.number(seconds)? as i64),
            None => Ok(Timestamp::now()),
        };
        let zone = self.zone(arguments.get(2))?;
        let Ok(time) = time else { return Ok(Text::EMPTY) };
        self.make_room(strftime_room(&format))?;
        let mut text = Vec::new();
        strftime(&mut text, &format, &time.to_zoned_datetime(zone));
        Ok(text.into())
    }
}
