//! A cell's value as text.

use calamine::{Data, ExcelDateTime};

/// A spreadsheet shows 15 digits, which hides the errors of its own arithmetic.
fn number(value: f64) -> String {
    let is_whole = value.fract() == 0.0 && value.abs() < 1e18;
    let rounded = if is_whole { value } else { format!("{value:.14e}").parse().unwrap_or(value) };
    if rounded == 0.0 || (1e-9..1e18).contains(&rounded.abs()) {
        return rounded.to_string();
    }
    format!("{rounded:e}")
}

fn moment(value: &ExcelDateTime) -> String {
    let days = value.as_f64();
    if value.is_duration() || (0.0..1.0).contains(&days) {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, millis) = value.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, millis) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{millis:03}"),
    }
}

/// Dates are in ISO 8601, and numbers have a decimal point and no format.
pub(super) fn spell(value: Data) -> String {
    match value {
        Data::Empty => String::new(),
        Data::Int(value) => value.to_string(),
        Data::Float(value) => number(value),
        Data::Bool(value) => value.to_string(),
        Data::DateTime(value) => moment(&value),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => text,
        Data::Error(error) => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_as_a_spreadsheet_shows_it() {
        let spelled = [0.1 + 0.2, 1250.0, 1_234_567_890_123_456.0, 1e-20].map(number);
        assert_eq!(spelled, ["0.3", "1250", "1234567890123456", "1e-20"]);
    }
}
