//! Whose credential a request is made with.
//!
//! There are no cookies, since a browser would also send those to every other port of the host. The page
//! keeps its secret in the storage of its own origin, and sends it as a bearer token.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use data_encoding::HEXLOWER;
use mirage_sdk::{Client, Errno, Result};
use mirage_transport::auth::{Arrival, Gate, Origin};
use subtle::ConstantTimeEq;

/// How a person gets in.
pub enum SignIn {
    /// With a link that works once.
    Link {
        /// Makes all the calls of whoever has opened the link.
        client: Client,
    },
    /// With a token of the planes, which goes with each of that person's calls.
    Token {
        /// A client that has no credential of its own.
        anonymous: Client,
        /// Turns away a token that the planes do not know. Planes without authentication would
        /// take any text for one.
        gate: Arc<dyn Gate>,
    },
}

/// What the server checks requests against.
pub(crate) enum Credentials {
    Link { client: Client, key: String, is_used: AtomicBool, session: String },
    Token { anonymous: Client, gate: Arc<dyn Gate> },
}

fn new_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Errno::Io.because(error))?;
    Ok(HEXLOWER.encode(&bytes))
}

fn is_same_secret(given: &str, wanted: &str) -> bool {
    given.as_bytes().ct_eq(wanted.as_bytes()).into()
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let token = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?.trim();
    (!token.is_empty()).then_some(token)
}

impl Credentials {
    pub(crate) fn new(sign_in: SignIn) -> Result<Self> {
        Ok(match sign_in {
            SignIn::Link { client } => Self::Link {
                client,
                key: new_secret()?,
                is_used: AtomicBool::new(false),
                session: new_secret()?,
            },
            SignIn::Token { anonymous, gate } => Self::Token { anonymous, gate },
        })
    }

    /// The secret of the one-time link, if there is one.
    pub(crate) fn link_key(&self) -> Option<&str> {
        match self {
            Self::Link { key, .. } => Some(key),
            Self::Token { .. } => None,
        }
    }

    /// Gives the session's secret for the link's, once.
    pub(crate) fn exchange(&self, given: &str) -> Result<&str> {
        let Self::Link { key, is_used, session, .. } = self else {
            return Err(Errno::KeyRejected.because("this page has no links: sign in with a token"));
        };
        if !is_same_secret(given, key) {
            return Err(Errno::KeyRejected.because("this link is not of the page that runs now"));
        }
        if is_used.swap(true, Ordering::SeqCst) {
            tracing::warn!("refused the one-time link, which has been used");
            return Err(Errno::KeyRejected.because("this link has been used already"));
        }
        Ok(session)
    }

    /// The client that makes the calls of a request.
    pub(crate) async fn client_for(&self, headers: &HeaderMap) -> Result<Client> {
        match (self, bearer_token(headers)) {
            (Self::Token { anonymous, gate }, Some(token)) => {
                // The gate is shown only the header that the calls will carry.
                let mut credential = HeaderMap::new();
                credential.insert(AUTHORIZATION, headers[AUTHORIZATION].clone());
                gate.admit(&Arrival {
                    origin: Origin::Network,
                    method: "review",
                    headers: &credential,
                })
                .await?;
                anonymous.with_token(token)
            }
            (Self::Link { client, session, .. }, Some(given)) if is_same_secret(given, session) => {
                Ok(client.clone())
            }
            _ => Err(Errno::KeyRejected.because("you are not signed in")),
        }
    }
}
