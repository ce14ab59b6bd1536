//! Reading from a peer that may go on sending without getting anywhere.
//!
//! A timeout fires only when the work under it gives way. HTTP/2 hands over what it has buffered and
//! never gives way, so a peer that sends faster than we read would hold a thread for ever. And a
//! message or a page that brings nothing must not pass for a sign of life.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use mirage_types::{Errno, Result};
use tokio::task::coop;

/// A service may answer with an empty page where much was deleted or is hidden, but not this often.
const MAX_IDLE_PAGES: u32 = 1000;

/// The same items, with a turn for timers and other tasks every so often.
pub(crate) fn cooperative<S: Stream>(items: S) -> impl Stream<Item = S::Item> + Unpin {
    let mut items = Box::pin(items);
    stream::poll_fn(move |context: &mut Context<'_>| {
        let turn = ready!(coop::poll_proceed(context));
        let item = ready!(items.poll_next_unpin(context));
        turn.made_progress();
        Poll::Ready(item)
    })
}

/// The chunks that hold any bytes. To a timeout, a run of empty ones is silence.
pub(crate) fn nonempty<E>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> impl Stream<Item = Result<Bytes, E>> + Unpin {
    cooperative(chunks).try_filter(|chunk| future::ready(!chunk.is_empty()))
}

/// How many pages in a row have brought nothing new.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IdlePages(u32);

impl IdlePages {
    /// Counts a page that is not the last. Fails once the list has stopped getting anywhere.
    pub(crate) fn count(&mut self, has_news: bool) -> Result<()> {
        self.0 = if has_news { 0 } else { self.0 + 1 };
        if self.0 < MAX_IDLE_PAGES {
            return Ok(());
        }
        Err(Errno::Io.because(format_args!(
            "the source sent {MAX_IDLE_PAGES} pages in a row with nothing new"
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn endless_empty_chunks_let_a_timeout_fire() {
        let mut chunks = nonempty(stream::repeat(Ok::<_, ()>(Bytes::new())));
        assert!(tokio::time::timeout(Duration::from_millis(10), chunks.next()).await.is_err());
    }

    #[test]
    fn only_an_unbroken_run_of_idle_pages_ends_a_list() {
        let mut idle = IdlePages::default();
        for _ in 0..2 {
            idle.count(true).unwrap();
            (1..MAX_IDLE_PAGES).for_each(|_| idle.count(false).unwrap());
        }
        assert!(idle.count(false).is_err());
    }
}
