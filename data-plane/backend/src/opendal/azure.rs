//! The attributes of a blob of Azure, as headers.

use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};
use mirage_types::{Errno, Metadata, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tonic::codegen::http::request::Parts;

use crate::metadata::Lock;

const USER_HEADER: &str = "x-ms-meta-";
const SCOPE_HEADER: &str = "x-ms-encryption-scope";
const HOLD_HEADER: &str = "x-ms-legal-hold";
const RETENTION_MODE_HEADER: &str = "x-ms-immutability-policy-mode";
const RETENTION_END_HEADER: &str = "x-ms-immutability-policy-until-date";

/// The attributes that are one header each: its name in a reply, and in a write.
const HEADERS: [(&str, &str, &str); 7] = [
    (Metadata::CONTENT_TYPE, "content-type", "x-ms-blob-content-type"),
    (Metadata::CONTENT_ENCODING, "content-encoding", "x-ms-blob-content-encoding"),
    (Metadata::CONTENT_DISPOSITION, "content-disposition", "x-ms-blob-content-disposition"),
    (Metadata::CONTENT_LANGUAGE, "content-language", "x-ms-blob-content-language"),
    (Metadata::CACHE_CONTROL, "cache-control", "x-ms-blob-cache-control"),
    (Metadata::STORAGE_CLASS, "x-ms-access-tier", "x-ms-access-tier"),
    (Metadata::KMS_KEY, SCOPE_HEADER, SCOPE_HEADER),
];

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
}

/// What the reply to a `HEAD` tells, which is all but the tags.
pub(super) fn attributes(headers: &HeaderMap) -> Metadata {
    let mut attributes = Metadata::default();
    for (name, header, _) in HEADERS {
        if let Some(value) = text(headers, header) {
            attributes.insert(name, value);
        }
    }
    // Such a blob follows its account's tier, and should go on doing so.
    if text(headers, "x-ms-access-tier-inferred") == Some("true") {
        attributes.remove(Metadata::STORAGE_CLASS);
    }
    // Our HTTP client reads and writes these names only in lower case. To Azure they are the same.
    for header in headers.keys().map(HeaderName::as_str) {
        if let Some(name) = header.strip_prefix(USER_HEADER) {
            let value = text(headers, header).unwrap_or_default();
            attributes.insert(format!("{}{name}", Metadata::USER), value);
        }
    }
    if headers.contains_key("x-ms-encryption-key-sha256") {
        attributes.insert(Metadata::ENCRYPTION, Metadata::CUSTOMER_KEY);
    }
    let mode = text(headers, RETENTION_MODE_HEADER).map(str::to_owned);
    let end = text(headers, RETENTION_END_HEADER)
        .and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
    let legal_hold = text(headers, HOLD_HEADER) == Some("true");
    Lock { legal_hold, retention: mode.zip(end), ..Lock::default() }.add_to(&mut attributes);
    attributes
}

pub(super) fn has_tags(headers: &HeaderMap) -> bool {
    text(headers, "x-ms-tag-count").is_some_and(|count| count != "0")
}

/// Adds the tags in a reply to Get Blob Tags. No tag can hold a character that XML escapes.
pub(super) fn add_tags(attributes: &mut Metadata, xml: &str) {
    fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
        let (_, rest) = xml.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0)
    }
    for tag in xml.split("<Tag>").skip(1) {
        if let Some(name) = element(tag, "Key") {
            let value = element(tag, "Value").unwrap_or_default();
            attributes.insert(format!("{}{name}", Metadata::TAG), value);
        }
    }
}

/// The headers that give a blob these attributes, and that OpenDAL does not send.
pub(super) fn headers(attributes: &Metadata, is_block: bool) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut tags = Vec::new();
    let escape = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let value_of =
        |text: &str| HeaderValue::from_str(text).map_err(|it| Errno::Invalid.because(it));
    for (name, value) in attributes.iter() {
        if let Some(user) = name.strip_prefix(Metadata::USER) {
            if user.contains(['-', '.']) || user.starts_with(|c: char| c.is_ascii_digit()) {
                let rule = "on Azure such a name is a letter or '_', and then those or digits";
                return Err(Errno::Invalid.because(format_args!("{name:?}: {rule}")));
            }
        } else if let Some(tag) = name.strip_prefix(Metadata::TAG) {
            tags.push(format!("{}={}", escape(tag), escape(value)));
        } else if let Some((_, _, header)) = HEADERS.iter().find(|(known, ..)| *known == name) {
            let is_sent_already = matches!(name, Metadata::CONTENT_TYPE | Metadata::CACHE_CONTROL);
            if !is_sent_already && (!is_block || *header == SCOPE_HEADER) {
                headers.insert(*header, value_of(value)?);
            }
        } else if name != Metadata::LOCK {
            return Err(Errno::Unsupported.because(format_args!("Azure has no attribute {name:?}")));
        }
    }
    if is_block {
        return Ok(headers);
    }
    if !tags.is_empty() {
        headers.insert("x-ms-tags", value_of(&tags.join("&"))?);
    }
    let lock = Lock::of(attributes);
    if lock.legal_hold {
        headers.insert(HOLD_HEADER, HeaderValue::from_static("true"));
    }
    if let Some((mode, end)) = &lock.retention {
        let end = DateTimePrinter::new().timestamp_to_rfc9110_string(end);
        let end = end.map_err(|error| Errno::Invalid.because(error))?;
        headers.insert(RETENTION_MODE_HEADER, value_of(mode)?);
        headers.insert(RETENTION_END_HEADER, value_of(&end)?);
    }
    Ok(headers)
}

/// An account's name and its key.
#[derive(Clone)]
#[cfg_attr(not(feature = "azure"), allow(dead_code, reason = "nothing is signed"))]
pub(super) struct SharedKey {
    pub(super) account: String,
    pub(super) key: String,
}

/// Signs a request anew after a change. Only a shared key's signature covers what is changed here.
pub(super) async fn sign_again(request: &mut Parts, key: Option<&SharedKey>) -> Result<()> {
    if !text(&request.headers, "authorization").is_some_and(|it| it.starts_with("SharedKey")) {
        return Ok(());
    }
    match key {
        #[cfg(feature = "azure")]
        Some(SharedKey { account, key }) => {
            use reqsign_azure_storage::{Credential, RequestSigner};
            use reqsign_core::{Context, SignRequest};
            let credential = Credential::with_shared_key(account, key);
            RequestSigner::new()
                .sign_request(&Context::new(), request, Some(&credential), None)
                .await
                .map_err(|_| Errno::Io.because("cannot sign a request to Azure"))
        }
        _ => Err(Errno::Unsupported.because(
            "to keep this blob's attributes, give the mount its key as the secret 'account_key'",
        )),
    }
}
