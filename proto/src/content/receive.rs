//! The client's end.

use std::{collections::VecDeque, sync::Arc};

use async_stream::try_stream;
use bytes::{Buf, Bytes};
use futures::StreamExt;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tonic::{Code, Status, Streaming, body::Body, codegen::http};
use tower::ServiceExt;

use super::{
    Carrier, Messages,
    carrier::{LARGE, Wrap, head},
};
use crate::{Link, MAX_MESSAGE};

/// A flag for compression, and a length.
const PREFIX: usize = 5;

/// A body that was kept from tonic.
#[derive(Clone)]
struct WithheldBody(Arc<Mutex<Body>>);

/// A link for one streaming call, whose response must go to [`receive`].
pub fn receiving(link: Link) -> Link {
    Link::new(link.map_response(|mut response: http::Response<Body>| {
        // A reply that is only a status, or that comes from a proxy, is left for tonic to report.
        if response.status() == http::StatusCode::OK
            && !response.headers().contains_key(Status::GRPC_STATUS)
        {
            let body = std::mem::take(response.body_mut());
            response.extensions_mut().insert(WithheldBody(Arc::new(Mutex::new(body))));
        }
        response
    }))
}

/// The messages of a response. One that is only content may come as several.
pub fn receive<T: Carrier>(mut response: tonic::Response<Streaming<T>>) -> Messages<T> {
    let Some(WithheldBody(body)) = response.extensions_mut().remove() else {
        return response.into_inner().boxed();
    };
    decode(std::mem::take(&mut body.lock()))
}

pub(super) fn decode<T: Carrier>(body: Body) -> Messages<T> {
    let mut source = Source { body, frames: VecDeque::new(), size: 0 };
    Box::pin(try_stream! {
        while let Some(size) = source.next_message().await? {
            match source.shape::<T>(size) {
                Some((start, make)) => {
                    source.take(start);
                    for piece in source.pieces(size - start) {
                        yield make(piece);
                    }
                }
                None => {
                    let message = T::decode(source.take(size));
                    yield message.map_err(|error| Status::internal(error.to_string()))?;
                }
            }
        }
    })
}

/// A body, and those of its bytes that have come and are not yet used.
struct Source {
    body: Body,
    frames: VecDeque<Bytes>,
    size: usize,
}

impl Source {
    /// Waits for all of the next message, and gives its size. HTTP/2 lets the sender go on by as much
    /// as is taken, so taking parts of messages would make its frames ever smaller.
    async fn next_message(&mut self) -> Result<Option<usize>, Status> {
        if let Some(status) = self.fill(PREFIX).await? {
            if self.size > 0 {
                return Err(cut_short());
            }
            return if status.code() == Code::Ok { Ok(None) } else { Err(status) };
        }
        let mut prefix = self.take(PREFIX);
        let compressed = prefix.get_u8();
        let size = prefix.get_u32() as usize;
        if compressed != 0 {
            return Err(Status::internal("a message is compressed, which was not asked for"));
        }
        if size > MAX_MESSAGE {
            let text = format!("a message has {size} bytes, and the limit is {MAX_MESSAGE}");
            return Err(Status::out_of_range(text));
        }
        let has_ended_early = self.fill(size).await?.is_some();
        if has_ended_early {
            return Err(cut_short());
        }
        Ok(Some(size))
    }

    /// Waits until `size` bytes have come. If the reply ends first, gives its status.
    async fn fill(&mut self, size: usize) -> Result<Option<Status>, Status> {
        while self.size < size {
            let frame = self.body.frame().await.ok_or_else(no_status)??;
            if let Some(trailers) = frame.trailers_ref() {
                return Status::from_header_map(trailers).map(Some).ok_or_else(no_status);
            }
            let data = frame.into_data().unwrap_or_default();
            self.size += data.len();
            if !data.is_empty() {
                self.frames.push_back(data);
            }
        }
        Ok(None)
    }

    /// If the next message is large and only content: where that starts, and how to wrap it.
    fn shape<T: Carrier>(&self, size: usize) -> Option<(usize, Wrap<T>)> {
        if size < LARGE {
            return None;
        }
        for &(fields, make) in T::SHAPES {
            let start = head(fields, size).len();
            let expected_head = head(fields, size - start);
            let actual_head = self.frames.iter().flatten().take(start);
            if actual_head.eq(&expected_head) {
                return Some((start, make));
            }
        }
        None
    }

    /// The next bytes, as they came.
    fn pieces(&mut self, mut size: usize) -> impl Iterator<Item = Bytes> {
        std::iter::from_fn(move || {
            if size == 0 {
                return None;
            }
            let first = self.frames.front_mut()?;
            let piece = first.split_to(size.min(first.len()));
            self.frames.pop_front_if(|first| first.is_empty());
            size -= piece.len();
            self.size -= piece.len();
            Some(piece)
        })
    }

    /// The next bytes, which are copied only if they span frames.
    fn take(&mut self, size: usize) -> Bytes {
        if self.frames.front().is_some_and(|first| first.len() >= size) {
            return self.pieces(size).next().unwrap_or_default();
        }
        self.pieces(size).collect::<Vec<_>>().concat().into()
    }
}

fn cut_short() -> Status {
    Status::internal("the reply ended inside a message")
}

fn no_status() -> Status {
    Status::unknown("the reply ended without a status")
}
