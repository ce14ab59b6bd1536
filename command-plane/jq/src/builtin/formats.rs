//! `@csv`, `@base64` and the other formats.

use data_encoding::{BASE64, HEXUPPER, HEXUPPER_PERMISSIVE};

use super::table::Natives;
use crate::eval::Machine;
use crate::json;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Text, Value, reserve};

pub(super) const NATIVES: Natives = &[("format/1", format)];

/// How a format writes a row of values.
struct RowFormat {
    separator: &'static str,
    /// What stands around a string.
    quote: &'static str,
    escapes: &'static [(char, &'static str)],
    /// Whether null is written as `null`, and not as nothing.
    spells_null: bool,
    /// What is said of an array or an object in the row.
    nesting_complaint: &'static str,
}

const CSV: RowFormat = RowFormat {
    separator: ",",
    quote: "\"",
    escapes: &[('"', "\"\"")],
    spells_null: false,
    nesting_complaint: "is not valid in a csv row",
};

const TSV: RowFormat = RowFormat {
    separator: "\t",
    quote: "",
    escapes: &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")],
    ..CSV
};

const HTML: RowFormat = RowFormat {
    quote: "",
    escapes: &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")],
    ..CSV
};

const SHELL: RowFormat = RowFormat {
    separator: " ",
    quote: "'",
    escapes: &[('\'', "'\\''")],
    spells_null: true,
    nesting_complaint: "can not be escaped for shell",
};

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
        "csv" => CSV.write(row()?)?.into(),
        "tsv" => TSV.write(row()?)?.into(),
        "sh" => {
            let words = input.items().unwrap_or(std::slice::from_ref(&input));
            SHELL.write(words)?.into()
        }
        "html" => HTML.write(&[input.to_text()?.into()])?.into(),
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

impl RowFormat {
    fn write(&self, row: &[Value]) -> Outcome<String> {
        let mut out = String::new();
        for (index, field) in row.iter().enumerate() {
            if index > 0 {
                out.push_str(self.separator);
            }
            match field {
                Value::String(text) => {
                    reserve::<u8>(out.len() + text.len())?;
                    self.write_string(text, &mut out);
                }
                Value::Array(_) | Value::Object(_) => {
                    return Err(Unwind::about(field, self.nesting_complaint));
                }
                Value::Null if !self.spells_null => {}
                Value::Number(number) if number.is_nan() && !self.spells_null => {}
                _ => out.push_str(&field.to_text()?),
            }
        }
        Ok(out)
    }

    #[inline]
    fn write_string(&self, text: &str, out: &mut String) {
        out.push_str(self.quote);
        for character in text.chars() {
            match self.escapes.iter().find(|(special, _)| *special == character) {
                Some((_, escape)) => out.push_str(escape),
                None if character == '\0' => out.push_str("\\0"),
                None => out.push(character),
            }
        }
        out.push_str(self.quote);
    }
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
