//! Changing a file's content and attributes.

use bytes::Bytes;
use futures::Stream;
use jiff::Timestamp;
use mirage_types::{Attributes, Errno, Follow, Kind, Result, Stat};

use super::{
    Flow, Step, Target, Workspace,
    resolve::{Node, Place},
    staging::Intent,
};
use crate::store::{
    Appended, Base, Body, Content, Entry, HOUSEKEEPING, Inode, MAX_ORIGINAL, Record, content,
};

/// Where the bytes of a write go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Replace,
    Append,
    At(u64),
}

/// How a file is written, and made if need be.
pub(crate) struct Write {
    pub(crate) target: Target,
    pub(crate) position: Position,
    pub(crate) exclusive: bool,
    pub(crate) expected_version: Option<String>,
    pub(crate) mode: Option<u32>,
    pub(crate) umask: u32,
    pub(crate) modified: Option<Timestamp>,
    /// It is no step for undo.
    pub(crate) incidental: bool,
}

impl Write {
    /// Replaces the content at a path.
    pub(crate) fn replace(path: String, umask: u32) -> Self {
        let (target, position) = (Target::Path(path, Follow::Yes), Position::Replace);
        Self {
            target,
            position,
            exclusive: false,
            expected_version: None,
            mode: None,
            umask,
            modified: None,
            incidental: false,
        }
    }
}

impl Step<'_> {
    /// Where a write lands, if it may.
    fn destination(&self, write: &Write) -> Flow<Place> {
        let place = match &write.target {
            Target::Path(path, _) if write.exclusive => self.resolve(path, Follow::No)?,
            Target::Path(path, _)
                if write.position == Position::Replace
                    && write.expected_version.is_none()
                    && let Some(place) = self.in_new_directory(path)? =>
            {
                place
            }
            target => self.locate(target)?,
        };
        let wants_directory = matches!(&write.target, Target::Path(path, _) if path.ends_with('/'));
        match place.kind() {
            Some(_) if write.exclusive => return Err(Errno::Exists.into()),
            _ if wants_directory => return Err(Errno::IsADirectory.into()),
            Some(Kind::Directory) => return Err(Errno::IsADirectory.into()),
            _ if place.path.is_empty() => {}
            _ if write.incidental && self.table.published(&place.path).is_some() => {
                return Err(Errno::Invalid
                    .because("an incidental write needs a memory mount")
                    .into());
            }
            _ => drop(self.table.writable(&place.path)?),
        }
        if write.expected_version.is_some()
            && place.stat().ok().and_then(|stat| stat.version) != write.expected_version
        {
            return Err(Errno::Stale.because("the file has changed since it was read").into());
        }
        Ok(place)
    }

    /// The inode for a write, named and ready for it: empty if the write replaces its content, and
    /// otherwise with bytes of its own. A new one gets `mode`. The caller saves it.
    pub(super) fn prepare(&mut self, write: &Write, mode: u32) -> Flow<Inode> {
        let place = self.destination(write)?;
        let replaces = write.position == Position::Replace;
        let intent = if replaces && write.expected_version.is_none() {
            Intent::Blind
        } else {
            Intent::BuildOn
        };
        let mut inode = match &place.node {
            Node::Staged(inode) => inode.clone(),
            Node::Missing => self.new_inode(Kind::File, mode & !write.umask)?,
            _ => self.adopt(&place)?,
        };
        if !replaces && inode.content.borrowed {
            // An empty file has no bytes to fetch.
            let is_empty = inode.content.size == 0;
            inode.content = if is_empty { Content::default() } else { self.owned(&place)? };
        }
        let is_untouched = matches!(place.node, Node::Source(_)) || inode.follows_source;
        match &place.node {
            Node::Staged(_) if intent == Intent::Blind => self.discard_bytes(&mut inode)?,
            Node::Staged(_) if inode.follows_source => self.build_on_followed(&place, &inode)?,
            Node::Staged(_) => {}
            Node::Source(_) if !replaces => {
                let original = Some(inode.content).filter(|content| content.size < MAX_ORIGINAL);
                let entry =
                    Entry { original, published: Some(inode.stamp), ..self.claim(&place, intent)? };
                self.attach(&place.path, entry, &mut inode)?;
            }
            _ => {
                let entry = self.claim_to_replace(&place, intent)?;
                self.attach(&place.path, entry, &mut inode)?;
            }
        }
        inode.follows_source = false;
        if replaces {
            inode.appended = None;
            self.fill(&mut inode, Content::default())?;
        } else if is_untouched {
            inode.appended =
                Some(Appended { version: inode.version.clone(), size: inode.content.size });
        }
        self.credit_write(&mut inode)?;
        Ok(inode)
    }

    /// Makes the version that a file has followed its source to the base of an edit.
    fn build_on_followed(&mut self, place: &Place, inode: &Inode) -> Result<()> {
        let Some(mut entry) = place.entry.clone() else { return Ok(()) };
        if entry.base.version() != Some(&inode.version) {
            entry.rebase(Base::File(inode.version.clone()));
            entry.known_before = self.known(&place.path)?;
        }
        let is_at_hand = !inode.content.borrowed && inode.content.size < MAX_ORIGINAL;
        entry.original = is_at_hand.then_some(inode.content);
        self.set(&place.path, &Record::Entry(entry))
    }

    /// The inode for a change that leaves the bytes as they are. The caller saves it.
    pub(super) fn for_attributes(&mut self, place: &Place) -> Flow<Inode> {
        if let Node::Staged(inode) = &place.node {
            return Ok(inode.clone());
        }
        let entry = self.claim(place, Intent::BuildOn)?;
        let mut inode = self.adopt(place)?;
        inode.follows_source = inode.content.borrowed;
        self.attach(&place.path, Entry { published: Some(inode.stamp), ..entry }, &mut inode)?;
        Ok(inode)
    }

    /// Sets what a write asks for besides content, and stores the inode.
    fn finish(
        &mut self,
        mut inode: Inode,
        mode: Option<u32>,
        modified: Option<Timestamp>,
    ) -> Result<Stat> {
        if mode.is_some_and(|mode| mode != inode.mode) || modified.is_some() {
            inode.stamp = self.sql.next_id()?;
            inode.mode = mode.map_or(inode.mode, |mode| mode & 0o7777);
            inode.dated |= modified.is_some();
            inode.modified = modified.or(inode.modified);
        }
        let stat = inode.stat();
        self.tidy(inode).map(|()| stat)
    }
}

impl Workspace {
    /// Takes in the bytes of a write. If they are many, it first sees that the write could succeed.
    pub(crate) async fn receive(
        &self,
        write: &Write,
        is_whole: bool,
        chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Body> {
        if !is_whole {
            // The repeat of a write that was applied is in its own way, and must get the first answer.
            let is_final = |error: &mirage_types::Error| {
                !matches!(error.errno(), Errno::Exists | Errno::Stale | Errno::BadDescriptor)
            };
            if let Some(error) =
                self.inspect(|step| step.destination(write)).await.err().filter(is_final)
            {
                return Err(error);
            }
        }
        self.plane.store.receive(&self.table.id, chunks, self.table.quota).await
    }

    /// Applies a write, and with `close` gives up its handle.
    pub(crate) async fn write(
        &self,
        write: &Write,
        body: &Body,
        close: bool,
        request: &str,
    ) -> Result<Stat> {
        self.mutate_briefly(request, |step| {
            if write.incidental {
                step.call = Some(HOUSEKEEPING);
            }
            let mut inode = step.prepare(write, 0o666)?;
            if body.size() > 0 {
                let start = if let Position::At(offset) = write.position {
                    offset
                } else {
                    inode.content.size
                };
                if start < inode.content.size {
                    step.discard_bytes(&mut inode)?;
                }
                let content = content::write(step.sql, inode.content, start, body)?;
                step.fill(&mut inode, content)?;
            }
            if let (Target::Handle(handle), true) = (&write.target, close) {
                step.end_lease(handle)?;
            }
            Ok(step.finish(inode, write.mode, write.modified)?)
        })
        .await
    }

    /// Writes the content of the file at `from`.
    pub(crate) async fn copy(&self, from: &str, write: &Write, request: &str) -> Result<Stat> {
        self.mutate_briefly(request, |step| {
            let original = step.existing(from, Follow::Yes)?;
            let destination = step.destination(write)?;
            let content = step.owned(&original)?;
            let metadata = step.metadata_for_copy(&original, &destination)?;
            if let Node::Source(stat) = &original.node {
                step.note_read(&original.path, stat)?;
            }
            let mut inode = step.prepare(write, original.stat()?.mode & 0o777)?;
            step.fill(&mut inode, content)?;
            inode.metadata.extend(metadata);
            Ok(step.finish(inode, write.mode, write.modified)?)
        })
        .await
    }

    pub(crate) async fn set_attributes(
        &self,
        target: Target,
        attributes: Attributes,
        request: &str,
    ) -> Result<()> {
        let position =
            if attributes.size == Some(0) { Position::Replace } else { Position::Append };
        let write = Write { target, position, ..Write::replace(String::new(), 0) };
        self.mutate_briefly(request, |step| {
            let place = step.locate(&write.target)?;
            let kind = place.kind().ok_or(Errno::NotFound)?;
            let inode = match attributes.size {
                Some(_) if kind == Kind::Symlink => return Err(Errno::Invalid.into()),
                Some(size) => {
                    let mut inode = step.prepare(&write, 0)?;
                    if size < inode.content.size {
                        step.discard_bytes(&mut inode)?;
                    }
                    let content = content::resize(step.sql, inode.content, size)?;
                    step.fill(&mut inode, content)?;
                    inode
                }
                None => step.for_attributes(&place)?,
            };
            // A link's mode is always 0777.
            let mode = attributes.mode.filter(|_| kind != Kind::Symlink);
            Ok(step.finish(inode, mode, attributes.modified).map(drop)?)
        })
        .await
    }
}
