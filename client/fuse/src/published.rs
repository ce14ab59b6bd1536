//! A file's times across a sync.
//!
//! A sync gives a file a new time at its source, as `make` there needs. An editor that has the file
//! open here would take that for someone else's change. So if a staged file turns into a source's with
//! the same bytes, this mount goes on showing its old times, until it changes again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures::TryStreamExt;
use jiff::Timestamp;
use mirage_sdk::{Range, Result, Stat};

use crate::{
    nodes::{Ino, Node},
    tree::Tree,
};

/// A larger file is not compared, and shows its new time.
const MAX_COMPARED: usize = 16 << 20;

/// The times that a file had while it was staged.
#[derive(Clone, Copy)]
pub(crate) struct StagedTimes {
    pub(crate) modified: Option<Timestamp>,
    pub(crate) changed: Option<Timestamp>,
    /// The digest of its bytes then, until those of the source have been compared with it.
    pub(crate) unchecked: Option<u64>,
}

fn digest(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
}

impl Node {
    /// Notes all the bytes of its present version.
    pub(crate) fn note_content(&mut self, bytes: &[u8]) {
        self.digest = (bytes.len() <= MAX_COMPARED).then(|| digest(bytes));
        if let Some(times) = &mut self.staged_times
            && let Some(expected) = times.unchecked.take()
            && Some(expected) != self.digest
        {
            self.staged_times = None;
        }
    }

    /// Notes that the data plane has another version or another time for it.
    pub(crate) fn note_successor(&mut self, new: &Stat) {
        let old = &self.stat;
        if new.version == old.version {
            self.staged_times.take_if(|_| new.modified != old.modified || new.mode != old.mode);
            return;
        }
        let may_be_published = old.is_staged() && !new.is_staged() && new.size == old.size;
        let unchecked = self.digest.take().filter(|_| may_be_published);
        let times = StagedTimes { modified: old.modified, changed: old.changed, unchecked };
        self.staged_times = unchecked.map(|_| times);
    }
}

impl Tree {
    /// Compares a node's bytes with those that it had while it was staged, if that is due.
    pub(crate) async fn check_published(&self, ino: Ino) -> Result<()> {
        let is_due = |node: &mut Node| node.staged_times.is_some_and(|it| it.unchecked.is_some());
        let Some(stat) = self.node(ino, |node| is_due(node).then(|| node.stat.clone()))? else {
            return Ok(());
        };
        let read = async {
            let file = self.nodes.lock().destination(ino)?;
            let chunks = self.workspace.read_version(file, Range::ALL, Some(stat.clone())).await?;
            chunks.map_ok(Vec::from).try_concat().await
        };
        let bytes = read.await;
        self.node(ino, |node| match bytes {
            Ok(bytes) if node.stat.version == stat.version => node.note_content(&bytes),
            _ => node.staged_times = None,
        })
    }
}
