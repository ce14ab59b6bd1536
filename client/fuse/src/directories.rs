//! What is known of a directory's entries: for its link count and its time, and to spare calls.
//!
//! A listing is kept for a second, and the mount's own changes are made in it too. Only a script's mount
//! answers lookups from it, since any other must show at once what the shell has just made.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Instant,
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use jiff::Timestamp;
use mirage_sdk::{Result, Stat, WalkItem};

use crate::{
    nodes::{FRESH, Ino, Node},
    tree::Tree,
};

/// A listing with more names is not kept.
pub(crate) const MAX_NAMES: usize = 20_000;

/// A directory is listed at this many lookups, and again at each fourfold if it proved too long. A
/// remote source takes longer to list.
const FIRST_LISTING: usize = 2;
const FIRST_REMOTE_LISTING: usize = 8;

/// About how many names a listing gives in the time of one lookup.
const NAMES_PER_LOOKUP: usize = 256;

pub(crate) type Batches = BoxStream<'static, Result<Vec<WalkItem>>>;

/// All the entries of a directory.
pub(crate) struct Entries {
    pub(crate) names: BTreeMap<String, Stat>,
    pub(crate) asked: Instant,
    pub(crate) subdirectories: u32,
    /// The kernel has been given just these.
    pub(crate) is_in_kernel: bool,
}

/// What a node has only if it is a directory.
#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) entries: Option<Entries>,
    /// Stands for the names that it last had, after `entries` are gone.
    digest: Option<u64>,
    /// When its names were last seen to change.
    pub(crate) changed: Option<Timestamp>,
    /// The lookups and the opens that have asked the data plane since it was last listed.
    lookups: usize,
    pub(crate) opens: usize,
    /// When it last proved too long to keep.
    overflowed: Option<Instant>,
}

fn digest_of(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
}

impl Directory {
    /// Its entries, if they can be relied on.
    pub(crate) fn fresh(&mut self) -> Option<&mut Entries> {
        self.entries.as_mut().filter(|entries| entries.asked.elapsed() < FRESH)
    }

    pub(crate) fn keep(&mut self, names: BTreeMap<String, Stat>, asked: Instant) {
        let digest = names.keys().fold(0, |digest, name| digest ^ digest_of(name));
        if self.digest.replace(digest).is_some_and(|before| before != digest) {
            self.changed = Some(Timestamp::now());
        }
        let subdirectories = names.values().filter(|stat| stat.is_dir()).count() as u32;
        self.entries = Some(Entries { names, asked, subdirectories, is_in_kernel: false });
        self.lookups = 0;
    }

    /// Notes that this mount has put something at a name, or with `None` has removed it.
    pub(crate) fn set(&mut self, name: &str, stat: Option<Stat>) {
        self.changed = Some(Timestamp::now());
        let Some(entries) = &mut self.entries else {
            self.digest = None;
            return;
        };
        let is_there = stat.is_some();
        entries.is_in_kernel = false;
        entries.subdirectories += u32::from(stat.as_ref().is_some_and(Stat::is_dir));
        let before = match stat {
            Some(stat) => entries.names.insert(name.to_owned(), stat),
            None => entries.names.remove(name),
        };
        entries.subdirectories -= u32::from(before.as_ref().is_some_and(Stat::is_dir));
        if before.is_some() != is_there {
            self.digest = self.digest.map(|digest| digest ^ digest_of(name));
        }
    }
}

/// What a listing says of a name.
pub(crate) enum Listed {
    At(Stat, Instant),
    Absent,
    Unknown,
}

impl Tree {
    /// Whether a path lies in a directory of the data plane's machine, or in memory.
    pub(crate) fn is_quick_to_list(&self, path: &str) -> bool {
        self.mount_at(path)
            .is_none_or(|it| it.source == "memory" || it.source.starts_with("local:"))
    }

    /// What a script's mount knows of a name without asking.
    pub(crate) fn listed(&self, parent: Ino, name: &str) -> Listed {
        let look = |node: &mut Node| {
            let entries = node.directory().fresh()?;
            let stat = entries.names.get(name).cloned();
            Some(stat.map_or(Listed::Absent, |stat| Listed::At(stat, entries.asked)))
        };
        let known = self.script.as_ref().and_then(|_| self.node(parent, look).ok()?);
        known.unwrap_or(Listed::Unknown)
    }

    /// Lists a directory for the lookups to come, once there have been several in it.
    pub(crate) async fn note_lookup(&self, parent: Ino, path: &str) -> Result<()> {
        if self.script.is_none() {
            return Ok(());
        }
        let count = self.node(parent, |node| {
            node.directory().lookups += 1;
            node.directory().lookups
        })?;
        let first = if self.is_quick_to_list(path) { FIRST_LISTING } else { FIRST_REMOTE_LISTING };
        if (0..5).any(|step| count == first << (2 * step)) {
            // Without the listing, the data plane is asked for each name.
            self.gather(parent, MAX_NAMES.min(count * NAMES_PER_LOOKUP)).await.ok();
        }
        Ok(())
    }

    /// Lists a directory for its link count and its time, if that is cheap.
    pub(crate) async fn count_entries(&self, ino: Ino) -> Result<()> {
        if !self.node(ino, |node| node.stat.is_dir() && node.directory().fresh().is_none())? {
            return Ok(());
        }
        let _paths = self.paths.read().await;
        let is_too_long = self.node(ino, |node| node.directory().overflowed)?;
        if is_too_long.is_none_or(|time| time.elapsed() > 60 * FRESH)
            && self.path(ino).is_ok_and(|path| self.is_quick_to_list(&path))
        {
            self.gather(ino, MAX_NAMES).await.ok();
        }
        Ok(())
    }

    /// Starts to list a directory. The caller has a share of `paths`.
    pub(crate) async fn walk(&self, ino: Ino) -> Result<Batches> {
        let path = self.path(ino)?;
        if !self.is_outside_mounts(&path) {
            self.settle_listing(&path).await?;
            match self.workspace.walk(&path, Some(1)).await {
                Err(error) if error.is_absent() && self.node(ino, |node| node.is_anchor)? => {}
                walk => return Ok(walk.map_err(self.stale_if_absent(ino))?.fuse().boxed()),
            }
        }
        Ok(futures::stream::empty().boxed())
    }

    /// Reads about `most` items of a directory, and keeps them if those are all. Gives them and the rest.
    pub(crate) async fn gather(&self, ino: Ino, most: usize) -> Result<(Vec<WalkItem>, Batches)> {
        let asked = Instant::now();
        let mut batches = self.walk(ino).await?;
        let mut items = Vec::new();
        while let Some(batch) = batches.try_next().await? {
            items.extend(batch);
            if items.len() > most {
                let overflowed = (most == MAX_NAMES).then(Instant::now);
                self.node(ino, |node| node.directory().overflowed = overflowed)?;
                return Ok((items, batches));
            }
        }
        let entry = |item: &WalkItem| Some((item.path.clone(), item.stat.clone().ok()?));
        let names: BTreeMap<_, _> = items.iter().filter_map(entry).collect();
        // A name that failed, or that is both a file and a directory, must be asked for.
        if names.len() == items.len() {
            self.nodes.lock().keep_entries(ino, names, asked)?;
        }
        Ok((items, batches))
    }
}

#[cfg(test)]
mod tests {
    use mirage_sdk::Kind;

    use super::*;

    fn names(all: &[(&str, Kind)]) -> BTreeMap<String, Stat> {
        all.iter().map(|&(name, kind)| (name.to_owned(), Stat::of(kind))).collect()
    }

    #[test]
    fn only_another_writers_names_move_the_time_at_a_listing() {
        let mut directory = Directory::default();
        directory.keep(names(&[("a", Kind::File)]), Instant::now());
        assert_eq!(directory.changed, None);
        directory.set("d", Some(Stat::of(Kind::Directory)));
        directory.set("a", None);
        assert_eq!(directory.entries.as_ref().unwrap().subdirectories, 1);
        directory.changed = None;
        directory.keep(names(&[("d", Kind::Directory)]), Instant::now());
        assert_eq!(directory.changed, None);
        directory.keep(names(&[("e", Kind::Directory)]), Instant::now());
        assert!(directory.changed.is_some());
    }
}
