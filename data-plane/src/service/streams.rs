//! Cutting and packing streams into messages of a good size.

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use mirage_types::Result;

/// Packing stops here, so a message is at most this and one chunk.
const PACKED: usize = 128 << 10;

/// The most content in a message. Several fit in a stream's window, so one is on its way while the
/// last is read, and each stays in the processor's cache from one copy to the next.
pub(super) const PIECE: usize = 256 << 10;

/// `bytes` in pieces that fit a message. There is always at least one.
pub(super) fn pieces(bytes: Bytes) -> impl Iterator<Item = Bytes> {
    (0..bytes.len().max(1))
        .step_by(PIECE)
        .map(move |start| bytes.slice(start..bytes.len().min(start + PIECE)))
}

/// A stream's chunks, in pieces that fit a message.
pub(super) fn cut(chunks: impl Stream<Item = Result<Bytes>>) -> impl Stream<Item = Result<Bytes>> {
    chunks.map_ok(|chunk| stream::iter(pieces(chunk).map(Ok))).try_flatten()
}

/// Groups the items that are ready, so that many small ones share a message and none waits for another.
pub(super) fn pack<T: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    size: fn(&T) -> usize,
) -> impl Stream<Item = Result<Vec<T>>> {
    async_stream::try_stream! {
        let mut items = std::pin::pin!(items.peekable());
        while let Some(first) = items.try_next().await? {
            let mut bytes = size(&first);
            let mut group = vec![first];
            while bytes < PACKED && let Some(Some(Ok(next))) = items.as_mut().next_if(Result::is_ok).now_or_never() {
                bytes += size(&next);
                group.push(next);
            }
            yield group;
        }
    }
}
