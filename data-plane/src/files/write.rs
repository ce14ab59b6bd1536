//! Changing a file's content, mode and time.

use jiff::Timestamp;
use mirage_types::{Attributes, Errno, Follow, Kind, Result, Stat};

use super::{
    Flow, Operation, Target, authors, directory_times, handles, knowledge, metadata,
    resolve::{self, Node, Resolved},
    staging::{self, Intent},
    versions,
};
use crate::store::{Appended, Base, Body, Content, Entry, Handle, Inode, MAX_ORIGINAL};

/// Where the bytes of a write go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Replace,
    Append,
    At(u64),
}

/// How a file is written, and made if need be.
#[derive(Clone)]
pub(crate) struct Write {
    pub(crate) target: Target,
    pub(crate) position: Position,
    pub(crate) exclusive: bool,
    pub(crate) expected_version: Option<String>,
    pub(crate) mode: Option<u32>,
    pub(crate) umask: u32,
    pub(crate) modified: Option<Timestamp>,
    /// When its writer made it, if that was earlier.
    pub(crate) written: Option<Timestamp>,
    /// It is no step for undo.
    pub(crate) incidental: bool,
}

impl Write {
    /// Replaces the content of a file.
    pub(crate) fn replace(target: Target, umask: u32) -> Self {
        Self {
            target,
            position: Position::Replace,
            exclusive: false,
            expected_version: None,
            mode: None,
            umask,
            modified: None,
            written: None,
            incidental: false,
        }
    }

    fn intent(&self) -> Intent {
        let is_blind = self.position == Position::Replace && self.expected_version.is_none();
        if is_blind { Intent::Blind } else { Intent::BuildOn }
    }
}

/// Where a write lands, if it may.
pub(super) fn destination(op: &Operation<'_>, write: &Write) -> Flow<Resolved> {
    let place = match &write.target {
        Target::Path(path, _) if write.exclusive => resolve::resolve(op, path, Follow::No)?,
        Target::Path(path, follow) if write.intent() == Intent::Blind => {
            resolve::for_new_name(op, path, *follow)?
        }
        target => resolve::locate(op, target)?,
    };
    let wants_directory = matches!(&write.target, Target::Path(path, _) if path.ends_with('/'));
    if write.exclusive && place.kind().is_some() {
        return Err(Errno::Exists.into());
    }
    if wants_directory || place.is_dir() {
        return Err(Errno::IsADirectory.into());
    }
    // An open file may have no name.
    if !place.path.is_empty() {
        if write.incidental && op.mounts.published(&place.path).is_some() {
            return Err(Errno::Invalid.because("an incidental write needs a memory mount").into());
        }
        op.mounts.writable(&place.path)?;
    }
    versions::require(op, &place, write.expected_version.as_deref())?;
    Ok(place)
}

/// The inode for a write, named and ready for it: empty if the write replaces its content, and otherwise
/// with bytes of its own. A new one gets `mode`. The caller saves it.
fn prepare(op: &mut Operation<'_>, place: &Resolved, write: &Write, mode: u32) -> Flow<Inode> {
    let replaces = write.position == Position::Replace;
    let intent = write.intent();
    let mut inode = match &place.node {
        Node::Missing => staging::new_inode(op, Kind::File, mode & !write.umask)?,
        _ => staging::adopt(op, place)?,
    };
    if !replaces && inode.content.borrowed {
        // An empty file has no bytes to fetch.
        let is_empty = inode.content.size == 0;
        inode.content =
            if is_empty { Content::default() } else { staging::owned_content(op, place)? };
    }
    let is_untouched = matches!(place.node, Node::Source(_)) || inode.follows_source;
    match &place.node {
        Node::Staged(_) if intent == Intent::Blind => staging::discard_bytes(op, &mut inode)?,
        Node::Staged(_) if inode.follows_source => build_on_followed(op, place, &inode)?,
        Node::Staged(_) => {}
        Node::Source(_) if !replaces => {
            let original = Some(inode.content).filter(|content| content.size < MAX_ORIGINAL);
            let entry = Entry {
                original,
                published: Some(inode.stamp),
                ..staging::claim(op, place, intent)?
            };
            staging::attach(op, &place.path, entry, &mut inode)?;
        }
        _ => {
            let entry = staging::claim_to_replace(op, place, intent)?;
            staging::attach(op, &place.path, entry, &mut inode)?;
        }
    }
    if place.kind().is_none() && !write.incidental {
        directory_times::note_name(op, &place.path)?;
    }
    inode.follows_source = false;
    if replaces {
        inode.appended = None;
        staging::fill(op, &mut inode, Content::default())?;
    } else if is_untouched {
        inode.appended =
            Some(Appended { version: inode.version.clone(), size: inode.content.size });
    }
    authors::credit_write(op, &mut inode)?;
    Ok(inode)
}

/// Makes the version that a file has followed its source to the base of an edit.
pub(super) fn build_on_followed(
    op: &mut Operation<'_>,
    place: &Resolved,
    inode: &Inode,
) -> Result<()> {
    let Some(mut entry) = place.entry.clone() else { return Ok(()) };
    if entry.base.version() != Some(&inode.version) {
        entry.rebase(Base::File(inode.version.clone()));
        entry.known_before = knowledge::known(op, &place.path)?;
    }
    let is_at_hand = !inode.content.borrowed && inode.content.size < MAX_ORIGINAL;
    entry.original = is_at_hand.then_some(inode.content);
    op.set_entry(&place.path, entry)
}

/// The inode for a change that leaves the bytes as they are. The caller saves it.
pub(super) fn for_attributes(op: &mut Operation<'_>, place: &Resolved) -> Flow<Inode> {
    if let Node::Staged(inode) = &place.node {
        return Ok(inode.clone());
    }
    let entry = staging::claim(op, place, Intent::BuildOn)?;
    let mut inode = staging::adopt(op, place)?;
    inode.follows_source = inode.content.borrowed;
    staging::attach(op, &place.path, Entry { published: Some(inode.stamp), ..entry }, &mut inode)?;
    Ok(inode)
}

/// Sets what a write asks for besides content, and stores the inode.
fn finish(
    op: &mut Operation<'_>,
    mut inode: Inode,
    mode: Option<u32>,
    modified: Option<Timestamp>,
    time: Option<Timestamp>,
) -> Result<Stat> {
    if mode.is_some_and(|mode| mode != inode.mode) || modified.is_some() {
        inode.stamp = op.tx.next_id()?;
        inode.mode = mode.map_or(inode.mode, |mode| mode & 0o7777);
        inode.dated |= modified.is_some();
        inode.modified = modified.or(inode.modified);
        inode.changed = Some(time.unwrap_or_else(Timestamp::now));
    }
    let stat = inode.stat();
    staging::tidy(op, inode)?;
    Ok(stat)
}

/// Makes a new file.
pub(crate) fn create(op: &mut Operation<'_>, path: &str, body: &Body) -> Flow<()> {
    let target = Target::Path(path.to_owned(), Follow::No);
    write(op, &Write { exclusive: true, ..Write::replace(target, 0o022) }, body, false)?;
    Ok(op.check_quota()?)
}

/// Applies a write, and with `close` gives up its handle.
pub(super) fn write(
    op: &mut Operation<'_>,
    write: &Write,
    body: &Body,
    close: bool,
) -> Flow<mirage_types::Entry> {
    let place = destination(op, write)?;
    let mut inode = prepare(op, &place, write, 0o666)?;
    if body.size() > 0 {
        let start =
            if let Position::At(offset) = write.position { offset } else { inode.content.size };
        if start < inode.content.size {
            staging::discard_bytes(op, &mut inode)?;
        }
        let content = op.tx.write_content(inode.content, start, body)?;
        staging::fill(op, &mut inode, content)?;
    }
    if let (Target::Handle(handle), true) = (&write.target, close) {
        op.tx.remove_open_file(handle);
    }
    if let Some(time) = write.written.filter(|_| body.size() > 0 || place.kind().is_none()) {
        inode.modified = Some(time);
    }
    let stat = finish(op, inode, write.mode, write.modified, write.written)?;
    Ok(mirage_types::Entry { path: place.path, stat })
}

/// Opens a file as `write` would. With no `mode` for a new file, there must be one.
pub(super) fn open(
    op: &mut Operation<'_>,
    write: &Write,
    mode: Option<u32>,
) -> Flow<(Handle, mirage_types::Entry)> {
    if let (None, Target::Path(path, _)) = (mode, &write.target)
        && resolve::resolve(op, path, Follow::No)?.kind() != Some(Kind::File)
    {
        return Err(Errno::NotFound.into());
    }
    let place = destination(op, write)?;
    let inode = prepare(op, &place, write, mode.unwrap_or_default())?;
    let handle = handles::open(op, inode.id, Handle::Writing);
    let stat = inode.stat();
    staging::save(op, inode)?;
    Ok((handle, mirage_types::Entry { path: place.path, stat }))
}

/// Writes the content of the file at `from`.
pub(super) fn copy(op: &mut Operation<'_>, from: &str, write: &Write) -> Flow<Stat> {
    let original = resolve::existing(op, from, Follow::Yes)?;
    let place = destination(op, write)?;
    let content = staging::owned_content(op, &original)?;
    let carried = metadata::for_copy(op, &original, &place)?;
    if let Node::Source(stat) = &original.node {
        knowledge::note_read(op, &original.path, stat)?;
    }
    let mut inode = prepare(op, &place, write, original.stat()?.mode & 0o777)?;
    staging::fill(op, &mut inode, content)?;
    inode.metadata.extend(carried);
    Ok(finish(op, inode, write.mode, write.modified, None)?)
}

fn resize(op: &mut Operation<'_>, target: &Target, size: u64) -> Flow<Inode> {
    let position = if size == 0 { Position::Replace } else { Position::Append };
    let write = Write { position, ..Write::replace(target.clone(), 0) };
    let place = destination(op, &write)?;
    let mut inode = prepare(op, &place, &write, 0)?;
    if size < inode.content.size {
        staging::discard_bytes(op, &mut inode)?;
    }
    let content = op.tx.resize_content(inode.content, size)?;
    staging::fill(op, &mut inode, content)?;
    Ok(inode)
}

pub(super) fn set_attributes(
    op: &mut Operation<'_>,
    target: &Target,
    attributes: Attributes,
) -> Flow<()> {
    let place = resolve::locate(op, target)?;
    let is_link = place.kind().ok_or(Errno::NotFound)? == Kind::Symlink;
    let inode = match attributes.size {
        Some(_) if is_link => return Err(Errno::Invalid.into()),
        Some(size) => resize(op, target, size)?,
        None => for_attributes(op, &place)?,
    };
    if place.is_dir() && attributes.modified.is_some() {
        directory_times::forget(op, &place.path)?;
    }
    // A link's mode is always 0777.
    finish(op, inode, attributes.mode.filter(|_| !is_link), attributes.modified, None)?;
    Ok(())
}
