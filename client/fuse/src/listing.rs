//! Reading a directory: one walk, whose entries also answer the lookups that follow.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_sdk::{Result, WalkItem};

use crate::{
    attributes::Found,
    nodes::{FRESH, Ino},
    tree::Tree,
};

/// `.` and `..` come first.
const DOTS: u64 = 2;

/// An open directory.
pub(crate) struct Listing {
    directory: Ino,
    batches: BoxStream<'static, Result<Vec<WalkItem>>>,
    /// What has arrived, from the last offset that the kernel asked for.
    items: VecDeque<WalkItem>,
    /// How many items came before those.
    passed: u64,
    asked: Instant,
    is_begun: bool,
}

impl Tree {
    async fn list(&self, directory: Ino) -> Result<Listing> {
        let _paths = self.paths.read().await;
        let asked = Instant::now();
        let walk = self.workspace.walk(&self.path(directory)?, Some(1)).await;
        let batches = walk.map_err(self.stale_if_absent(directory))?.fuse().boxed();
        Ok(Listing {
            directory,
            batches,
            items: VecDeque::new(),
            passed: 0,
            asked,
            is_begun: false,
        })
    }

    pub(crate) async fn opendir(&self, directory: Ino) -> Result<u64> {
        Ok(self.listings.add(self.list(directory).await?.into()))
    }

    /// Gives `add` each name from `offset` on, with the offset after it, until that says it is full.
    pub(crate) async fn readdir(
        &self,
        number: u64,
        offset: u64,
        mut add: impl FnMut(&str, &Found, u64) -> bool,
    ) -> Result<()> {
        let listing = self.listings.get(number)?;
        let listing = &mut *listing.lock().await;
        let (directory, skipped) = (listing.directory, offset.saturating_sub(DOTS));
        let is_outdated = |asked: Instant| {
            self.node(directory, |node| node.is_touched_since(asked) || asked.elapsed() > FRESH)
        };
        if skipped < listing.passed
            || (offset == 0 && (listing.is_begun || is_outdated(listing.asked)?))
        {
            *listing = self.list(directory).await?;
        }
        listing.is_begun = true;
        loop {
            let count = (skipped - listing.passed).min(listing.items.len() as u64);
            listing.items.drain(..count as usize);
            listing.passed += count;
            if !listing.items.is_empty() {
                break;
            }
            // A failure ends the stream, and must not pass for the end of the directory on a retry.
            let next =
                listing.batches.try_next().await.inspect_err(|_| listing.passed = u64::MAX)?;
            let Some(batch) = next else { break };
            listing.items.extend(batch.into_iter().filter(|item| self.is_shown(directory, item)));
        }
        let parent = self.node(directory, |node| node.parent())?;
        for (next, (name, ino)) in (1..).zip([(".", directory), ("..", parent)]) {
            if next > offset && add(name, &self.found(ino)?, next) {
                return Ok(());
            }
        }
        let is_outdated = is_outdated(listing.asked)?;
        let mut nodes = self.nodes.lock();
        for (next, item) in (listing.passed + DOTS + 1..).zip(&listing.items) {
            let stat = item.stat.clone()?;
            let ino = nodes.enter((directory, &item.path), (stat, None), listing.asked)?;
            let mut found = self.describe(ino, nodes.get(ino)?);
            if is_outdated {
                found.lifetime = Duration::ZERO;
            }
            if add(&item.path, &found, next) {
                nodes.forget(ino, 1);
                break;
            }
        }
        Ok(())
    }

    /// A directory has no way to carry an error for one entry, so that goes to the log.
    fn is_shown(&self, directory: Ino, item: &WalkItem) -> bool {
        if let Err(error) = &item.stat {
            let path = self.path_in(directory, &item.path).unwrap_or_default();
            tracing::warn!("{path} is left out of a listing: {error}");
        }
        item.stat.is_ok()
    }
}
