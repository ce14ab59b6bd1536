//! Records and fields under `--csv`, as gawk reads them.

use bstr::ByteSlice;

use super::Text;

/// The place of the first newline that is outside quotes.
pub(crate) fn record_end(text: &[u8]) -> Option<usize> {
    let mut is_quoted = false;
    for at in memchr::memchr2_iter(b'"', b'\n', text) {
        if text[at] == b'"' {
            is_quoted = !is_quoted;
        } else if !is_quoted {
            return Some(at);
        }
    }
    None
}

/// A record without the carriage return of each CRLF, that of its own end included.
pub(crate) fn without_carriage_returns(record: Text) -> Text {
    if !record.contains(&b'\r') {
        return record;
    }
    record.strip_suffix(b"\r").unwrap_or(&record).replace("\r\n", "\n").into()
}

/// The place of the comma that ends the field with which `text` starts.
pub(super) fn field_end(text: &[u8]) -> Option<usize> {
    if !text.starts_with(b"\"") {
        return memchr::memchr(b',', text);
    }
    let mut at = 1;
    loop {
        at += memchr::memchr(b'"', &text[at..])? + 1;
        match text.get(at)? {
            b',' => return Some(at),
            b'"' => at += 1,
            _ => {}
        }
    }
}

/// A field without the quotes around it, and with one quote for each pair inside it.
pub(super) fn unquote(field: Text) -> Text {
    let Some(mut rest) = field.strip_prefix(b"\"") else { return field };
    let mut plain = Vec::with_capacity(rest.len());
    loop {
        match rest {
            [] | [b'"'] => return plain.into(),
            [b'"', b'"', after @ ..] => {
                plain.push(b'"');
                rest = after;
            }
            [byte, after @ ..] => {
                plain.push(*byte);
                rest = after;
            }
        }
    }
}
