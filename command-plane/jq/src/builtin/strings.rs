//! Strings.

use super::table::Natives;
use crate::eval::Machine;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Operator, Value, reserve, split};

const STARTS: &str = "startswith() requires string inputs";
const ENDS: &str = "endswith() requires string inputs";
const TRIM: &str = "trim input must be a string";
const EXPLODE: &str = "explode input must be a string";

pub(super) const NATIVES: Natives = &[
    ("startswith/1", |_, input, args| {
        let (text, prefix) = both(&input, args, STARTS)?;
        Ok(text.starts_with(prefix).into())
    }),
    ("endswith/1", |_, input, args| {
        let (text, suffix) = both(&input, args, ENDS)?;
        Ok(text.ends_with(suffix).into())
    }),
    ("ltrimstr/1", |_, input, args| {
        let (text, prefix) = both(&input, args, STARTS)?;
        Ok(text.strip_prefix(prefix).unwrap_or(text).into())
    }),
    ("rtrimstr/1", |_, input, args| {
        let (text, suffix) = both(&input, args, ENDS)?;
        Ok(text.strip_suffix(suffix).unwrap_or(text).into())
    }),
    ("trim/0", |_, input, _| Ok(text(&input, TRIM)?.trim().into())),
    ("ltrim/0", |_, input, _| Ok(text(&input, TRIM)?.trim_start().into())),
    ("rtrim/0", |_, input, _| Ok(text(&input, TRIM)?.trim_end().into())),
    ("ascii_downcase/0", |_, input, _| Ok(text(&input, EXPLODE)?.to_ascii_lowercase().into())),
    ("ascii_upcase/0", |_, input, _| Ok(text(&input, EXPLODE)?.to_ascii_uppercase().into())),
    ("explode/0", |_, input, _| {
        let text = text(&input, EXPLODE)?;
        reserve::<Value>(text.len())?;
        Ok(text.chars().map(|character| character as usize).collect())
    }),
    ("implode/0", |_, input, _| {
        let codes =
            input.items().ok_or_else(|| Unwind::message("implode input must be an array"))?;
        codes.iter().map(character).collect::<Outcome<String>>().map(Value::from)
    }),
    ("utf8bytelength/0", |_, input, _| {
        let length = input.text().map(|text| text.len().into());
        length.ok_or_else(|| Unwind::about(&input, "only strings have UTF-8 byte length"))
    }),
    ("split/1", |_, input, args| {
        let (text, separator) = both(&input, args, "split input and separator must be strings")?;
        split(text, separator)
    }),
    ("join/1", |_, input, args| join(&input, &args[0])),
];

pub(super) fn text<'v>(value: &'v Value, refusal: &str) -> Outcome<&'v str> {
    value.text().ok_or_else(|| Unwind::message(refusal))
}

/// The input and the first argument, which must both be strings.
pub(super) fn both<'v>(
    input: &'v Value,
    args: &'v [Value],
    refusal: &str,
) -> Outcome<(&'v str, &'v str)> {
    Ok((text(input, refusal)?, text(&args[0], refusal)?))
}

fn character(code: &Value) -> Outcome<char> {
    let number = match code.number() {
        Some(number) if !number.is_nan() => number,
        _ => {
            return Err(Unwind::about(
                code,
                "can't be imploded, unicode codepoint needs to be numeric",
            ));
        }
    };
    let character = u32::try_from(number as i64).ok().and_then(char::from_u32);
    Ok(character.unwrap_or(char::REPLACEMENT_CHARACTER))
}

fn join(items: &Value, separator: &Value) -> Outcome {
    let mut joined = Value::from("");
    for (index, item) in items.children()?.enumerate() {
        if index > 0 {
            joined = Operator::Add.apply(joined, separator)?;
        }
        joined = match item {
            Value::Bool(_) | Value::Number(_) | Value::Literal(_) => {
                Operator::Add.apply(joined, &item.to_text()?.into())?
            }
            _ => Operator::Add.apply(joined, item)?,
        };
    }
    Ok(joined)
}

/// Joins the parts of a string that has interpolations.
pub(crate) fn concatenate(_: &Machine<'_>, _: Value, parts: &[Value]) -> Outcome {
    let parts = || parts.iter().filter_map(Value::text);
    let length = parts().map(str::len).sum();
    reserve::<u8>(length)?;
    let mut joined = String::with_capacity(length);
    joined.extend(parts());
    Ok(joined.into())
}
