//! The request that the flags of `curl` describe.

use bstr::ByteSlice;
use mirage_runtime::{Args, Context, Error, Result};
use reqwest::Method;

use super::curl::Opt;
use super::form::{Body, encoded, multipart, read_file, text_or_file};
use super::transfer::{Request, duration};

/// The version of curl whose behaviour this follows.
pub(super) const VERSION: &str = "7.88.1";

const DEFAULT_MAX_REDIRECTS: u32 = 50;

pub(super) fn number(args: &Args<Opt>, flag: Opt, default: u32) -> Result<u32> {
    let Some(text) = args.value(flag) else { return Ok(default) };
    let invalid =
        |_| Error::fatal(format!("'{}': expected a proper numerical parameter", text.as_bstr()));
    text.to_str_lossy().parse().map_err(invalid)
}

/// All the pieces of `-d` and its like, joined.
pub(super) fn data(ctx: &mut Context<'_>, args: &Args<Opt>) -> Result<Option<Vec<u8>>> {
    let mut pieces = Vec::new();
    for (flag, value) in args.flags() {
        let Some(text) = value else { continue };
        pieces.push(match flag {
            Opt::Data if text.starts_with(b"@") => {
                text_or_file(ctx, text)?.replace("\r", "").replace("\n", "")
            }
            Opt::Data | Opt::Raw => text.to_vec(),
            Opt::Binary | Opt::Json => text_or_file(ctx, text)?,
            Opt::Encode => encoded(ctx, text)?,
            _ => continue,
        });
    }
    if pieces.is_empty() {
        return Ok(None);
    }
    let separator = if args.has(Opt::Json) { "" } else { "&" };
    Ok(Some(bstr::join(separator, pieces)))
}

fn set_body(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    data: Option<Vec<u8>>,
    request: &mut Request,
) -> Result<()> {
    let fields: Vec<_> = args.values(Opt::Form).collect();
    let upload = args.value(Opt::Upload);
    let body = match (data, upload, &fields[..]) {
        (None, None, []) => return Ok(()),
        (Some(bytes), None, []) => {
            let content_type = if args.has(Opt::Json) {
                "application/json"
            } else {
                "application/x-www-form-urlencoded"
            };
            Body { content_type: content_type.to_owned(), bytes }
        }
        (None, Some(name), []) => {
            Body { content_type: String::new(), bytes: read_file(ctx, name)? }
        }
        (None, None, _) => multipart(ctx, &fields)?,
        _ => return Err(Error::fatal("You can only select one HTTP request method")),
    };
    request.method = if upload.is_some() { Method::PUT } else { Method::POST };
    request.body = Some(body.bytes.into());
    request.set_header("content-type", body.content_type.as_bytes())
}

pub(super) fn request(
    ctx: &mut Context<'_>,
    args: &Args<Opt>,
    data: Option<Vec<u8>>,
) -> Result<Request> {
    let max_redirects = number(args, Opt::MaxRedirects, DEFAULT_MAX_REDIRECTS)?;
    let mut request = Request {
        method: if args.has(Opt::Head) { Method::HEAD } else { Method::GET },
        redirects: args.has(Opt::Location).then_some(max_redirects),
        keep_method: args.has(Opt::Method),
        https_only: args.has(Opt::Protocols),
        insecure: args.has(Opt::Insecure),
        total_time: duration(args.value(Opt::MaxTime))?,
        connect_time: duration(args.value(Opt::ConnectTime))?,
        ..Request::new(&format!("curl/{VERSION}"))?
    };
    set_body(ctx, args, data, &mut request)?;
    let mut header_texts = Vec::new();
    for (flag, value) in args.flags() {
        let value = value.unwrap_or_default();
        match flag {
            Opt::Method => request.set_method(value)?,
            Opt::Agent => request.set_header("user-agent", value)?,
            Opt::Referer => request.set_header("referer", value)?,
            Opt::Range => request.set_header("range", &[b"bytes=", value].concat())?,
            Opt::Json => request.set_header("accept", b"application/json")?,
            Opt::Compressed => request.set_header("accept-encoding", b"gzip")?,
            Opt::User => request.set_user(value)?,
            Opt::Cookie if value.contains(&b'=') => {
                request.set_header("cookie", &bstr::join("; ", args.values(flag)))?
            }
            Opt::Cookie => return Err(Error::fatal("option -b: cookie files are not supported")),
            Opt::Protocols if value != b"=https" => {
                return Err(Error::fatal("option --proto: only =https is supported"));
            }
            Opt::Header => header_texts.push(text_or_file(ctx, value)?),
            _ => {}
        }
    }
    // The headers of -H come last, so that they replace those of other flags.
    let lines = header_texts.iter().flat_map(|text| text.lines());
    request.set_headers(lines.filter(|line| !line.is_empty()))?;
    Ok(request)
}
