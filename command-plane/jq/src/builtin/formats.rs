//! `@csv`, `@base64` and the other formats.

use data_encoding::{BASE64, HEXUPPER, HEXUPPER_PERMISSIVE};

use super::table::Natives;
use crate::eval::Machine;
use crate::json;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, reserve};

pub(super) const NATIVES: Natives = &[("format/1", format)];

type Escapes = &'static [(char, &'static str)];

const HTML: Escapes =
    &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")];
const TSV: Escapes = &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")];

pub(crate) fn format(_: &Machine<'_>, input: Value, args: &[Value]) -> Outcome {
    let name = args[0].text().ok_or_else(|| Unwind::about(&args[0], "is not a valid format"))?;
    let row = || {
        input.items().ok_or_else(|| {
            Unwind::about(&input, &format!("cannot be {name}-formatted, only array"))
        })
    };
    Ok(match name {
        "text" => input.to_text()?.into(),
        "json" => json::to_text(&input)?.into(),
        "csv" => fields(row()?, ",", "\"", &[('"', "\"\"")])?.into(),
        "tsv" => fields(row()?, "\t", "", TSV)?.into(),
        "sh" => {
            let words = input.items().unwrap_or(std::slice::from_ref(&input));
            fields(words, " ", "'", &[('\'', "'\\''")])?.into()
        }
        "html" => fields(&[input.to_text()?.into()], "", "", HTML)?.into(),
        "uri" => encode_uri(&input.to_text()?).into(),
        "urid" => {
            let text = input.to_text()?;
            let refusal = || Unwind::about(&text.clone().into(), "is not a valid uri encoding");
            decode_uri(&text).ok_or_else(refusal)?.into()
        }
        "base64" => BASE64.encode(input.to_text()?.as_bytes()).into(),
        "base64d" => decode_base64(input.to_text()?)?.into(),
        _ => return Err(Unwind::message(format!("{name} is not a valid format"))),
    })
}

fn fields(row: &[Value], separator: &str, quote: &str, escapes: Escapes) -> Outcome<String> {
    let mut out = String::new();
    let for_shell = quote == "'";
    for (index, field) in row.iter().enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        match field {
            Value::String(text) => {
                reserve::<u8>(out.len() + text.len())?;
                out.push_str(quote);
                for character in text.chars() {
                    match escapes.iter().find(|(special, _)| *special == character) {
                        Some((_, escape)) => out.push_str(escape),
                        None if character == '\0' => out.push_str("\\0"),
                        None => out.push(character),
                    }
                }
                out.push_str(quote);
            }
            Value::Array(_) | Value::Object(_) => {
                let what = if for_shell {
                    "can not be escaped for shell"
                } else {
                    "is not valid in a csv row"
                };
                return Err(Unwind::about(field, what));
            }
            _ if !for_shell && (field.is_null() || field.number().is_some_and(f64::is_nan)) => {}
            _ => out.push_str(&field.to_text()?),
        }
    }
    Ok(out)
}

fn encode_uri(text: &str) -> String {
    let mut out = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            out.push(byte.into());
        } else {
            out.push('%');
            HEXUPPER.encode_append(&[byte], &mut out);
        }
    }
    out
}

fn decode_uri(text: &str) -> Option<String> {
    let mut pieces = text.as_bytes().split(|&byte| byte == b'%');
    let mut out = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, plain) = piece.split_at_checked(2)?;
        out.extend(HEXUPPER_PERMISSIVE.decode(digits).ok()?);
        out.extend(plain);
    }
    String::from_utf8(out).ok()
}

/// Padding is optional and ends the data.
fn decode_base64(text: Text) -> Outcome<Text> {
    let mut digits = text.split('=').next().unwrap_or_default().as_bytes().to_vec();
    let count = digits.len();
    digits.resize(count.next_multiple_of(4), b'A');
    let refusal = match BASE64.decode(&digits) {
        Ok(bytes) if count % 4 != 1 => return Ok(Text::lossy(&bytes[..count * 3 / 4])),
        Ok(_) => "trailing base64 byte found",
        Err(_) => "is not valid base64 data",
    };
    Err(Unwind::about(&text.into(), refusal))
}
