//! The bodies that `curl` builds from `-d` and `-F`.

use bstr::{ByteSlice, ByteVec};
use mirage_runtime::{Context, Error, Result};

/// The status of `curl` when a file that it should send cannot be read.
const UNREADABLE: u8 = 26;

pub(super) struct Body {
    /// If it is empty, no type is sent.
    pub content_type: String,
    pub bytes: Vec<u8>,
}

pub(super) fn read_file(ctx: &mut Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    match ctx.input(name).and_then(|mut input| input.read_all()) {
        Err(Error::File(error)) => {
            ctx.warn(format_args!("({UNREADABLE}) {}", error.about(name.as_bstr())))?;
            Err(Error::Exit(UNREADABLE))
        }
        other => other,
    }
}

/// `text`, or the content of the file that it names after an `@`.
pub(super) fn text_or_file(ctx: &mut Context<'_>, text: &[u8]) -> Result<Vec<u8>> {
    match text.strip_prefix(b"@") {
        Some(name) => read_file(ctx, name),
        None => Ok(text.to_vec()),
    }
}

/// `--data-urlencode`: `content`, `name=content` or `name@file`.
pub(super) fn encoded(ctx: &mut Context<'_>, field: &[u8]) -> Result<Vec<u8>> {
    let (name, content) = match (field.split_once_str("="), field.split_once_str("@")) {
        (Some((name, content)), _) => (name, content.to_vec()),
        (_, Some((name, file))) => (name, read_file(ctx, file)?),
        _ => (&b""[..], field.to_vec()),
    };
    let mut out = if name.is_empty() { Vec::new() } else { [name, b"="].concat() };
    let encoded: String = url::form_urlencoded::byte_serialize(&content).collect();
    out.push_str(encoded.replace("%7E", "~").replace('*', "%2A"));
    Ok(out)
}

/// A name as it may stand between the quotes of a part's header.
fn quotable(name: &[u8]) -> String {
    name.replace("\"", "%22").replace("\r", "%0D").replace("\n", "%0A").into_string_lossy()
}

/// What follows `key` in a field, up to the next semicolon.
fn setting<'a>(field: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let (_, rest) = field.split_once_str(key)?;
    rest.split_str(";").next()
}

/// Adds the headers and the content for one field of `-F`: `name=text`, `name=<file` or `name=@file`,
/// which may be followed by `;type=` and `;filename=`.
fn add_part(ctx: &mut Context<'_>, field: &[u8], body: &mut Vec<u8>) -> Result<()> {
    let Some((name, value)) = field.split_once_str("=") else {
        return Err(Error::fatal("option -F: is badly used here"));
    };
    let settings_start = [";type=", ";filename="].iter().filter_map(|key| value.find(key)).min();
    let (content, uploaded_name) = match &value[..settings_start.unwrap_or(value.len())] {
        [b'@', path @ ..] => (read_file(ctx, path)?, path.rsplit_str("/").next()),
        [b'<', path @ ..] => (read_file(ctx, path)?, None),
        text => (text.to_vec(), None),
    };
    body.push_str(format!("Content-Disposition: form-data; name=\"{}\"", quotable(name)));
    if let Some(file_name) = setting(value, ";filename=").or(uploaded_name) {
        body.push_str(format!("; filename=\"{}\"", quotable(file_name)));
    }
    if let Some(content_type) = setting(value, ";type=") {
        body.push_str("\r\nContent-Type: ");
        body.push_str(content_type);
    } else if uploaded_name.is_some() {
        body.push_str("\r\nContent-Type: application/octet-stream");
    }
    body.push_str("\r\n\r\n");
    body.push_str(content);
    body.push_str("\r\n");
    Ok(())
}

/// The body for the fields of `-F`.
pub(super) fn multipart(ctx: &mut Context<'_>, fields: &[&[u8]]) -> Result<Body> {
    let boundary = format!("{}{:016x}", "-".repeat(24), fastrand::u64(..));
    let mut bytes = Vec::new();
    for field in fields {
        bytes.push_str(format!("--{boundary}\r\n"));
        add_part(ctx, field, &mut bytes)?;
    }
    bytes.push_str(format!("--{boundary}--\r\n"));
    Ok(Body { content_type: format!("multipart/form-data; boundary={boundary}"), bytes })
}
