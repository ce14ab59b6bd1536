//! What a request presents.

use data_encoding::BASE64;
use mirage_proto::API_KEY_HEADER;
use mirage_types::{Errno, Error, Result};
use tonic::codegen::http::{HeaderMap, header::AUTHORIZATION};

/// A credential that has not been checked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    /// `authorization: Bearer …`: a minted token, a configured one or a JWT.
    Bearer(String),
    /// `authorization: Basic …`: a user and a password.
    Basic(String, String),
    /// `x-api-key: …`.
    ApiKey(String),
}

pub(super) fn rejected(why: impl std::fmt::Display) -> Error {
    Errno::KeyRejected.because(why)
}

impl Credential {
    pub(super) fn of(headers: &HeaderMap) -> Result<Option<Self>> {
        let read = match (headers.get(AUTHORIZATION), headers.get(API_KEY_HEADER)) {
            (None, None) => return Ok(None),
            (Some(value), None) => value.to_str().ok().and_then(Self::authorization),
            (None, Some(key)) => key.to_str().ok().map(|key| Self::ApiKey(key.to_owned())),
            (Some(_), Some(_)) => return Err(rejected("send a token or an API key, not both")),
        };
        read.map(Some).ok_or_else(|| rejected("expected 'Bearer TOKEN' or 'Basic BASE64'"))
    }

    fn authorization(value: &str) -> Option<Self> {
        let (scheme, rest) = value.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => Some(Self::Bearer(rest.trim().to_owned())),
            "basic" => {
                let pair = String::from_utf8(BASE64.decode(rest.trim().as_bytes()).ok()?).ok()?;
                pair.split_once(':')
                    .map(|(user, password)| Self::Basic(user.into(), password.into()))
            }
            _ => None,
        }
    }
}
