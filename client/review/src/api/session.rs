//! Getting in.

use std::sync::Arc;

use axum::extract::State;
use serde::Deserialize;

use super::wire::{Caller, Input, Reply, reply};
use crate::sign_in::Credentials;

/// Whether the page is to ask for a token, or needs its link.
pub(super) async fn method(State(credentials): State<Arc<Credentials>>) -> Reply {
    reply(&if credentials.link_key().is_some() { "link" } else { "token" })
}

#[derive(Deserialize)]
pub(super) struct Link {
    key: String,
}

pub(super) async fn exchange_link(
    State(credentials): State<Arc<Credentials>>,
    Input(link): Input<Link>,
) -> Reply {
    reply(&credentials.exchange(&link.key)?)
}

/// Who the planes take the caller for.
pub(super) async fn identity(Caller(client): Caller) -> Reply {
    reply(&client.check_access(&[], None).await?)
}
