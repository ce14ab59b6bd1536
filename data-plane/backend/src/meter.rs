//! Counting what sources are asked, for the call on whose behalf they are asked.
//!
//! Backends are shared between calls, so the meter travels with the task. Work that moves to another
//! task, or into a stream that outlives its maker, takes it along by [`carry`] or [`carry_stream`].

use std::{sync::Arc, task::Poll};

use async_trait::async_trait;
use futures::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use mirage_loan::Ticket;
use mirage_types::{Range, Result, Stat, WalkItem};
use tracing::{Instrument, Span};

use crate::{
    Action, Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Outgoing, Presign,
    Publication,
};

/// Something that a call has cost.
#[derive(Clone, Copy, Debug)]
pub enum Cost<'a> {
    /// One request to a kind of source, such as `s3`, for an operation, such as `GetObject`.
    Request(&'static str, &'a str),
    /// Bytes received from a source.
    Read(u64),
    /// Bytes published to a source.
    Written(u64),
    /// A block that the cache had.
    Hit,
    /// A block that it fetched.
    Miss,
}

/// Where a call's costs go.
pub trait Meter: Send + Sync {
    /// Takes one.
    fn add(&self, cost: Cost<'_>);

    /// The workspaces that the call has passed, for [`mirage_proto::VIA_HEADER`].
    fn via(&self) -> String;
}

tokio::task_local! {
    static METER: Option<Arc<dyn Meter>>;
}

/// The meter of the work that is running.
pub fn current() -> Option<Arc<dyn Meter>> {
    METER.try_with(Clone::clone).ok().flatten()
}

/// Adds a cost to the current meter.
pub fn add(cost: Cost<'_>) {
    current().inspect(|meter| meter.add(cost));
}

/// Runs `work` on a meter.
pub fn scope<F: Future>(meter: Arc<dyn Meter>, work: F) -> impl Future<Output = F::Output> {
    METER.scope(Some(meter), work)
}

/// `work`, on the current meter and in the current span wherever it runs.
pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
    METER.scope(current(), work.in_current_span())
}

/// The stream that `open` gives, on a meter.
pub fn scope_stream<T: 'static>(
    meter: Arc<dyn Meter>,
    open: impl FnOnce() -> BoxStream<'static, T>,
) -> BoxStream<'static, T> {
    METER.sync_scope(Some(meter), || carry_stream(open()).boxed())
}

/// `items`, on the current meter. It lets go of both before it says that it has ended.
pub fn carry_stream<S: Stream + Unpin>(items: S) -> impl Stream<Item = S::Item> {
    let mut parts = Some((items, current()));
    stream::poll_fn(move |context| {
        let Some((items, meter)) = &mut parts else { return Poll::Ready(None) };
        let polled = METER.sync_scope(meter.clone(), || items.poll_next_unpin(context));
        if matches!(polled, Poll::Ready(None)) {
            parts = None;
        }
        polled
    })
}

/// Counts a request to a server, and gives the span for it. Nothing of its URL or headers is recorded.
pub(crate) fn request(source: &'static str, operation: &str, server: &str) -> Span {
    add(Cost::Request(source, operation));
    tracing::info_span!(
        "request",
        otel.name = format!("{source}.{operation}"),
        otel.kind = "client",
        server.address = server,
    )
}

fn counted(chunks: ByteStream) -> ByteStream {
    chunks.inspect_ok(|chunk| add(Cost::Read(chunk.len() as u64))).boxed()
}

/// Counts a backend's bytes. One that is remote counts its own requests; for a local one, each
/// operation is a request.
pub(crate) struct Counted<B>(pub(crate) B);

impl<B: Backend> Counted<B> {
    fn count(&self, operation: &str) {
        if !self.0.capabilities().remote {
            add(Cost::Request("local", operation));
        }
    }
}

#[async_trait]
impl<B: Backend> Backend for Counted<B> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn caches(&self, version: &str, size: u64) -> bool {
        self.0.caches(version, size)
    }

    async fn check(&self) -> Result<()> {
        self.0.check().await
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        self.count("lookup");
        self.0.lookup(key).await
    }

    async fn lookup_many(&self, keys: Vec<String>) -> Vec<Option<Found>> {
        let found = self.0.lookup_many(keys).await;
        found.iter().flatten().for_each(|_| self.count("lookup"));
        found
    }

    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>> {
        self.count("walk");
        self.0.walk(key, options)
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        self.count("read");
        let (stat, chunks) = self.0.read(key, range, version).await?;
        Ok((stat, counted(chunks)))
    }

    async fn select(&self, key: &str, selection: mirage_types::Selection) -> Result<ByteStream> {
        self.count("read");
        let chunks = self.0.select(key, selection).await?;
        Ok(counted(chunks))
    }

    async fn search(&self, key: &str, needles: &[bytes::Bytes]) -> Result<Option<ByteStream>> {
        let Some(chunks) = self.0.search(key, needles).await? else { return Ok(None) };
        Ok(Some(counted(chunks)))
    }

    async fn expect_reads(&self, keys: Vec<String>) {
        self.0.expect_reads(keys).await;
    }

    async fn read_lending(
        &self,
        key: &str,
        range: Range,
        ticket: Ticket,
    ) -> Result<(Stat, ByteStream)> {
        self.count("read");
        let (stat, chunks) = self.0.read_lending(key, range, ticket).await?;
        Ok((stat, counted(chunks)))
    }

    async fn read_small(
        &self,
        keys: Vec<String>,
        sieve: crate::Sieve,
    ) -> Vec<Option<(Stat, bytes::Bytes)>> {
        let files = self.0.read_small(keys, sieve).await;
        files.iter().flatten().for_each(|_| self.count("read"));
        add(Cost::Read(files.iter().flatten().filter_map(|(stat, _)| stat.size).sum()));
        files
    }

    async fn metadata(&self, key: &str, version: Option<&str>) -> Result<mirage_types::Metadata> {
        self.0.metadata(key, version).await
    }

    async fn outgoing(&self, key: &str) -> Result<Option<Outgoing>> {
        self.count("lookup");
        self.0.outgoing(key).await
    }

    async fn read_kept(&self, key: &str, range: Range, id: &str) -> Result<(Stat, ByteStream)> {
        self.count("read");
        let (stat, chunks) = self.0.read_kept(key, range, id).await?;
        Ok((stat, counted(chunks)))
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        let size = |change: &Publication| {
            self.count("publish");
            match &change.action {
                Action::Put(content) => content.size(),
                Action::Append { content, kept } => content.size().saturating_sub(*kept),
                _ => 0,
            }
        };
        let sizes: Vec<u64> = batch.iter().map(size).collect();
        Box::pin(self.0.publish(batch).inspect(move |(index, outcome)| {
            if let (Outcome::Done(_), Some(&size)) = (outcome, sizes.get(*index)) {
                add(Cost::Written(size));
            }
        }))
    }

    async fn ignored_conditions(&self, key: &str) -> Result<Vec<&'static str>> {
        self.0.ignored_conditions(key).await
    }

    async fn presign(&self, key: &str, request: Presign) -> Result<String> {
        self.0.presign(key, request).await
    }
}
