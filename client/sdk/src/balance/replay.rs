//! A request's body that can be sent again from its start.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::Frame;
use parking_lot::Mutex;
use tonic::{Status, body::Body};

/// How much is kept. Flow control lets far less than this leave before a refusal arrives.
const MAX_KEPT: usize = 8 << 20;

/// Keeps what is sent, until it is dropped.
pub(super) struct Replay(Arc<Mutex<Shared>>);

struct Shared {
    /// `None` after its end.
    source: Option<Body>,
    /// All that has come from the source, unless that was too much.
    kept: Option<VecDeque<Bytes>>,
    size: usize,
    /// Only the latest attempt may take from the source.
    latest: u64,
}

impl Shared {
    /// Keeps a frame for the next attempt. If it cannot be kept, there can be no next attempt.
    fn keep(&mut self, frame: &Frame<Bytes>) {
        // One frame may pass the limit, so that a request of one message is always kept.
        let has_room = self.size < MAX_KEPT;
        if has_room && let Some(data) = frame.data_ref() {
            self.size += data.len();
            if let Some(kept) = &mut self.kept {
                kept.push_back(data.clone());
            }
        } else {
            self.kept = None;
        }
    }
}

struct Attempt {
    shared: Arc<Mutex<Shared>>,
    number: u64,
    /// What earlier attempts took from the source, and this one has yet to send.
    again: VecDeque<Bytes>,
}

impl Replay {
    pub(super) fn new(source: Body) -> Self {
        let source = Some(source);
        let kept = Some(VecDeque::new());
        Self(Arc::new(Mutex::new(Shared { source, kept, size: 0, latest: 0 })))
    }

    /// The body from its start, if that is still known.
    pub(super) fn rewind(&self) -> Option<Body> {
        let mut shared = self.0.lock();
        let again = shared.kept.clone()?;
        shared.latest += 1;
        Some(Body::new(Attempt { shared: self.0.clone(), number: shared.latest, again }))
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.0.lock().kept = None;
    }
}

impl http_body::Body for Attempt {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if let Some(data) = self.again.pop_front() {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        let shared = &mut *self.shared.lock();
        if shared.latest != self.number {
            return Poll::Ready(Some(Err(Status::cancelled("the request was sent again"))));
        }
        let Some(source) = &mut shared.source else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(source).poll_frame(context));
        match &frame {
            Some(Ok(frame)) => shared.keep(frame),
            Some(Err(_)) => shared.kept = None,
            None => shared.source = None,
        }
        Poll::Ready(frame)
    }
}
