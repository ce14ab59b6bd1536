//! The bodies that `curl` builds from `-d` and `-F`.

use bstr::{ByteSlice, ByteVec};
use mirage_runtime::{Context, Error, Result};

/// The status of `curl` when a file that it should send cannot be read.
const UNREADABLE: u8 = 26;

pub(super) fn read_file(cx: &mut Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    match cx.input(name).and_then(|mut input| input.read_all()) {
        Err(Error::File(error)) => {
            cx.warn(format_args!("({UNREADABLE}) {}", error.about(name.as_bstr())))?;
            Err(Error::Exit(UNREADABLE))
        }
        other => other,
    }
}

/// `text`, or the content of the file that it names after an `@`.
pub(super) fn text_or_file(cx: &mut Context<'_>, text: &[u8]) -> Result<Vec<u8>> {
    text.strip_prefix(b"@").map_or(Ok(text.to_vec()), |name| read_file(cx, name))
}

/// `--data-urlencode`: `content`, `name=content` or `name@file`.
pub(super) fn encoded(cx: &mut Context<'_>, field: &[u8]) -> Result<Vec<u8>> {
    let (name, content) = match (field.split_once_str("="), field.split_once_str("@")) {
        (Some((name, content)), _) => (name, content.to_vec()),
        (_, Some((name, file))) => (name, read_file(cx, file)?),
        _ => (&b""[..], field.to_vec()),
    };
    let mut out = if name.is_empty() { Vec::new() } else { [name, b"="].concat() };
    let encoded: String = url::form_urlencoded::byte_serialize(&content).collect();
    out.push_str(encoded.replace("%7E", "~").replace('*', "%2A"));
    Ok(out)
}

/// The type and the body for the fields of `-F`: `name=text`, `name=<file` or `name=@file`, which may
/// be followed by `;type=` and `;filename=`.
pub(super) fn multipart(cx: &mut Context<'_>, fields: &[&[u8]]) -> Result<(String, Vec<u8>)> {
    let boundary = format!("{:-<24}{:016x}", "", fastrand::u64(..));
    let mut body = Vec::new();
    let quoted = |name: &[u8]| {
        name.replace("\"", "%22").replace("\r", "%0D").replace("\n", "%0A").into_string_lossy()
    };
    for field in fields {
        let (name, value) = field
            .split_once_str("=")
            .ok_or_else(|| Error::fatal("option -F: is badly used here"))?;
        let setting = |name: &str| {
            value.split_once_str(name).and_then(|(_, rest)| rest.split_str(";").next())
        };
        let end = [";type=", ";filename="].iter().filter_map(|name| value.find(name)).min();
        let (content, file) = match &value[..end.unwrap_or(value.len())] {
            [b'@', path @ ..] => (read_file(cx, path)?, path.rsplit_str("/").next()),
            [b'<', path @ ..] => (read_file(cx, path)?, None),
            text => (text.to_vec(), None),
        };
        body.push_str(format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"",
            quoted(name)
        ));
        if let Some(file) = setting(";filename=").or(file) {
            body.push_str(format!("; filename=\"{}\"", quoted(file)));
        }
        if let Some(kind) = setting(";type=").or(file.map(|_| &b"application/octet-stream"[..])) {
            body.push_str([b"\r\nContent-Type: ", kind].concat());
        }
        body.push_str([b"\r\n\r\n", &content[..], b"\r\n"].concat());
    }
    body.push_str(format!("--{boundary}--\r\n"));
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}
