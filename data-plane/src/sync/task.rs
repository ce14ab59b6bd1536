//! What a sync asks of a backend for each change.

use std::{path::PathBuf, sync::Arc};

use data_encoding::HEXLOWER;
use mirage_backend::{Action, Expect, Known, Location, Publication};
use mirage_types::{Errno, Kind, Result, Stat};
use sha2::{Digest, Sha256};

use crate::{
    files::{Operation, Workspace, content::ContentBatch, staging},
    sources::Mount,
    store::{Base, Inode, SourceFile, Staged},
};

/// The bits that let its owner fill a directory.
const OWNER_MAY_FILL: u32 = 0o700;

/// What is done for a change. One that turns a file into a directory, or back, starts with `Remove`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The base is deleted.
    Remove,
    /// A directory is made before its files, so that they are never more open than its mode allows.
    OpenDirectory,
    /// A file or a link is written.
    Write,
    /// A directory gets its time, which writing to it changes, and a mode that forbids writing.
    FinishDirectory,
}

/// What one change asks of its source in one phase.
pub(super) struct Task {
    pub(super) phase: Phase,
    pub(super) change: Staged,
    /// `None` if the source needs nothing, or could keep nothing of it.
    pub(super) publication: Option<Publication>,
    /// The source's file whose bytes it publishes.
    pub(super) lender: Option<SourceFile>,
    /// The source's file whose bytes it destroys.
    pub(super) victim: Option<SourceFile>,
    /// It has a mode or a time that the source cannot keep.
    pub(super) loses_attributes: bool,
}

impl Task {
    pub(super) fn is_append(&self) -> bool {
        matches!(self.publication, Some(Publication { action: Action::Append { .. }, .. }))
    }
}

/// A publication for a change, on the condition of its base.
pub(super) fn publication(
    workspace: &Workspace,
    mount: &Mount,
    change: &Staged,
    action: Action,
) -> Publication {
    let is_removal = matches!(action, Action::Delete | Action::RemoveDirectory);
    let stamp = change.inode.as_ref().filter(|_| !is_removal).map_or(0, |inode| inode.stamp.0);
    let id = Sha256::digest(format!("{} {stamp} {}", workspace.id(), change.path));
    let expect = match change.entry.base.version() {
        Some(version) => Expect::Version(version.to_owned()),
        None => Expect::Absent,
    };
    let first = Publication::new(mount.key(&change.path), action, expect);
    Publication { id: HEXLOWER.encode(&id[..16]), ..first }
}

/// Plans one phase of a change.
pub(super) fn plan(
    op: &Operation<'_>,
    contents: &Arc<ContentBatch>,
    mount: &Mount,
    change: Staged,
    phase: Phase,
) -> Result<Task> {
    let mut task = Task {
        phase,
        publication: None,
        lender: None,
        victim: change.entry.base.version().map(|version| mount.file(&change.path, version)),
        loses_attributes: false,
        change,
    };
    let change = &task.change;
    let Some(inode) = change.inode.as_ref().filter(|_| phase != Phase::Remove) else {
        let is_directory = change.entry.base == Base::Directory;
        let action = if is_directory { Action::RemoveDirectory } else { Action::Delete };
        task.publication = Some(publication(op.workspace, mount, change, action));
        return Ok(task);
    };
    let is_unusual = inode.dated || inode.mode != Stat::of(inode.kind).mode;
    task.loses_attributes = is_unusual && !mount.can.attributes;
    if inode.kind == Kind::Directory {
        task.publication = directory_publication(op, mount, change, inode, phase)?;
        return Ok(task);
    }
    task.lender = op.tx.lender(&inode.content)?;
    let action = write_action(contents, mount, change, inode, task.lender.as_ref())?;
    let has_metadata = mount.can.metadata && !inode.metadata.is_empty();
    if matches!(action, Action::SetAttributes) {
        let has_effect = mount.can.attributes || has_metadata;
        // The bytes stay, but their version moves, and the file's new names are copied from the old version.
        let has_other_names = inode.paths.len() > 1;
        if !has_effect || !has_other_names {
            task.victim = None;
        }
        if !has_effect {
            return Ok(task);
        }
    }
    // A moved file keeps its time. Any other is as new as its publication, as `make` needs.
    let is_copied =
        inode.content.borrowed && matches!(action, Action::Put(_) | Action::Copy { .. });
    let mut publication = publication(op.workspace, mount, change, action);
    if mount.can.attributes {
        publication.mode = (inode.kind != Kind::Symlink).then_some(inode.mode);
        publication.modified = inode.modified.filter(|_| inode.dated || is_copied);
    }
    let origin = staging::origin_within(op, mount, inode)?;
    publication.inherits = origin.map(|origin| mount.key(&origin).to_owned());
    if mount.can.metadata {
        publication.metadata = inode.metadata.clone();
    }
    publication.known = known_of(op, contents, change, inode)?;
    task.publication = Some(publication);
    Ok(task)
}

fn write_action(
    contents: &Arc<ContentBatch>,
    mount: &Mount,
    change: &Staged,
    inode: &Inode,
    lender: Option<&SourceFile>,
) -> Result<Action> {
    if change.is_rename {
        let origin = inode.origin.as_deref().ok_or(Errno::Io)?;
        let from = mount.key(origin).to_owned();
        return Ok(Action::Rename { from, version: inode.version.clone() });
    }
    if let Some(target) = &inode.target {
        return Ok(Action::Symlink(target.clone()));
    }
    if change.keeps_bytes() {
        return Ok(Action::SetAttributes);
    }
    if let Some(kept) = change.appended_to().filter(|_| mount.can.in_place) {
        return Ok(Action::Append { content: contents.add(inode.content), kept });
    }
    Ok(match lender.filter(|_| mount.can.copy) {
        Some(SourceFile { key, version, .. }) => {
            Action::Copy { from: key.clone(), version: version.clone(), size: inode.content.size }
        }
        None => Action::Put(contents.add(inode.content)),
    })
}

/// What the workspace knew of the file whose place or whose attributes a new one takes.
fn known_of(
    op: &Operation<'_>,
    contents: &Arc<ContentBatch>,
    change: &Staged,
    inode: &Inode,
) -> Result<Known> {
    let kept = inode.appended.as_ref().map(|appended| appended.size);
    let mut known = Known {
        mode: change.entry.source_mode,
        content: change.entry.original.map(|original| contents.add(original)),
        appended_from: kept.filter(|&kept| kept < inode.content.size),
        ownership: inode.ownership.as_deref().cloned(),
        ..Known::default()
    };
    if let Some((origin, left)) = staging::left_behind(op, inode)?
        && let Some(on_host) = on_host(op, &origin)
    {
        known.mode = left.source_mode;
        known.origin = Some(on_host);
    }
    Ok(known)
}

/// Where a path of a mounted directory is on the host.
fn on_host(op: &Operation<'_>, path: &str) -> Option<PathBuf> {
    let mount = op.mounts.writable(path).ok()?;
    let Location::Local { root } = &mount.location else { return None };
    Some(root.join(mount.key(path)))
}

fn directory_publication(
    op: &Operation<'_>,
    mount: &Mount,
    change: &Staged,
    inode: &Inode,
    phase: Phase,
) -> Result<Option<Publication>> {
    let is_new = change.entry.base != Base::Directory;
    let mut publication = publication(op.workspace, mount, change, Action::MakeDirectory);
    if !mount.can.attributes {
        return Ok(is_new.then_some(publication));
    }
    let open_mode = inode.mode | OWNER_MAY_FILL;
    if phase == Phase::OpenDirectory {
        publication.mode = Some(open_mode);
        // One that someone else has made meanwhile keeps its own mode.
        publication.known.mode = if is_new { Some(open_mode) } else { change.entry.source_mode };
        publication.known.origin = inode.origin.as_ref().and_then(|it| on_host(op, it));
        publication.known.ownership = inode.ownership.as_deref().cloned();
        publication.known.is_new_directory = is_new;
        if let Some(origin) = &inode.origin
            && let Some(left) = op.overlay.entry(origin)?
        {
            publication.known.has_mode_of_origin = left.source_mode == Some(inode.mode);
        }
    } else {
        publication.mode = Some(inode.mode);
        publication.known.mode = Some(open_mode);
        publication.modified = inode.modified.filter(|_| inode.dated);
    }
    Ok(Some(publication))
}
