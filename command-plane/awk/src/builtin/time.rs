//! `strftime` and `mktime`.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mirage_format::{strftime, strftime_room, time_zone};

use crate::data::Text;
use crate::run::{Machine, Run};
use crate::syntax::{Expr, Special};

/// Reads `YYYY MM DD HH MM SS`, in which any part may lie outside its usual range.
fn parse_time(text: &[u8], zone: &TimeZone) -> Option<Timestamp> {
    let mut parts = str::from_utf8(text).ok()?.split_ascii_whitespace();
    let mut next = || parts.next()?.parse::<i32>().ok().map(i64::from);
    let months = next()? * 12 + next()? - 1;
    let seconds = (((next()? - 1) * 24 + next()?) * 60 + next()?) * 60 + next()?;
    let year = months.div_euclid(12).try_into().ok()?;
    let month = months.rem_euclid(12) as i8 + 1;
    let start = Date::new(year, month, 1).ok()?.at(0, 0, 0, 0);
    zone.to_timestamp(start.checked_add(SignedDuration::from_secs(seconds)).ok()?).ok()
}

impl Machine<'_, '_> {
    fn zone(&mut self, utc: Option<&Expr>) -> Run<TimeZone> {
        let utc = utc.map_or(Ok(false), |utc| self.value(utc).map(|it| it.is_true()))?;
        Ok(time_zone(self.lookup(Special::Environ, "TZ").as_deref().filter(|_| !utc)))
    }

    pub(super) fn mktime(&mut self, text: &Expr, utc: Option<&Expr>) -> Run<f64> {
        let text = self.text(text)?;
        let zone = self.zone(utc)?;
        Ok(parse_time(&text, &zone).map_or(-1.0, |time| time.as_second() as f64))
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
        let (Ok(time), zone) = (time, self.zone(arguments.get(2))?) else { return Ok(Text::EMPTY) };
        self.make_room(strftime_room(&format))?;
        let mut text = Vec::new();
        strftime(&mut text, &format, &time.to_zoned_datetime(zone));
        Ok(text.into())
    }
}
