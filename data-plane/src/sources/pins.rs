//! The answers of `ttl` and `cached` mounts.
//!
//! They are pinned in the store, so that every replica gives the same. A listing pins each of its entries,
//! and so also answers for the directories and files below it. An answer that was on its way during a
//! sync or a refresh may be from before it, so it is pinned only if the workspace's epoch has not moved.

use futures::{StreamExt, stream};
use mirage_backend::Found;
use mirage_types::{Consistency, Result, WalkItem, path};

use super::{Mount, MountTable, Sources, Walk};
use crate::store::{PinScope, Revision, Transaction, micros, now};

/// How many entries of a listing are pinned in one commit.
const BATCH: usize = 1000;

/// The pins of a mount, if it has any.
pub(super) fn scope(mount: &Mount) -> Option<PinScope<'_>> {
    let since = match mount.consistency {
        _ if !mount.can.remote => return None,
        Consistency::Lazy | Consistency::Always => return None,
        Consistency::Cached => 0,
        Consistency::Ttl => now().saturating_sub(micros(mount.ttl)),
    };
    Some(PinScope { mount: &mount.prefix, since, renews: mount.consistency == Consistency::Ttl })
}

/// The answer that is pinned for a path, if any.
pub(crate) fn pinned(tx: &Transaction<'_>, mount: &Mount, path: &str) -> Result<Option<Found>> {
    let Some(scope) = scope(mount) else { return Ok(None) };
    if let Some(found) = tx.pin(scope, path)? {
        return Ok(Some(found));
    }
    let is_unlisted =
        path != mount.prefix && tx.is_listing_pinned(scope, path::split(path).0, 1)?;
    Ok(is_unlisted.then_some(Found::Nothing))
}

/// Drops the pins at and below a path, and those of the directories above it.
pub(crate) fn unpin(tx: &Transaction<'_>, mounts: &MountTable, path: &str) {
    for mount in
        mounts.iter().filter(|it| matches!(it.consistency, Consistency::Ttl | Consistency::Cached))
    {
        tx.unpin(&mount.prefix, path);
    }
}

pub(super) async fn lookup(
    sources: &Sources,
    mount: &Mount,
    scope: PinScope<'_>,
    path: &str,
) -> Result<Found> {
    let Sources { store, workspace, .. } = sources;
    let (earlier, epoch) =
        store.read(workspace, |tx| Result::<_>::Ok((pinned(tx, mount, path)?, tx.epoch())))?;
    if let Some(found) = earlier {
        return Ok(found);
    }
    let checked = now();
    let found = sources.lookup_live(mount, path).await?;
    store.write(workspace, |tx| {
        // Under `cached` the first answer stands, and otherwise the last.
        if !scope.renews
            && let Some(first) = tx.pin(scope, path)?
        {
            return Ok(first);
        }
        if tx.epoch() == epoch {
            tx.add_pin(scope, path, 0, checked, &found)?;
        }
        Ok(found.clone())
    })
}

pub(super) async fn walk(
    sources: &Sources,
    mount: &Mount,
    scope: PinScope<'_>,
    directory: &str,
    max_depth: Option<u32>,
) -> Result<Walk> {
    let Sources { store, workspace, .. } = sources;
    let depth = max_depth.unwrap_or(u32::MAX);
    let (is_pinned, epoch) = store.read(workspace, |tx| {
        Result::<_>::Ok((tx.is_listing_pinned(scope, directory, depth)?, tx.epoch()))
    })?;
    let live = || sources.walk_live(mount, directory, max_depth);
    if !is_pinned && !pin_listing(sources, scope, directory, depth, epoch, live()).await? {
        return Ok(live());
    }
    let mut items = Vec::new();
    for (key, found) in store.read(workspace, |tx| tx.pins_below(scope, directory))? {
        if let (Found::At(stat), Some(path)) = (found, path::below(directory, &key))
            && path.split('/').count() <= depth as usize
        {
            items.push(WalkItem { path: path.to_owned(), stat: Ok(stat) });
        }
    }
    items.sort_by_cached_key(WalkItem::sort_key);
    Ok(stream::iter(items).map(Ok).boxed())
}

/// Pins a walk, and says whether it could.
async fn pin_listing(
    sources: &Sources,
    scope: PinScope<'_>,
    directory: &str,
    depth: u32,
    epoch: Revision,
    items: Walk,
) -> Result<bool> {
    let Sources { store, workspace, .. } = sources;
    let checked = now();
    let mut batches = items.chunks(BATCH);
    while let Some(batch) = batches.next().await {
        let mut entries = Vec::new();
        for item in batch {
            // A listing with a gap in it cannot say that a file is absent.
            let WalkItem { path: name, stat: Ok(stat) } = item? else { return Ok(false) };
            entries.push((path::join(directory, &name), Found::At(stat)));
        }
        store.write(workspace, |tx| {
            let mut current = entries.iter().filter(|_| tx.epoch() == epoch);
            current.try_for_each(|(path, found)| tx.add_pin(scope, path, 0, checked, found))
        })?;
    }
    store.write(workspace, |tx| {
        if tx.epoch() != epoch {
            return Ok(false);
        }
        if scope.renews {
            tx.unpin_older(scope, directory, depth, checked);
        }
        tx.add_pin(scope, directory, depth, checked, &Found::Nothing)?;
        Ok(true)
    })
}
