//! Keeping other sites away from the page, and an agent's text from running in it.

use std::{fmt, str::FromStr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use mirage_sdk::{Errno, Error, Result};
use url::{Position, Url};

/// Only the page's own files load. Trusted Types with no policy make `innerHTML` and its like throw.
/// An image comes as a blob, since it is fetched with a credential.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A scheme, a host and a port, spelled as a browser spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// As in the header `Origin`.
    whole: String,
    /// As in the header `Host`.
    host: String,
}

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Errno::Invalid.because("an origin is http[s]://HOST[:PORT], with no path");
        let url = Url::parse(text).map_err(|_| invalid())?;
        let whole = url.origin().ascii_serialization();
        let is_bare = url.as_str() == format!("{whole}/");
        if !is_bare || !matches!(url.scheme(), "http" | "https") {
            return Err(invalid());
        }
        Ok(Self { whole, host: url[Position::BeforeHost..Position::AfterPort].to_owned() })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.whole)
    }
}

/// Why a request is not answered, if so.
fn refusal(origins: &[Origin], headers: &HeaderMap) -> Option<&'static str> {
    // Another site can point its own name at this server, but its requests then carry that name.
    let host = headers.get(header::HOST).map(HeaderValue::as_bytes).unwrap_or_default();
    if !origins.iter().any(|origin| host.eq_ignore_ascii_case(origin.host.as_bytes())) {
        return Some("the review page is not served under this host name: see --origin");
    }
    let named = headers.get(header::ORIGIN)?;
    if !origins.iter().any(|origin| *named == origin.whole) {
        return Some("the review page takes no request from another origin");
    }
    None
}

/// Stands in front of every route.
pub(crate) async fn protect(
    State(origins): State<Arc<[Origin]>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match refusal(&origins, request.headers()) {
        Some(why) => {
            tracing::warn!("refused a request: {why}");
            (StatusCode::FORBIDDEN, why).into_response()
        }
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_spelled_as_a_browser_spells_it() {
        let origin: Origin = "https://Review.Example.com:443/".parse().unwrap();
        assert_eq!(origin.whole, "https://review.example.com");
        assert_eq!(origin.host, "review.example.com");
        assert_eq!("http://[::1]:80".parse::<Origin>().unwrap().host, "[::1]");
    }

    #[test]
    fn an_origin_has_nothing_but_a_scheme_a_host_and_a_port() {
        for text in
            ["", "a.example", "ftp://a", "https://a/b", "https://u@a", "https://a?b", "null"]
        {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }
}
