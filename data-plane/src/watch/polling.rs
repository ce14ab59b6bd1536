//! Finding what has changed in the sources. Of all who watch a path, one polls each time.

use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use futures::TryStreamExt;
use mirage_backend::Found;
use mirage_types::{Errno, Result, Stat, WatchEvent, path};
use sha2::{Digest, Sha256};

use crate::{
    files::Workspace,
    sources::Mount,
    store::{Versions, json, later, now},
};

const MAX_FILES: usize = 100_000;

/// A bucket charges for each listing, and a service limits their rate.
const DIRECTORY_PERIOD: Duration = Duration::from_millis(500);
const BUCKET_PERIOD: Duration = Duration::from_secs(3);
const SERVICE_PERIOD: Duration = Duration::from_secs(60);

/// A source rests at least so many times as long as its poll has taken.
const REST: u32 = 10;

/// If a poll has not ended by then, as when its watcher has left, another begins.
const POLL_TIMEOUT: Duration = Duration::from_secs(30);

/// The mounts that have something at or below `top`, each with the path from which it does.
fn sources_of<'a>(workspace: &'a Workspace, top: &'a str) -> Vec<(&'a Mount, &'a str)> {
    let mounts = workspace.mounts();
    let own = mounts.find(top).map(|mount| (mount, top));
    let below =
        mounts.iter().filter(|it| it.prefix != top && path::below(top, &it.prefix).is_some());
    let all = own.into_iter().chain(below.map(|mount| (mount, mount.prefix.as_str())));
    all.filter(|(mount, top)| !mount.is_memory() && !mounts.hides(top)).collect()
}

fn period(mount: &Mount) -> Duration {
    match mount.can.remote {
        false => DIRECTORY_PERIOD,
        true if mount.location.is_bucket() => BUCKET_PERIOD,
        true => SERVICE_PERIOD,
    }
}

fn version(stat: Stat) -> String {
    match stat.version {
        Some(version) => version,
        None if stat.is_dir() => "directory".to_owned(),
        None => format!("{:?} {:?}", stat.size, stat.modified),
    }
}

async fn add_versions(
    workspace: &Workspace,
    mount: &Mount,
    top: &str,
    versions: &mut Versions,
) -> Result<()> {
    let Found::At(stat) = workspace.sources.lookup_live(mount, top).await? else { return Ok(()) };
    let is_listed = stat.is_dir() && mount.can.list;
    versions.insert(top.to_owned(), version(stat));
    if !is_listed {
        return Ok(());
    }
    let mounts = workspace.mounts();
    let mut items = workspace.sources.walk_live(mount, top, None);
    while let Some(item) = items.try_next().await? {
        let path = path::join(top, &item.path);
        if let Some(stat) =
            item.stat.ok().filter(|_| mounts.is_in(mount, &path) && !mounts.hides(&path))
        {
            versions.insert(path, version(stat));
        }
        if versions.len() > MAX_FILES {
            return Err(Errno::TooBig.because(format_args!(
                "a watch covers at most {MAX_FILES} files: name a path below it"
            )));
        }
    }
    Ok(())
}

fn events(old: &Versions, new: &Versions) -> Vec<WatchEvent> {
    let event =
        |path: &String, deleted| WatchEvent { path: path.clone(), deleted, in_source: true };
    let written = new.iter().filter(|(path, version)| old.get(*path) != Some(version));
    let deleted = old.keys().filter(|path| !new.contains_key(*path));
    written
        .map(|(path, _)| event(path, false))
        .chain(deleted.map(|path| event(path, true)))
        .collect()
}

/// Polls the sources of a path, if that is due and no other watcher does. It says whether this was the first poll.
pub(super) async fn poll_if_due(workspace: &Workspace, top: &str) -> Result<bool> {
    let sources = sources_of(workspace, top);
    let Some(period) = sources.iter().map(|(mount, _)| period(mount)).max() else {
        return Ok(false);
    };
    let store = workspace.store();
    let last = store.read(workspace.id(), |tx| tx.watch(top))?;
    let claim = later(POLL_TIMEOUT);
    if let Some((due, _)) = last
        && (due > now() || !store.move_poll(workspace.id(), top, due, claim)?)
    {
        return Ok(false);
    }
    let start = Instant::now();
    let mut versions = Versions::new();
    for (mount, from) in sources {
        add_versions(workspace, mount, from, &mut versions).await?;
    }
    let due = later(period.max(start.elapsed() * REST));
    let digest = HEXLOWER.encode(&Sha256::digest(json(&versions)?));
    let last_digest = last.map(|(_, digest)| digest);
    if last_digest.as_ref() != Some(&digest) {
        store.write(workspace.id(), |tx| {
            // Another poll has overtaken this one.
            if tx.watch(top)?.map(|(_, digest)| digest) != last_digest {
                return Ok(());
            }
            let events = tx.watched_versions(top)?.map(|old| events(&old, &versions));
            tx.note_poll(top, due, (&digest, &versions), &events.unwrap_or_default())
        })?;
    }
    store.move_poll(workspace.id(), top, claim, due)?;
    Ok(last_digest.is_none())
}
