//! The types that the columns of a CSV file seem to have. They only describe: fields stay text.

use arrow_array::{RecordBatch, cast::AsArray};
use jiff::civil::{Date, DateTime};

/// Ordinary spellings of a date. In which order day and month come does not matter here.
const DATES: [&str; 8] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
];

fn type_of(text: &str) -> &'static str {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    match digits.as_bytes() {
        _ if DATES.iter().any(|format| Date::strptime(format, text).is_ok()) => "date",
        _ if text.contains(':')
            && (text.parse::<DateTime>().is_ok() || text.parse::<jiff::Timestamp>().is_ok()) =>
        {
            "timestamp"
        }
        // A code such as 007 is no number.
        [b'0', b'0'..=b'9', ..] | [] => "text",
        all if all.iter().all(u8::is_ascii_digit) => "integer",
        [b'0'..=b'9' | b'.', ..] if text.parse::<f64>().is_ok() => "number",
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => "boolean",
        _ => "text",
    }
}

/// The type of each of `width` columns, by the fields of `rows` that are not empty.
pub(crate) fn infer_types(width: usize, rows: Option<&RecordBatch>) -> Vec<&'static str> {
    let infer = |index: usize| {
        let column = rows?.columns().get(index)?.as_string_opt::<i32>()?;
        let mut found = None;
        for text in column.iter().flatten().map(str::trim).filter(|text| !text.is_empty()) {
            found = Some(match (found, type_of(text)) {
                (Some("integer"), "number") | (Some("number"), "integer") => "number",
                (Some("date"), "timestamp") | (Some("timestamp"), "date") => "timestamp",
                (_, kind) if kind != "text" && found.is_none_or(|found| found == kind) => kind,
                _ => return Some("text"),
            });
        }
        found
    };
    (0..width).map(|index| infer(index).unwrap_or("empty")).collect()
}
