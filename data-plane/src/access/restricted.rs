//! A source, behind all that its mount forbids.
//!
//! A workspace checks the rules as it resolves a path. But a change may have been staged before a rule
//! was made, and a sync and a diff go straight to the source. So the source refuses for itself too.

use std::sync::Arc;

use async_stream::{stream, try_stream};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_backend::{
    Action, Backend, ByteStream, Capabilities, Found, ListOptions, Outcome, Presign, Publication,
    Sieve,
};
use mirage_loan::Ticket;
use mirage_types::{Errno, Error, Metadata, Range, Result, Stat, WalkItem, path};
use tokio::task::{block_in_place, spawn_blocking};

use mirage_rules::Rules;

use super::private::Screen;

type Walk = BoxStream<'static, Result<WalkItem>>;

/// How much of a mount the server's settings still allow.
#[derive(Clone)]
pub(crate) enum Allowance {
    /// All that its mode does.
    Full,
    /// Only reading, since its connection has been made read-only.
    Reading,
    /// Nothing, for this reason.
    Withdrawn(Error),
}

impl Allowance {
    pub(crate) fn check_read(&self) -> Result<()> {
        match self {
            Self::Full | Self::Reading => Ok(()),
            Self::Withdrawn(reason) => Err(reason.clone()),
        }
    }

    pub(crate) fn check_write(&self) -> Result<()> {
        match self {
            Self::Reading => Err(Errno::ReadOnly.because("its connection is read-only now")),
            _ => self.check_read(),
        }
    }
}

/// A backend that keeps to the rules and the allowance of its mount.
#[derive(Clone)]
pub(crate) struct Restricted {
    pub(crate) source: Arc<dyn Backend>,
    pub(crate) allowance: Allowance,
    pub(crate) rules: Arc<Rules>,
    /// For a directory of the host.
    pub(crate) screen: Option<Arc<Screen>>,
}

async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|error| Errno::Io.because(error))
}

fn ruled_out(verb: &str) -> Error {
    Errno::AccessDenied
        .because(format_args!("a path rule {verb} it: `mirage reset` drops what is staged there"))
}

impl Restricted {
    /// Fails unless the bytes of a file may be read.
    async fn check_open(&self, key: &str) -> Result<()> {
        self.check_read(key)?;
        if self.is_concealed(key).await? {
            return Err(Errno::NotFound.into());
        }
        if let Some(screen) = self.screen.clone() {
            let key = key.to_owned();
            unblock(move || screen.check(&key)).await??;
        }
        Ok(())
    }

    fn check_read(&self, key: &str) -> Result<()> {
        self.allowance.check_read()?;
        if !key.is_empty() && self.rules.hides(key) { Err(ruled_out("hides")) } else { Ok(()) }
    }

    fn check_write(&self, key: &str) -> Result<()> {
        self.allowance.check_write()?;
        if self.rules.protects(key) { Err(ruled_out("protects")) } else { Ok(()) }
    }

    /// This blocks.
    fn check_publication(&self, change: &Publication) -> Result<()> {
        // It only removes a receipt that Mirage itself has left.
        if matches!(change.action, Action::Forget) {
            return self.allowance.check_read();
        }
        self.check_write(&change.key)?;
        if let (Some(screen), Some(origin)) = (&self.screen, &change.known.origin) {
            screen.check_links(origin)?;
        }
        if let Some(original) = &change.inherits {
            self.check_read(original)?;
        }
        match &change.action {
            Action::Copy { from, .. } => self.check_read(from)?,
            // What is renamed may be a link.
            Action::Symlink(_) | Action::Rename { .. }
                if self.rules.leads_to_private(&change.key) =>
            {
                return Err(Errno::AccessDenied.because("Mirage looks for its own files below it"));
            }
            Action::Rename { from, .. } => {
                self.check_write(from)?;
                self.check_screen(from)?;
            }
            // Every action is named, so that one which takes a second key cannot go unchecked.
            Action::Put(_)
            | Action::Symlink(_)
            | Action::Append { .. }
            | Action::Forget
            | Action::SetAttributes
            | Action::MakeDirectory
            | Action::Delete
            | Action::RemoveDirectory => {}
        }
        self.check_screen(&change.key)
    }

    /// This blocks.
    fn check_screen(&self, key: &str) -> Result<()> {
        match &self.screen {
            Some(screen) => screen.check(key),
            None => Ok(()),
        }
    }

    async fn is_concealed(&self, key: &str) -> Result<bool> {
        let Some(screen) = self.screen.clone().filter(|_| Screen::may_conceal(key)) else {
            return Ok(false);
        };
        let key = key.to_owned();
        unblock(move || screen.conceals(&key)).await
    }

    /// A walk of `top` without what the screen conceals. What the rules hide is left for the workspace
    /// to drop, which must see it in order to refuse to move or remove a directory above it.
    fn screened(&self, top: &str, mut items: Walk) -> Walk {
        if let Err(error) = self.allowance.check_read() {
            return stream::iter([Err(error)]).boxed();
        }
        let Some(screen) = self.screen.clone() else { return items };
        let this = self.clone();
        let top = top.to_owned();
        Box::pin(try_stream! {
            if this.is_concealed(&top).await? {
                return;
            }
            let mut concealed: Option<String> = None;
            while let Some(item) = items.try_next().await? {
                // What is in a directory comes right after it.
                if concealed.as_ref().is_some_and(|above| path::below(above, &item.path).is_some()) {
                    continue;
                }
                if Screen::may_conceal(path::split(&item.path).1) {
                    let key = path::join(&top, &item.path);
                    let (directory, name) = path::split(&key);
                    if !this.rules.hides(&key) && block_in_place(|| screen.conceals_listed(directory, name)) {
                        concealed = Some(item.path);
                        continue;
                    }
                }
                yield item;
            }
        })
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods, reason = "a default would not reach the source")]
impl Backend for Restricted {
    fn capabilities(&self) -> Capabilities {
        self.source.capabilities()
    }

    fn caches(&self, version: &str, size: u64) -> bool {
        self.source.caches(version, size)
    }

    async fn check(&self) -> Result<()> {
        self.allowance.check_read()?;
        self.source.check().await
    }

    async fn lookup(&self, key: &str) -> Result<Found> {
        self.check_read(key)?;
        let found = self.source.lookup(key).await?;
        let found_at = match &found {
            Found::Nothing | Found::Unseen(_) => return Ok(found),
            Found::At(_) => key,
            Found::Blocked { length, .. } => key.get(..*length).unwrap_or(key),
        };
        if self.is_concealed(found_at).await? { Ok(Found::Nothing) } else { Ok(found) }
    }

    async fn lookup_many(&self, keys: Vec<String>) -> Vec<Option<Found>> {
        // What is not given here is left to `lookup`, which says why not.
        let needs_a_look = |key: &String| self.screen.is_some() && Screen::may_conceal(key);
        if keys.iter().any(|key| self.check_read(key).is_err() || needs_a_look(key)) {
            return Vec::new();
        }
        let mut all = self.source.lookup_many(keys).await;
        for found in &mut all {
            found.take_if(|found| matches!(found, Found::Blocked { .. }));
        }
        all
    }

    fn walk(&self, key: &str, options: ListOptions) -> Walk {
        self.screened(key, self.source.walk(key, options))
    }

    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)> {
        self.check_open(key).await?;
        self.source.read(key, range, version).await
    }

    async fn read_lending(
        &self,
        key: &str,
        range: Range,
        ticket: Ticket,
    ) -> Result<(Stat, ByteStream)> {
        self.check_open(key).await?;
        self.source.read_lending(key, range, ticket).await
    }

    async fn select(&self, key: &str, selection: mirage_types::Selection) -> Result<ByteStream> {
        self.check_read(key)?;
        self.source.select(key, selection).await
    }

    async fn search(&self, key: &str, needles: &[Bytes]) -> Result<Option<ByteStream>> {
        self.check_read(key)?;
        self.source.search(key, needles).await
    }

    async fn expect_reads(&self, mut keys: Vec<String>) {
        keys.retain(|key| self.check_read(key).is_ok());
        if !keys.is_empty() {
            self.source.expect_reads(keys).await;
        }
    }

    async fn read_small(&self, keys: Vec<String>, mut sieve: Sieve) -> Vec<Option<(Stat, Bytes)>> {
        // What is not given here is left to `read`, which says why not.
        if keys.iter().any(|key| self.check_read(key).is_err()) {
            return Vec::new();
        }
        if let Some(screen) = self.screen.clone() {
            sieve = sieve.opening_only(move |key, stat| screen.may_open(key, stat));
        }
        self.source.read_small(keys, sieve).await
    }

    async fn metadata(&self, key: &str, version: Option<&str>) -> Result<Metadata> {
        self.check_read(key)?;
        self.source.metadata(key, version).await
    }

    async fn outgoing(&self, key: &str) -> Result<Option<mirage_backend::Outgoing>> {
        self.check_read(key)?;
        self.source.outgoing(key).await
    }

    async fn read_kept(&self, key: &str, range: Range, id: &str) -> Result<(Stat, ByteStream)> {
        self.check_read(key)?;
        self.source.read_kept(key, range, id).await
    }

    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        let this = self.clone();
        Box::pin(stream! {
            let verdicts: Vec<_> =
                block_in_place(|| batch.iter().map(|change| this.check_publication(change)).collect());
            let is_cancelled = this.capabilities().commits && verdicts.iter().any(Result::is_err);
            let mut allowed = Vec::new();
            let mut indices = Vec::new();
            for (index, (change, verdict)) in batch.into_iter().zip(verdicts).enumerate() {
                match verdict {
                    Err(error) if change.repeated => yield (index, Outcome::Failed(error)),
                    Err(error) => yield (index, Outcome::NotMade(error)),
                    Ok(()) if is_cancelled => yield (index, Outcome::Failed(Errno::Cancelled.into())),
                    Ok(()) => {
                        allowed.push(change);
                        indices.push(index);
                    }
                }
            }
            if allowed.is_empty() {
                return;
            }
            let mut outcomes = this.source.publish(allowed);
            while let Some((position, outcome)) = outcomes.next().await {
                if let Some(&index) = indices.get(position) {
                    yield (index, outcome);
                }
            }
        })
    }

    async fn ignored_conditions(&self, key: &str) -> Result<Vec<&'static str>> {
        self.check_write(key)?;
        self.source.ignored_conditions(key).await
    }

    async fn presign(&self, key: &str, request: Presign) -> Result<String> {
        self.check_read(key)?;
        if request.write {
            self.check_write(key)?;
        }
        self.source.presign(key, request).await
    }
}
