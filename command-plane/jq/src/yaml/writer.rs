//! Writes values as YAML in block style.

use mirage_runtime::Stop;

use super::reader::resolve;
use crate::json::{self, Style};
use crate::value::{Value, descend};

/// Words that YAML 1.1 reads as something else than a string.
const OLD_WORDS: [&str; 6] = ["yes", "no", "on", "off", "<<", "="];

/// Whether YAML 1.1 might read `text` as a number, a time or a date.
fn is_old_number(text: &str) -> bool {
    let starts_with_date = text.get(..10).is_some_and(is_date);
    // Digits with colons between them are a number in base 60.
    let mut parts = text.split(':');
    starts_with_date || (parts.next().is_some_and(is_digits) && parts.all(is_below_sixty))
}

fn is_date(text: &str) -> bool {
    text.contains('-') && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_digits(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

fn is_below_sixty(text: &str) -> bool {
    is_digits(text) && (text.len() == 1 || (text.len() == 2 && text < "60"))
}

/// Whether YAML 1.1 might read `text`, without quotes, as something else than a string.
pub(super) fn has_old_meaning(text: &str) -> bool {
    is_old_number(text) || OLD_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn needs_quotes(text: &str) -> bool {
    let opens_syntax = matches!(text.as_bytes(), [b'-' | b'?' | b':'] | [b'-' | b'?', b' ', ..]);
    opens_syntax
        || text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "..."].iter().any(|mark| text.starts_with(mark))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || resolve(text).is_some()
        || has_old_meaning(text)
}

fn scalar(out: &mut Vec<u8>, value: &Value) -> Result<(), Stop> {
    match value.text().filter(|text| !text.contains(char::is_control)) {
        Some(text) if needs_quotes(text) => {
            out.extend(format!("'{}'", text.replace('\'', "''")).bytes())
        }
        Some(text) => out.extend(text.bytes()),
        None => json::write(out, value, &Style::default())?,
    }
    Ok(())
}

/// Writes `value`, whose first line has already been indented by `depth` levels.
fn block(out: &mut Vec<u8>, value: &Value, depth: usize, sort_keys: bool) -> Result<(), Stop> {
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth, b' ');
    };
    let parts: Vec<_> = match value {
        Value::Object(map) if sort_keys => {
            map.sorted().into_iter().map(|(key, member)| (Some(key), member)).collect()
        }
        Value::Object(map) => {
            map.entries().iter().map(|(key, member)| (Some(key), member)).collect()
        }
        _ => value.items().unwrap_or_default().iter().map(|item| (None, item)).collect(),
    };
    if parts.is_empty() {
        return scalar(out, value);
    }
    for (index, (key, part)) in parts.into_iter().enumerate() {
        if index > 0 {
            new_line(out, depth);
        }
        match key {
            Some(key) => {
                scalar(out, &key.clone().into())?;
                out.push(b':');
                if part.width() > Some(0) { new_line(out, depth + 1) } else { out.push(b' ') }
            }
            None => out.extend(b"- "),
        }
        descend(depth, || block(out, part, depth + 1, sort_keys))?;
    }
    Ok(())
}

/// Writes one document, without its last newline.
pub(crate) fn write(out: &mut Vec<u8>, value: &Value, sort_keys: bool) -> Result<(), Stop> {
    block(out, value, 0, sort_keys)
}
