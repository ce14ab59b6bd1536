//! Making calls, and making them again when the connection fails.

use std::error::Error as _;

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_proto::from_status;
use mirage_retry::{Backoff, Retry};
use mirage_types::{Error, Result};
use tonic::{Code, Response, Status, Streaming};

/// Whether a call broke off with no word from the server. Then its status was made on this side: it
/// has a source, or it complains of a reply that was cut short.
pub(crate) fn is_lost(status: &Status) -> bool {
    status.source().is_some()
        || matches!(status.code(), Code::Unknown | Code::Internal) && status.details().is_empty()
}

/// An id that no other request has.
pub fn request_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn failure(status: Status) -> Error {
    from_status(&status)
}

/// Makes a call that is safe to repeat.
pub(crate) async fn persist<T, F>(mut call: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut backoff = Backoff::default();
    loop {
        match call().await {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) if is_lost(&status) && backoff.wait(Retry::Disconnected).await => {}
            Err(status) => return Err(failure(status)),
        }
    }
}

/// Makes a call that is safe to repeat: `call!(link, Service::method, request)`.
macro_rules! call {
    ($link:expr, $service:ident::$method:ident, $request:expr) => {{
        let request = $request;
        $crate::link::persist(|| {
            let mut service =
                $service::new($link.clone()).max_decoding_message_size(mirage_proto::MAX_MESSAGE);
            let request = request.clone();
            async move { service.$method(request).await }
        })
        .await
    }};
}
pub(crate) use call;

/// As [`call`], for a stream of content. The request is made anew for each attempt.
macro_rules! call_for_content {
    ($link:expr, $service:ident::$method:ident, $request:expr) => {{
        use mirage_proto::content::{receive, receiving};
        $crate::link::persist(|| {
            let mut service = $service::new(receiving($link.clone()));
            let request = $request;
            async move { Ok(tonic::Response::new(receive(service.$method(request).await?))) }
        })
        .await
    }};
}
pub(crate) use call_for_content;

/// The messages of a reply.
pub(crate) fn messages<T: Send + 'static>(replies: Streaming<T>) -> BoxStream<'static, Result<T>> {
    replies.map_err(failure).boxed()
}

/// Every item of a listing. `page` is given a token, and answers with items and the next token.
pub(crate) async fn all_pages<T, F>(mut page: impl FnMut(String) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<(Vec<T>, String)>>,
{
    let mut all = Vec::new();
    let mut token = String::new();
    loop {
        let (items, next) = page(token).await?;
        all.extend(items);
        if next.is_empty() {
            return Ok(all);
        }
        token = next;
    }
}
