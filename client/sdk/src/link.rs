//! Reaching a plane, and calling again when the connection fails.

use std::{error::Error as _, time::Duration};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_proto::{CONNECTION_WINDOW, FRAME, Link, WINDOW, from_status};
use mirage_types::{Errno, Error, Result};
use tonic::{Response, Status, Streaming, transport::Endpoint};
use tower::ServiceExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a call is repeated: enough for a server to restart, and too little to seem hung.
const PATIENCE: Duration = Duration::from_secs(3);

/// A link to the server at `http://HOST:PORT`, `HOST:PORT` or `unix:PATH`. It connects when it is
/// first used, and again whenever it has to.
pub fn connect(url: &str) -> Result<Link> {
    let full = if url.contains("://") || url.starts_with("unix:") {
        url.to_owned()
    } else {
        format!("http://{url}")
    };
    let invalid =
        || Errno::Invalid.because(format_args!("'{url}' is not http://HOST:PORT or unix:PATH"));
    if !full.starts_with("http://") && !full.starts_with("unix:") {
        return Err(invalid());
    }
    let channel = Endpoint::from_shared(full)
        .map_err(|_| invalid())?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(Duration::from_secs(20))
        .max_frame_size(FRAME)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .connect_lazy();
    let url = url.to_owned();
    Ok(Link::new(channel.map_request(crate::trace::propagate).map_err(move |error| {
        let cause =
            std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error);
        let error = Errno::Unreachable.because(format_args!("cannot reach {url}: {cause}"));
        let mut status = Status::unavailable(error.to_string());
        status.set_source(std::sync::Arc::new(error));
        status
    })))
}

pub(crate) fn request_id() -> String {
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
    let (mut first_failure, mut pause) = (None, Duration::from_millis(10));
    loop {
        match call().await {
            Ok(response) => return Ok(response.into_inner()),
            // A status with a source was made on this side: the server did not answer.
            Err(status)
                if status.source().is_some()
                    && first_failure.get_or_insert_with(tokio::time::Instant::now).elapsed()
                        < PATIENCE =>
            {
                tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                pause = (pause * 2).min(Duration::from_millis(300));
            }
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

/// The messages of a reply.
pub(crate) fn messages<T: Send + 'static>(replies: Streaming<T>) -> BoxStream<'static, Result<T>> {
    replies.map_err(failure).boxed()
}

/// Every item of a listing. `page` is given a token, and answers with items and the next token.
pub(crate) async fn all_pages<T, F>(mut page: impl FnMut(String) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<(Vec<T>, String)>>,
{
    let (mut all, mut token) = (Vec::new(), String::new());
    loop {
        let (items, next) = page(token).await?;
        all.extend(items);
        if next.is_empty() {
            return Ok(all);
        }
        token = next;
    }
}
