//! Which changes a script's mount may queue, and queueing them.
//!
//! A queued change has already been answered. So one is queued only if nothing but another writer's race
//! can make it fail: its mount takes writes, no rule forbids its path, and the quota has ample room.
//!
//! What serves as a lock must be asked for. But `cp`, `tar` and `git checkout` make every file
//! exclusively, just as a lock is taken. So such a name is queued only if it does not look like a lock's,
//! and either looks like a temporary one, or the mount has just made many names and has taken none back.

use std::time::Instant;

use jiff::Timestamp;
use mirage_sdk::{
    Attributes, Destination, Follow, Kind, Mutation, Position, Result, Stat, WriteOptions, path,
};

use crate::{
    attributes::Found,
    changes::Step,
    directories::Listed,
    nodes::{FRESH, Ino},
    tree::Tree,
};

/// After this many new names, the next is taken for one more of them.
const MANY_NAMES: usize = 8;

/// What a name counts towards the quota besides its bytes, at most.
const NAME_COST: u64 = 2048;

/// A longer write has a call of its own.
const MAX_WRITE: usize = 256 << 10;

/// The names that a mount has made, each within a second of the last.
#[derive(Default)]
pub(crate) struct Streak(Option<(usize, Instant)>);

impl Streak {
    fn length(&self) -> usize {
        self.0.filter(|(_, time)| time.elapsed() < FRESH).map_or(0, |(length, _)| length)
    }

    pub(crate) fn add(&mut self) {
        self.0 = Some((self.length() + 1, Instant::now()));
    }

    pub(crate) fn end(&mut self) {
        self.0 = None;
    }
}

fn looks_like_a_lock(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_telling = |word: &str| {
        matches!(
            word,
            "lock" | "locks" | "lockfile" | "lockdir" | "lck" | "mutex" | "pid" | "claim"
        )
    };
    name.split(|letter: char| !letter.is_ascii_alphabetic()).any(is_telling)
}

/// Whether a name has a part that was drawn at random, as those of temporary files and of Python's caches do.
fn looks_temporary(name: &str) -> bool {
    let is_drawn = |part: &str| part.len() >= 6 && !part.contains('-');
    let after_prefix = name.trim_start_matches('.').strip_prefix("tmp");
    let after_cache = name.split_once(".pyc.").map(|(_, rest)| rest);
    after_prefix.or(after_cache).is_some_and(is_drawn)
}

fn new_stat(kind: Kind, mode: u32) -> Stat {
    Stat { size: Some(0), modified: Some(Timestamp::now()), mode: mode & 0o7777, ..Stat::of(kind) }
}

impl Tree {
    /// Whether its changes may wait at all.
    pub(crate) fn has_queue(&self) -> bool {
        self.script.is_some() && !self.publishes_at_close()
    }

    fn may_queue(&self, path: &str) -> bool {
        self.has_queue() && self.script.as_ref().is_some_and(|script| script.may_queue(path))
    }

    pub(crate) fn is_known_absent(&self, parent: Ino, name: &str) -> bool {
        match self.listed(parent, name) {
            Listed::Absent => true,
            Listed::At(..) => false,
            Listed::Unknown => self.absences.lock().lacks(parent, name),
        }
    }

    /// Whether a new name can be queued. If so, there is room for it.
    async fn admits_name(&self, parent: Ino, path: &str, is_exclusive: bool) -> Result<bool> {
        let name = path::split(path).1;
        let is_one_of_many = self.streak.lock().length() >= MANY_NAMES || looks_temporary(name);
        let may_be_lock = is_exclusive && (!is_one_of_many || looks_like_a_lock(name));
        if may_be_lock || !self.may_queue(path) || !self.is_known_absent(parent, name) {
            return Ok(false);
        }
        self.reserve(NAME_COST).await
    }

    /// Notes that a lock may have been taken. What it guards must be read anew.
    pub(crate) fn note_exclusive(&self, name: &str) {
        if self.script.is_some() && looks_like_a_lock(name) {
            self.read_ahead.lock().clear();
            self.nodes.lock().drop_entries(|_| true);
        }
    }

    /// Queues the creation of a file that is then open for writing, if it can.
    pub(crate) async fn create_later(
        &self,
        (parent, path): (Ino, &str),
        mode: u32,
        is_exclusive: bool,
        truncates: bool,
    ) -> Result<Option<Found>> {
        if !self.admits_name(parent, path, is_exclusive).await? {
            return Ok(None);
        }
        let stat = new_stat(Kind::File, mode);
        let options = WriteOptions {
            position: if truncates { Position::Replace } else { Position::Append },
            exclusive: is_exclusive,
            mode: Some(stat.mode),
            written: stat.modified,
            ..WriteOptions::default()
        };
        self.name_later(parent, path, stat, Step::Create { path: path.to_owned(), options })
            .map(Some)
    }

    pub(crate) async fn mkdir_later(
        &self,
        parent: Ino,
        path: &str,
        mode: u32,
    ) -> Result<Option<Found>> {
        if !self.admits_name(parent, path, true).await? {
            return Ok(None);
        }
        let stat = new_stat(Kind::Directory, mode);
        let mutation = Mutation::Mkdir { path: path.to_owned(), mode: stat.mode, parents: false };
        self.name_later(parent, path, stat, Step::Other(mutation)).map(Some)
    }

    fn name_later(&self, parent: Ino, path: &str, stat: Stat, step: Step) -> Result<Found> {
        let found = self.enter_new(parent, path::split(path).1, stat)?;
        self.enqueue(found.attributes.ino.0, step, &[path])?;
        Ok(found)
    }

    /// Queues a write through a node's handle, if it can.
    pub(crate) async fn write_later(
        &self,
        ino: Ino,
        bytes: &bytes::Bytes,
        options: &WriteOptions,
    ) -> Result<bool> {
        let has_handle = self.node(ino, |node| node.handle.is_some() || node.queued > 0)?;
        let Ok(path) = self.path(ino) else { return Ok(false) };
        // A gap before the bytes counts as well.
        let gap = if let Position::At(offset) = options.position { offset } else { 0 };
        let is_simple = has_handle && bytes.len() <= MAX_WRITE && self.may_queue(&path);
        if !is_simple || !self.reserve(gap.saturating_add(bytes.len() as u64)).await? {
            return Ok(false);
        }
        self.enqueue(
            ino,
            Step::Write { bytes: bytes.clone(), options: options.clone() },
            &[&path],
        )?;
        self.node(ino, |node| node.edition += 1)?;
        Ok(true)
    }

    /// Queues the close of a node's handle, if it can.
    pub(crate) fn close_later(&self, ino: Ino) -> Result<bool> {
        if !self.has_queue() || !self.node(ino, |node| node.handle.is_some() || node.queued > 0)? {
            return Ok(false);
        }
        self.enqueue(ino, Step::Close, &[])?;
        Ok(true)
    }

    /// Whether a node is a regular file with one name, which nobody has open.
    fn is_idle_file(&self, ino: Ino) -> Result<bool> {
        self.node(ino, |node| node.stat.is_file() && node.stat.links == 1 && !node.is_open())
    }

    /// Whether a node is a temporary directory that this mount has made, and knows to be empty.
    fn is_emptied_temporary(&self, ino: Ino, name: &str) -> Result<bool> {
        self.node(ino, |node| {
            let is_own = node.stat.is_dir() && node.is_made_here && node.own_names.is_empty();
            is_own
                && looks_temporary(name)
                && node.directory().fresh().is_some_and(|entries| entries.names.is_empty())
        })
    }

    /// Queues the removal of a file or of a temporary directory, if it can.
    pub(crate) async fn remove_later(&self, ino: Ino, path: &str) -> Result<bool> {
        // Whoever removes a claim must learn whether another was first.
        let name = path::split(path).1;
        if looks_like_a_lock(name)
            || !self.may_queue(path)
            || !(self.is_idle_file(ino)? || self.is_emptied_temporary(ino, name)?)
            || !self.reserve(0).await?
        {
            return Ok(false);
        }
        let mutation =
            Mutation::Remove { path: path.to_owned(), recursive: false, expected_version: None };
        self.enqueue(ino, Step::Other(mutation), &[path])?;
        Ok(true)
    }

    /// Queues the rename of a file that this mount has just made to a free name, if it can.
    pub(crate) async fn rename_later(
        &self,
        ino: Ino,
        from: &str,
        (new_parent, to): (Ino, &str),
    ) -> Result<bool> {
        let is_new = self.is_idle_file(ino)?
            && self.node(ino, |node| node.queued > 0 && node.is_made_here)?;
        if !is_new || !self.may_queue(from) || !self.admits_name(new_parent, to, false).await? {
            return Ok(false);
        }
        let mutation =
            Mutation::Rename { from: from.to_owned(), to: to.to_owned(), exclusive: false };
        self.enqueue(ino, Step::Other(mutation), &[from, to])?;
        Ok(true)
    }

    /// Queues a mode or a time for what this mount has made, if it can.
    pub(crate) async fn set_attributes_later(
        &self,
        ino: Ino,
        attributes: Attributes,
    ) -> Result<bool> {
        let is_own = self.node(ino, |node| node.is_made_here && node.stat.kind != Kind::Symlink)?;
        let Ok(path) = self.path(ino) else { return Ok(false) };
        if !is_own || !self.may_queue(&path) || !self.reserve(0).await? {
            return Ok(false);
        }
        let file = Destination::Path(path.clone());
        let mutation = Mutation::SetAttributes { file, follow: Follow::No, attributes };
        self.enqueue(ino, Step::Other(mutation), &[&path])?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_told_by_a_whole_word_of_its_name() {
        for name in ["index.lock", "LOCK", ".lock-1", "job_7.claim", "server.pid"] {
            assert!(looks_like_a_lock(name), "{name}");
        }
        for name in ["block.rs", "clock.c", "rapid.txt"] {
            assert!(!looks_like_a_lock(name), "{name}");
        }
    }
}
