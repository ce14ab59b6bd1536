//! Changing a WebDAV server, whose `PUT` shows half a file and whose `DELETE` takes a whole tree.

use std::{future::ready, time::Duration};

use futures::TryStreamExt;
use mirage_types::{Errno, Result};
use opendal::Buffer;
use parking_lot::Mutex;

use super::{failure::failure, store::Store, transport::Purpose};
use crate::{
    Expect, Found, Publication,
    adapter::{Files, Upload, coarse, staging},
};

/// What a directory's name ends in while it is removed. Listings show it, in case it is left with files.
pub(super) const ASIDE: &str = ".mirage-removed";

/// How often a file is written again for a later time than that of the one it replaces.
const REWRITES: usize = 4;
const REWRITE_PAUSE: Duration = Duration::from_millis(400);

/// The waits, in milliseconds, between the looks for an upload that was cut off.
const ABANDON_PAUSES: [u64; 3] = [100, 300, 900];

pub(super) async fn put(store: &Store, upload: &Upload<'_>) -> Result<String> {
    let path = store.file(&upload.change.key)?;
    let temporary = store.file(&staging::key(upload.change))?;
    let gone = || Errno::Io.because("the file that was just written is not there, or not whole");
    let mut rewrites = 0;
    let written = loop {
        // OpenDAL would hold the whole file for its one `PUT`.
        let body = Mutex::new(Some(upload.chunks()));
        let operator = store.operator_for(Purpose::Upload { body, size: upload.size() });
        operator.write(&temporary, Buffer::new()).await.map_err(failure)?;
        let written = store.stat(&temporary).await?.filter(|it| it.size == Some(upload.size()));
        let written = written.ok_or_else(gone)?;
        // Two contents of one size that are written in one second would have the same version.
        let is_ambiguous = written.version.as_deref().is_some_and(coarse::is_coarse)
            && upload.current.is_some_and(|old| old.modified == written.modified);
        if !is_ambiguous || rewrites == REWRITES {
            break written;
        }
        rewrites += 1;
        tokio::time::sleep(REWRITE_PAUSE).await;
    };
    // So that a write by someone else, just after ours shows, gets another version.
    coarse::wait_until_settled(&written).await;
    upload.confirm().await?;
    upload.begin_commit();
    let may_overwrite = upload.change.expect != Expect::Absent;
    let operator = store.operator_for(Purpose::Rename { may_overwrite });
    operator.rename(&temporary, &path).await.map_err(failure)?;
    // A rename may change an ETag. If someone else's file is there already, its version must not
    // become the base of the next change.
    let now = store.stat(&path).await?.ok_or_else(gone)?;
    let is_ours = now.version == written.version || upload.is_at_source(&now).await?;
    if is_ours { now.version } else { written.version }.ok_or_else(gone)
}

/// Removes a change's upload, and says whether there was one.
pub(super) async fn tidy(store: &Store, change: &Publication) -> Result<bool> {
    let key = staging::key(change);
    if !matches!(store.lookup(&key).await?, Found::At(_)) {
        return Ok(false);
    }
    store.operator.delete(&store.file(&key)?).await.map_err(failure)?;
    Ok(true)
}

/// A server may store what it got of a `PUT` only once it notices that the connection has closed, and
/// may hold it locked until then. No reply says when that is, so this looks several times.
pub(super) async fn abandon(store: &Store, change: &Publication) -> Result<bool> {
    let mut was_there = false;
    for pause in ABANDON_PAUSES {
        was_there |= tidy(store, change).await.unwrap_or(false);
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    Ok(tidy(store, change).await? || was_there)
}

/// Removes a directory if it is empty. It is first moved aside, where no writer can reach it, and
/// looked into there. If a file has just entered it, it is moved back.
pub(super) async fn remove_directory(store: &Store, key: &str) -> Result<()> {
    let aside = format!("{key}{ASIDE}");
    // An earlier attempt may have been cut off.
    if is_directory(store, &aside).await? {
        remove_or_put_back(store, &aside).await?;
    }
    if !is_directory(store, key).await? || has_entries(store, key).await? {
        return Ok(());
    }
    move_directory(store, key, Purpose::MoveAside).await?;
    remove_or_put_back(store, &aside).await
}

async fn remove_or_put_back(store: &Store, aside: &str) -> Result<()> {
    if !has_entries(store, aside).await? {
        return store.operator.delete(&store.directory(aside)).await.map_err(failure);
    }
    move_directory(store, aside, Purpose::MoveBack).await.map_err(|error| {
        error.about(format_args!(
            "files entered the directory as it was removed, and are in {aside:?}"
        ))
    })
}

/// OpenDAL renames no directory, so the transport turns its `DELETE` into a `MOVE`.
async fn move_directory(store: &Store, key: &str, purpose: Purpose) -> Result<()> {
    store.operator_for(purpose).delete(&store.directory(key)).await.map_err(failure)
}

async fn is_directory(store: &Store, key: &str) -> Result<bool> {
    Ok(matches!(store.lookup(key).await?, Found::At(stat) if stat.is_dir()))
}

/// Uploads do not count. If one is still being written, its sync fails and its change stays staged.
async fn has_entries(store: &Store, key: &str) -> Result<bool> {
    store.entries(key).await?.try_any(|(name, _)| ready(!staging::is_upload(&name))).await
}
