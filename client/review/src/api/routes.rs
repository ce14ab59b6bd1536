//! The table of calls.

use std::sync::Arc;

use axum::{Router, extract::DefaultBodyLimit, routing::post};

use super::{changes, files, history, journal, publishing, session};
use crate::sign_in::Credentials;

/// Room for the approvals of some tens of thousands of files.
const MAX_REQUEST: usize = 8 << 20;

/// Anybody may send the key of a link, so that request gets little room.
const MAX_LINK_REQUEST: usize = 1 << 10;

pub(crate) fn routes(credentials: Arc<Credentials>) -> Router {
    let exchange_link = post(session::exchange_link).layer(DefaultBodyLimit::max(MAX_LINK_REQUEST));
    Router::new()
        .route("/sign-in-method", post(session::method))
        .route("/exchange-link", exchange_link)
        .route("/identity", post(session::identity))
        .route("/workspaces", post(changes::workspaces))
        .route("/counts", post(changes::counts))
        .route("/changes", post(changes::list))
        .route("/compare", post(changes::compare))
        .route("/discard", post(changes::discard))
        .route("/patch", post(files::patch))
        .route("/content", post(files::content))
        .route("/image", post(files::image))
        .route("/checks", post(publishing::checks))
        .route("/publish", post(publishing::publish))
        .route("/merge", post(history::merge))
        .route("/publications", post(history::publications))
        .route("/published-files", post(history::published_files))
        .route("/revert", post(history::revert))
        .route("/journal", post(journal::follow))
        .route("/cancel", post(journal::cancel))
        .layer(DefaultBodyLimit::max(MAX_REQUEST))
        .with_state(credentials)
}
