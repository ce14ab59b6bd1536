//! The HTTP client under a session.
//!
//! A server that turns a request away unread answers with an error that has no id. The library cannot tell
//! whose that is, and would wait on. Many servers say in this way that they have forgotten a session.

use std::{collections::HashMap, sync::Arc};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, JsonRpcMessage},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
            StreamableHttpResponseLimits,
        },
    },
};

use super::session::MAX_MESSAGE;

type Headers = HashMap<HeaderName, HeaderValue>;
type Answer<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct HttpClient(pub(super) reqwest::Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        let has_session = session.is_some();
        let id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_json_response_size = MAX_MESSAGE;
        limits.max_sse_event_size = MAX_MESSAGE;
        let post =
            self.0.post_message_with_response_limits(url, message, session, token, headers, limits);
        let mut reply = post.await?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut reply
            && refusal.id.is_none()
        {
            if has_session && refusal.error.message.to_lowercase().contains("session id") {
                return Err(StreamableHttpError::SessionExpired);
            }
            refusal.id = id;
        }
        Ok(reply)
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.0.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Answer<BoxedSseResponse> {
        self.0
            .get_stream_with_max_sse_event_size(
                url,
                session,
                last_event,
                token,
                headers,
                MAX_MESSAGE,
            )
            .await
    }
}
