//! `sleep`.

use std::time::Duration;

use mirage_format::{parse_float, quote_value};
use mirage_runtime::{Command, Context, Cost, Error, Result};

use super::identity::NoFlags;

/// Longer than any script may run, and short enough to add to a clock.
const FOREVER: Duration = Duration::from_secs(1 << 32);

pub(super) static SLEEP: Command = Command {
    cost: Cost::Cheap,
    ..Command::new("sleep", "Wait for the sum of the given times.", "NUMBER[smhd]...", sleep)
};

/// Reads a number of seconds, minutes, hours or days.
pub(crate) fn interval(text: &[u8]) -> Result<Duration> {
    let (number, length) = parse_float(text);
    let unit = match &text[length..] {
        b"" | b"s" => 1.0,
        b"m" => 60.0,
        b"h" => 3600.0,
        b"d" => 86400.0,
        _ => f64::NAN,
    };
    match number * unit {
        seconds @ 0.0.. if length > 0 => {
            Ok(Duration::try_from_secs_f64(seconds).map_or(FOREVER, |time| time.min(FOREVER)))
        }
        _ => Err(Error::fatal(format!("invalid time interval {}", quote_value(text)))),
    }
}

fn sleep(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<NoFlags>()?;
    if args.all.is_empty() {
        return Err(Error::fatal("missing operand"));
    }
    let time: Duration = args.operands().into_iter().map(interval).sum::<Result<_>>()?;
    cx.budget.sleep(time.min(FOREVER))?;
    Ok(0)
}
