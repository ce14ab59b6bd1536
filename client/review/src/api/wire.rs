//! How requests, replies and errors travel over HTTP.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt};
use mirage_sdk::{Client, Errno, Error, Resolution, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::sign_in::Credentials;

/// What a handler gives.
pub(super) type Reply = Result<Response, Failure>;

/// An error, which the page gets as `{"error": {"code", "message"}}`.
pub(super) struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

fn describe(error: &Error) -> String {
    json!({"error": {"code": error.errno().name(), "message": error.to_string()}}).to_string()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.errno() {
            Errno::KeyRejected => StatusCode::UNAUTHORIZED,
            Errno::AccessDenied | Errno::NotPermitted => StatusCode::FORBIDDEN,
            Errno::NotFound => StatusCode::NOT_FOUND,
            Errno::Stale | Errno::Busy | Errno::Again => StatusCode::CONFLICT,
            Errno::Io | Errno::Unreachable | Errno::TimedOut => StatusCode::BAD_GATEWAY,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, [(CONTENT_TYPE, "application/json")], describe(&self.0)).into_response()
    }
}

/// The client of whoever has made the request. A handler has no other way to the planes.
pub(super) struct Caller(pub(super) Client);

impl FromRequestParts<Arc<Credentials>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        credentials: &Arc<Credentials>,
    ) -> Result<Self, Failure> {
        Ok(Self(credentials.client_for(&parts.headers).await?))
    }
}

/// The JSON of a request.
pub(super) struct Input<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Input<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|rejection| Errno::Invalid.because(rejection.body_text()))?;
        let value = serde_json::from_slice(&body).map_err(|error| Errno::Invalid.because(error))?;
        Ok(Self(value))
    }
}

/// A request that names only a workspace.
#[derive(Deserialize)]
pub(super) struct InWorkspace {
    pub(super) workspace: String,
}

/// How the page spells a [`Resolution`].
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Settle {
    #[default]
    Report,
    Ours,
    Theirs,
    Merge,
}

impl From<Settle> for Resolution {
    fn from(settle: Settle) -> Self {
        match settle {
            Settle::Report => Self::Report,
            Settle::Ours => Self::Ours,
            Settle::Theirs => Self::Theirs,
            Settle::Merge => Self::Merge,
        }
    }
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Errno::Io.because(error))
}

/// A reply of one value.
pub(super) fn reply(value: &impl Serialize) -> Reply {
    Ok(([(CONTENT_TYPE, "application/json")], encode(value)?).into_response())
}

/// A reply of one line for each item, as it comes. An error is a line too.
pub(super) fn reply_lines<T: Serialize>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
) -> Reply {
    let lines = items.map(|item| {
        let line = item.and_then(|value| encode(&value)).unwrap_or_else(|error| describe(&error));
        Ok::<_, Infallible>(line + "\n")
    });
    // The second header asks a proxy such as nginx to pass each line on at once.
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(lines)).into_response())
}
