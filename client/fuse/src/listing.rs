//! Reading a directory: one walk, whose entries also answer the lookups that follow.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fuser::FopenFlags;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_sdk::{Result, WalkItem};

use crate::{
    attributes::Found,
    directories::{Batches, MAX_NAMES},
    nodes::{FRESH, Ino, Node},
    tree::Tree,
};

/// `.` and `..` come first.
const DOTS: u64 = 2;

/// An open directory.
pub(crate) struct Listing {
    directory: Ino,
    batches: Batches,
    /// What has arrived, from the last offset that the kernel asked for.
    items: VecDeque<WalkItem>,
    /// How many items came before those.
    passed: u64,
    asked: Instant,
    is_begun: bool,
}

impl Listing {
    /// One that is listed when it is first read. Many directories are opened only to stand for their paths.
    fn unread(directory: Ino) -> Self {
        Self {
            directory,
            batches: stream::empty().boxed(),
            items: VecDeque::new(),
            passed: u64::MAX,
            asked: Instant::now(),
            is_begun: false,
        }
    }

    /// Drops the items that come before the one with this index, as far as they have arrived.
    fn skip_to(&mut self, index: u64) {
        let count = (index - self.passed).min(self.items.len() as u64);
        self.items.drain(..count as usize);
        self.passed += count;
    }
}

/// The items of a directory, and when they were asked for, if they are known.
fn known_items(node: &mut Node) -> Option<(Vec<WalkItem>, Instant)> {
    let entries = node.directory().fresh()?;
    let item = |(name, stat): (&String, &mirage_sdk::Stat)| WalkItem {
        path: name.clone(),
        stat: Ok(stat.clone()),
    };
    Some((entries.names.iter().map(item).collect(), entries.asked))
}

impl Tree {
    async fn list(&self, directory: Ino) -> Result<Listing> {
        let _paths = self.paths.read().await;
        let mut listing = Listing { passed: 0, ..Listing::unread(directory) };
        let known = if self.script.is_some() { self.node(directory, known_items)? } else { None };
        let mut items = Vec::new();
        if let Some(known) = known {
            (items, listing.asked) = known;
        } else if self.script.is_some() || self.is_quick_to_list(&self.path(directory)?) {
            (items, listing.batches) = self.gather(directory, MAX_NAMES).await?;
        } else {
            listing.batches = self.walk(directory).await?;
        }
        listing.items.extend(self.nodes.lock().own_children(directory)?);
        listing.items.extend(items.into_iter().filter(|item| self.is_shown(directory, item)));
        Ok(listing)
    }

    pub(crate) async fn opendir(&self, directory: Ino) -> Result<(u64, FopenFlags)> {
        if self.script.is_none() {
            let listing = self.list(directory).await?;
            return Ok((self.listings.add(listing.into()), FopenFlags::empty()));
        }
        let is_in_kernel =
            |node: &mut Node| node.directory().fresh().is_some_and(|it| it.is_in_kernel);
        let mut flags = FopenFlags::FOPEN_CACHE_DIR;
        flags.set(FopenFlags::FOPEN_KEEP_CACHE, self.node(directory, is_in_kernel)?);
        Ok((self.listings.add(Listing::unread(directory).into()), flags))
    }

    /// Gives `add` each name from `offset` on, with the offset of the next. It stops when `add`
    /// returns true, which means that the reply is full and the name was left out.
    pub(crate) async fn readdir(
        &self,
        number: u64,
        offset: u64,
        mut add: impl FnMut(&str, &Found, u64) -> bool,
    ) -> Result<()> {
        let listing = self.listings.get(number)?;
        let listing = &mut *listing.lock().await;
        let directory = listing.directory;
        let skipped = offset.saturating_sub(DOTS);
        let is_outdated = |asked: Instant| {
            self.node(directory, |node| node.is_touched_since(asked) || asked.elapsed() > FRESH)
        };
        let seeks_backwards = skipped < listing.passed;
        let starts_afresh = || -> Result<bool> {
            Ok(offset == 0 && (listing.is_begun || is_outdated(listing.asked)?))
        };
        if seeks_backwards || starts_afresh()? {
            *listing = self.list(directory).await?;
        }
        listing.is_begun = true;
        loop {
            listing.skip_to(skipped);
            if !listing.items.is_empty() {
                break;
            }
            let batch = match listing.batches.try_next().await {
                Ok(Some(batch)) => batch,
                Ok(None) => break,
                Err(error) => {
                    // The stream has ended, which a retry must not take for the end of the directory.
                    // This makes the retry seek backwards, and so list the directory again.
                    listing.passed = u64::MAX;
                    return Err(error);
                }
            };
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
        if listing.items.is_empty()
            && !is_outdated
            && let Some(entries) = nodes.get(directory)?.directory().fresh()
        {
            entries.is_in_kernel = entries.asked <= listing.asked;
        }
        for (next, item) in (listing.passed + DOTS + 1..).zip(&listing.items) {
            let stat = item.stat.clone()?;
            let ino = nodes.enter((directory, &item.path), (stat, None), listing.asked)?;
            let node = nodes.get(ino)?;
            let mut found = self.describe(ino, node);
            // One lifetime counts for the name and the attributes here.
            if !node.is_anchor {
                found.lifetime = found.lifetime.min(found.attributes_lifetime);
                if is_outdated {
                    found.lifetime = Duration::ZERO;
                }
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
        item.stat.is_ok() && self.nodes.lock().own_child(directory, &item.path).is_none()
    }
}
