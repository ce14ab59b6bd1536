//! Describes a text: its format or language, its encoding and its line endings.

use super::encoding::Decoded;
use super::language::{self, Language, Wording};
use super::verdict::Verdict;

/// Lines longer than this are remarked on.
const LONG_LINE: usize = 300;

/// How many records must agree for a text to be CSV, and how many are looked at.
const LEAST_RECORDS: usize = 3;
const MOST_RECORDS: usize = 10;

pub(super) fn describe(decoded: &Decoded, whole: bool) -> Verdict {
    let Decoded { encoding, charset, text } = decoded;
    let verdict =
        |description: &str, mime| Verdict { description: description.into(), mime, charset };
    if charset.starts_with("utf-32") {
        return verdict(encoding, "text/plain");
    }
    // A byte order mark makes JSON invalid, and so does any encoding but UTF-8.
    let may_be_json = !encoding.contains("BOM") && !charset.starts_with("utf-16");
    match count_json_values(text, whole) {
        Some(..2) if may_be_json => return verdict("JSON text data", "application/json"),
        Some(_) if may_be_json => {
            return verdict("New Line Delimited JSON text data", "application/x-ndjson");
        }
        _ => {}
    }
    if is_csv(text) {
        return verdict("CSV text", "text/csv");
    }
    let remarks = remarks(text);
    let Some(Language { name, mime, wording }) = language::recognize(text) else {
        return verdict(&format!("{encoding} text{remarks}"), "text/plain");
    };
    match wording {
        Wording::Source => verdict(&format!("{name}, {encoding} text{remarks}"), mime),
        Wording::Script => verdict(&format!("{name}, {encoding} text executable{remarks}"), mime),
        Wording::NameOnly => verdict(&name, mime),
    }
}

/// How many whole objects and arrays the text has, if it has nothing else.
fn count_json_values(text: &str, whole: bool) -> Option<usize> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let mut count = 0;
    for value in serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>() {
        match value {
            Ok(value) if value.is_object() || value.is_array() => count += 1,
            Err(error) if error.is_eof() && !whole => break,
            _ => return None,
        }
    }
    Some(count)
}

/// Whether the first records all have the same number of fields, which is at least two.
fn is_csv(text: &str) -> bool {
    let mut records = Vec::new();
    let mut commas = 0;
    let outside_quotes = text.split('"').step_by(2);
    for byte in outside_quotes.flat_map(str::bytes) {
        match byte {
            b',' => commas += 1,
            b'\n' if records.len() < MOST_RECORDS => {
                records.push(commas);
                commas = 0;
            }
            _ => {}
        }
    }
    records.len() >= LEAST_RECORDS && records.iter().all(|&count| count > 0 && count == records[0])
}

/// What is unusual about the lines, such as `, with CRLF line terminators`.
fn remarks(text: &str) -> String {
    let mut remarks = String::new();
    let longest = text.split(['\n', '\r']).map(|line| line.chars().count()).max().unwrap_or(0);
    if longest > LONG_LINE {
        remarks += &format!(", with very long lines ({longest})");
    }
    match &line_endings(text)[..] {
        ["LF"] => {}
        [] => remarks += ", with no line terminators",
        endings => remarks += &format!(", with {} line terminators", endings.join(", ")),
    }
    if text.contains('\x1b') {
        remarks += ", with escape sequences";
    }
    if text.contains('\x08') {
        remarks += ", with overstriking";
    }
    remarks
}

fn line_endings(text: &str) -> Vec<&'static str> {
    let pairs = text.matches("\r\n").count();
    let mut endings = Vec::new();
    if pairs > 0 {
        endings.push("CRLF");
    }
    if text.matches('\r').count() > pairs {
        endings.push("CR");
    }
    if text.matches('\n').count() > pairs {
        endings.push("LF");
    }
    endings
}
