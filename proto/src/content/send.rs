//! The server's end.

use std::{sync::Arc, task::Poll};

use async_stream::stream;
use bytes::{BufMut, Bytes, BytesMut};
use futures::{Stream, StreamExt, poll};
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use tonic::{Status, body::Body, codegen::http};

use super::{
    Carrier, Messages,
    carrier::{LARGE, head},
};

/// Takes a reply's messages from tonic, and makes its body of them.
#[derive(Clone)]
struct Bypass(Arc<dyn Fn() -> Option<Body> + Send + Sync>);

/// A handler's reply. On a server without [`uncopied`], tonic encodes it.
pub fn reply<T: Carrier>(messages: Messages<T>) -> tonic::Response<Messages<T>> {
    let slot = Arc::new(Mutex::new(Some(messages)));
    // Whichever comes first takes the messages: `uncopied`, or tonic when it polls the stream.
    let take = move || slot.lock().take();
    let for_tonic = futures::stream::iter(std::iter::from_fn(take.clone())).flatten();
    let mut response = tonic::Response::new(for_tonic.boxed());
    let bypass = move || {
        let frames = frames(take()?).map(Ok::<_, Status>);
        Some(Body::new(StreamBody::new(frames)))
    };
    response.extensions_mut().insert(Bypass(Arc::new(bypass)));
    response
}

/// Gives a [`reply`] the body that does not copy. Any other response passes as it is.
pub fn uncopied(mut response: http::Response<Body>) -> http::Response<Body> {
    if let Some(Bypass(take_body)) = response.extensions_mut().remove()
        && let Some(body) = take_body()
    {
        *response.body_mut() = body;
    }
    response
}

/// Adds a message to `buffer`, apart from large content, which must be sent next.
fn encode<T: Carrier>(message: &T, buffer: &mut BytesMut) -> Option<Bytes> {
    let size = message.encoded_len();
    // Not compressed.
    buffer.put_u8(0);
    buffer.put_u32(size as u32);
    if let Some((fields, content)) = message.content()
        && content.len() >= LARGE
    {
        buffer.extend_from_slice(&head(fields, content.len()));
        return Some(content.clone());
    }
    buffer.reserve(size);
    message.encode_raw(buffer);
    None
}

/// Small messages that are ready share a frame, and none waits for another.
fn frames<T: Carrier>(mut messages: Messages<T>) -> impl Stream<Item = Frame<Bytes>> {
    stream! {
        let mut buffer = BytesMut::new();
        let status = loop {
            let next = match poll!(messages.next()) {
                Poll::Ready(next) => next,
                Poll::Pending => {
                    if !buffer.is_empty() {
                        yield Frame::data(buffer.split().freeze());
                    }
                    messages.next().await
                }
            };
            let content = match next {
                Some(Ok(message)) => encode(&message, &mut buffer),
                Some(Err(status)) => break status,
                None => break Status::ok(""),
            };
            if content.is_some() || buffer.len() >= LARGE {
                yield Frame::data(buffer.split().freeze());
            }
            if let Some(content) = content {
                yield Frame::data(content);
            }
        };
        drop(messages);
        if !buffer.is_empty() {
            yield Frame::data(buffer.freeze());
        }
        let mut trailers = status.into_http::<()>().into_parts().0.headers;
        trailers.remove(http::header::CONTENT_TYPE);
        yield Frame::trailers(trailers);
    }
}
