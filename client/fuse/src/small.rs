//! Small files, which are read whole when they are opened.
//!
//! That one call both confirms the name and fetches the bytes, and needs no handle. When a script's
//! programs open many files of one local directory, the rest of them are read ahead in one call.

use std::{collections::HashMap, time::Instant};

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use mirage_sdk::{Part, Range, Result, Stat, path};

use crate::{
    memory::Share,
    nodes::{FRESH, Ino, Node},
    reading::Content,
    tree::Tree,
};

/// The largest file that is read at its open, and the largest that is read ahead.
const SMALL: u64 = 256 << 10;
const TINY: u64 = 64 << 10;

/// The most files and bytes that one call reads ahead.
const AHEAD_FILES: usize = 1024;
const AHEAD_BYTES: u64 = 4 << 20;

/// A directory is read ahead after this many opens, and one more for each `NAMES_PER_OPEN` of its names.
const FIRST_OPENS: usize = 2;
const NAMES_PER_OPEN: usize = 128;

/// The files of one directory that have been read ahead, by name.
pub(crate) struct Ahead {
    files: HashMap<String, (Stat, Bytes)>,
    asked: Instant,
    _share: Share,
}

pub(crate) type ReadAhead = HashMap<Ino, Ahead>;

impl Ahead {
    pub(crate) fn is_fresh(&self) -> bool {
        self.asked.elapsed() < FRESH
    }
}

/// The size of a node, if it is a small file that nothing here is writing.
fn small_size(node: &Node) -> Option<u64> {
    let is_plain = node.stat.is_file() && node.view.is_none() && node.stat.links == 1;
    node.stat.size.filter(|&size| is_plain && node.writers == 0 && size <= SMALL)
}

impl Tree {
    /// What a file that is still in the queue reads as, so that an open need not wait for its commit.
    pub(crate) fn read_queued(&self, ino: Ino) -> Result<Option<Content>> {
        self.node(ino, |node| {
            let bytes = node.queued_bytes.clone().filter(|_| small_size(node).is_some())?;
            let share = self.memory.for_buffer(bytes.len())?;
            Some(Content::Small { bytes, edition: node.edition, _share: share })
        })
    }

    /// Reads a small file for an open. With `None`, the open goes the long way.
    pub(crate) async fn read_small(&self, ino: Ino) -> Result<Option<Content>> {
        let Some(size) = self.node(ino, |node| small_size(node))? else { return Ok(None) };
        // Only a handle keeps a staged file the same through a sync, and a script seldom meets one.
        let needs_handle = |stat: &Stat| self.script.is_none() && stat.is_staged();
        if self.node(ino, |node| needs_handle(&node.stat))? {
            return Ok(None);
        }
        let Some(share) = self.memory.for_buffer(size as usize) else { return Ok(None) };
        let path = self.path(ino)?;
        let found = match self.take_read_ahead(ino, &path).await? {
            Some(found) => Some(found),
            None => self.read_whole(&path, size).await,
        };
        let found = found.filter(|(stat, ..)| !needs_handle(stat));
        let Some((stat, bytes, asked)) = found else { return Ok(None) };
        let mut nodes = self.nodes.lock();
        let node = nodes.get(ino)?;
        // A read follows links, so another id may be that of a link's target.
        if stat.id != node.stat.id || stat.size != Some(bytes.len() as u64) || !node.fits(&stat) {
            return Ok(None);
        }
        node.learn(stat);
        node.note_content(&bytes);
        let edition = node.edition;
        nodes.confirm(ino, asked);
        Ok(Some(Content::Small { bytes, edition, _share: share }))
    }

    /// A file, unless that fails or it has grown. The long way reports a failure.
    async fn read_whole(&self, path: &str, size: u64) -> Option<(Stat, Bytes, Instant)> {
        let asked = Instant::now();
        let range = Range::Span { offset: 0, length: size.max(1) };
        let (stat, chunks) = self.workspace.read(path, range, None).await.ok()?;
        let chunks: Vec<Bytes> = chunks.try_collect().await.ok()?;
        Some((stat, chunks.concat().into(), asked))
    }

    async fn take_read_ahead(
        &self,
        ino: Ino,
        path: &str,
    ) -> Result<Option<(Stat, Bytes, Instant)>> {
        if self.script.is_none() {
            return Ok(None);
        }
        let parent = self.node(ino, |node| node.parent())?;
        let (directory, name) = path::split(path);
        let take = || {
            let mut all = self.read_ahead.lock();
            let ahead = all.get_mut(&parent).filter(|ahead| ahead.is_fresh())?;
            let (stat, bytes) = ahead.files.remove(name)?;
            Some((stat, bytes, ahead.asked))
        };
        let mut found = take();
        if found.is_none() && self.is_quick_to_list(directory) {
            // Without it, each file has a call of its own.
            self.read_directory_ahead(parent, directory).await.ok();
            found = take();
        }
        let is_current = |node: &mut Node| {
            found.as_ref().is_some_and(|(stat, _, asked)| {
                !node.is_touched_since(*asked) && stat.version == node.stat.version
            })
        };
        let is_current = self.node(ino, is_current)?;
        Ok(found.filter(|_| is_current))
    }

    /// The small files of a directory that have not been opened yet, if it is time to read them.
    fn due_for_reading(&self, parent: Ino) -> Result<Vec<(String, Stat)>> {
        let mut nodes = self.nodes.lock();
        let directory = nodes.get(parent)?.directory();
        directory.opens += 1;
        let opens = directory.opens;
        let Some(entries) = directory.fresh() else { return Ok(Vec::new()) };
        if opens < FIRST_OPENS + entries.names.len() / NAMES_PER_OPEN {
            return Ok(Vec::new());
        }
        let is_tiny = |stat: &Stat| stat.is_file() && stat.size.is_some_and(|size| size <= TINY);
        let tiny = entries.names.iter().filter(|(_, stat)| is_tiny(stat));
        let mut due: Vec<_> = tiny.map(|(name, stat)| (name.clone(), stat.clone())).collect();
        directory.opens = 0;
        let mut bytes = 0;
        due.retain(|(name, stat)| {
            let node = nodes.child(parent, name).and_then(|ino| nodes.get(ino).ok());
            if node.is_some_and(|node| node.is_made_here || node.digest.is_some()) {
                return false;
            }
            bytes += stat.size.unwrap_or(0);
            bytes <= AHEAD_BYTES
        });
        due.truncate(AHEAD_FILES);
        Ok(due)
    }

    async fn read_directory_ahead(&self, parent: Ino, directory: &str) -> Result<()> {
        let due = self.due_for_reading(parent)?;
        let size: u64 = due.iter().filter_map(|(_, stat)| stat.size).sum();
        let Some(share) = self.memory.for_buffer(size as usize).filter(|_| due.len() > 1) else {
            return Ok(());
        };
        self.settle_listing(directory).await?;
        let asked = Instant::now();
        let wanted =
            due.iter().map(|(name, stat)| (path::join(directory, name), Some(stat.clone())));
        let mut parts = self.workspace.read_many(wanted.collect()).await?;
        let mut names = due.into_iter().map(|(name, _)| name);
        let mut files = HashMap::new();
        let mut current: Option<(Stat, BytesMut)> = None;
        while let Some(part) = parts.try_next().await? {
            match (part, &mut current) {
                (Part::Start(stat), _) => current = Some((stat, BytesMut::new())),
                (Part::Data(more), Some((_, bytes)))
                    if (bytes.len() + more.len()) as u64 <= TINY =>
                {
                    bytes.extend_from_slice(&more);
                }
                // It has grown, and may have no end.
                (Part::Data(_), _) => break,
                (Part::End(result), _) => {
                    let file = names.next().zip(current.take()).filter(|_| result.is_ok());
                    files.extend(file.map(|(name, (stat, bytes))| (name, (stat, bytes.freeze()))));
                }
            }
        }
        if !self.nodes.lock().is_distrusted_since(asked) {
            self.read_ahead.lock().insert(parent, Ahead { files, asked, _share: share });
        }
        Ok(())
    }
}
