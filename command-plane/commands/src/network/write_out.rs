//! `curl --write-out`.

use std::time::Duration;

use bstr::ByteSlice;
use mirage_runtime::{Context, Result};

use super::transfer::Head;

/// What there is to tell of a transfer.
#[derive(Default)]
pub(super) struct Facts {
    /// The last answer, if one came.
    pub head: Option<Head>,
    pub redirects: usize,
    pub size: u64,
    pub time: Duration,
    /// The exit status that it leads to.
    pub status: u8,
    pub error: String,
}

impl Facts {
    fn variable(&self, name: &[u8]) -> Option<String> {
        let value = match (name, &self.head) {
            (b"http_code" | b"response_code", Some(head)) => head.status.as_str().to_owned(),
            (b"http_code" | b"response_code", None) => "000".to_owned(),
            (b"url_effective", Some(head)) => head.url.to_string(),
            (b"redirect_url", Some(head)) => head.location().map(String::from).unwrap_or_default(),
            (b"content_type", Some(head)) => {
                head.header("content-type").unwrap_or_default().as_bstr().to_string()
            }
            (b"url_effective" | b"redirect_url" | b"content_type", None) => String::new(),
            (b"num_redirects", _) => self.redirects.to_string(),
            (b"size_download", _) => self.size.to_string(),
            (b"time_total", _) => format!("{:.6}", self.time.as_secs_f64()),
            (b"exitcode", _) => self.status.to_string(),
            (b"errormsg", _) => self.error.clone(),
            _ => return None,
        };
        Some(value)
    }

    pub fn write(&self, ctx: &mut Context<'_>, mut format: &[u8]) -> Result<()> {
        loop {
            if let Some(inside) = format.strip_prefix(b"%{")
                && let Some((name, rest)) = inside.split_once_str("}")
            {
                match self.variable(name) {
                    Some(value) => ctx.stdout.put(value.as_bytes())?,
                    None => ctx
                        .warn(format_args!("unknown --write-out variable: '{}'", name.as_bstr()))?,
                }
                format = rest;
                continue;
            }
            let (byte, rest) = match format {
                [] => return Ok(()),
                [b'%', b'%', rest @ ..] => (b'%', rest),
                [b'\\', b'n', rest @ ..] => (b'\n', rest),
                [b'\\', b'r', rest @ ..] => (b'\r', rest),
                [b'\\', b't', rest @ ..] => (b'\t', rest),
                [byte, rest @ ..] => (*byte, rest),
            };
            ctx.stdout.put(&[byte])?;
            format = rest;
        }
    }
}
