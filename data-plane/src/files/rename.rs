//! Moving files and trees, within a mount and between mounts.

use mirage_types::{Errno, Kind, Result, path};

use super::{
    Flow, Operation, authors, directory_times,
    facts::gather,
    listing, metadata,
    names::{bare, claim_to_remove, removable, vacancy},
    resolve::{Node, Resolved},
    staging::{self, Intent},
};
use crate::store::{Base, Entry, Inode, InodeId};

/// Gives what is at `from` the name `to`. It leaves the old name to the caller.
fn relocate(
    op: &mut Operation<'_>,
    from: &Resolved,
    to: &Resolved,
    is_across: bool,
) -> Flow<InodeId> {
    let is_back = matches!(&from.node, Node::Staged(it) if it.origin.as_ref() == Some(&to.path));
    // A file that comes back brings the bytes of its base with it.
    let builds_on = from.is_dir() || (is_back && to.entry.is_some());
    let mut entry =
        staging::claim_to_replace(op, to, if builds_on { Intent::BuildOn } else { Intent::Blind })?;
    let carried = if is_across { Some(metadata::for_move(op, from, to)?) } else { None };
    staging::detach(op, &to.path, to.entry.as_ref())?;
    // Another name of the same inode may have been moved since `from` was resolved.
    let mut inode = match &from.node {
        Node::Staged(inode) => op.overlay.inode(inode.id)?,
        _ => staging::adopt(op, from)?,
    };
    inode.paths.retain(|name| *name != from.path);
    if let Some(carried) = carried {
        inode = leave_mount(op, inode, from, to)?;
        inode.metadata = carried;
    }
    // A remote file's number comes from its name, which another file may now take.
    if is_across || op.mounts.writable(&from.path)?.can.remote {
        inode.number = staging::own_number(inode.id);
    }
    inode.follows_source = false;
    let base = staging::claim(op, from, Intent::BuildOn)?.base;
    let is_of_its_kind =
        if from.is_dir() { base == Base::Directory } else { base.version().is_some() };
    if inode.origin.as_ref() == Some(&to.path) {
        // It is back. Unless it was changed on the way, the source has just this.
        // A fork keeps it staged all the same if a related workspace may publish the move.
        let is_same = inode.stamp == inode.id.into()
            && entry.base.version() == Some(&inode.version)
            && !staging::is_shared(op, &from.path)?;
        inode.origin = None;
        entry.moved_to = None;
        entry.published = is_same.then_some(inode.stamp);
    } else if inode.origin.is_none() && is_of_its_kind {
        inode.origin = Some(from.path.clone());
    }
    staging::attach(op, &to.path, entry, &mut inode)?;
    if op.mounts.published(&to.path).is_none() {
        staging::abandon_move(op, &inode)?;
    } else if inode.kind != Kind::Directory {
        authors::credit_write(op, &mut inode)?;
    }
    if inode.kind == Kind::Directory {
        directory_times::carry(op, &from.path, &to.path)?;
    }
    let id = inode.id;
    staging::tidy(op, inode)?;
    Ok(id)
}

/// An inode for another mount: apart from its other names, and with its own copy of the bytes.
fn leave_mount(
    op: &mut Operation<'_>,
    mut inode: Inode,
    from: &Resolved,
    to: &Resolved,
) -> Flow<Inode> {
    if !inode.paths.is_empty() {
        staging::save(op, inode.clone())?;
        let Inode { id, number, stamp, .. } = staging::new_inode(op, inode.kind, 0)?;
        inode = Inode { id, number, stamp, paths: Vec::new(), ..inode };
    }
    inode.ownership = None;
    if inode.content.borrowed {
        inode.content = staging::owned_content(op, from)?;
        inode.dated = op.mounts.writable(&to.path)?.can.attributes;
    }
    Ok(inode)
}

/// Refuses a move between two paths of one source's file, which would delete its only copy.
fn refuse_move_onto_itself(op: &Operation<'_>, old: &Resolved, new: &Resolved) -> Result<()> {
    let (Ok(from), Ok(to)) = (old.stat(), new.stat()) else { return Ok(()) };
    let is_alike = from.id == to.id && from.kind == to.kind;
    if is_alike && op.mounts.aliases(&old.path).contains(&new.path) {
        return Err(
            Errno::Invalid.because(format_args!("{} and {} are the same file", old.path, new.path))
        );
    }
    Ok(())
}

/// Refuses what `rename(2)` does.
fn check_kinds(
    op: &Operation<'_>,
    old: &Resolved,
    new: &Resolved,
    wants_directory: bool,
) -> Flow<()> {
    let errno = match (old.is_dir(), new.kind()) {
        _ if path::below(&new.path, &old.path).is_some() => Errno::NotEmpty,
        (true, _) if path::below(&old.path, &new.path).is_some() => Errno::Invalid,
        (true, Some(Kind::Directory)) if !listing::members(op, &new.path, Some(1))?.is_empty() => {
            Errno::NotEmpty
        }
        (true, None | Some(Kind::Directory)) => return Ok(()),
        (true, Some(_)) => Errno::NotADirectory,
        (false, Some(Kind::Directory)) => Errno::IsADirectory,
        (false, None) if wants_directory => Errno::NotADirectory,
        (false, _) => return Ok(()),
    };
    Err(errno.into())
}

pub(super) fn rename(op: &mut Operation<'_>, from: &str, to: &str, exclusive: bool) -> Flow<()> {
    if exclusive {
        vacancy(op, to, Kind::Directory)?;
    }
    let old = removable(op, from)?;
    let new = removable(op, to)?;
    old.stat()?;
    let is_across = op.mounts.writable(&old.path)?.prefix != op.mounts.writable(&new.path)?.prefix;
    let id = |place: &Resolved| place.entry.as_ref().and_then(Entry::inode);
    if old.path == new.path || (id(&old).is_some() && id(&old) == id(&new)) {
        return Ok(());
    }
    refuse_move_onto_itself(op, &old, &new)?;
    check_kinds(op, &old, &new, bare(to).1)?;
    let members = if old.is_dir() { listing::members(op, &old.path, None)? } else { Vec::new() };
    if is_across {
        // Ask for all the bytes at once, rather than start over for each file.
        let files = || members.iter().filter(|member| member.kind() == Some(Kind::File));
        let untouched = op.tx.savepoint();
        gather(files(), |file| staging::owned_content(op, file))?;
        gather(files(), |file| metadata::for_move(op, file, &new))?;
        op.tx.roll_back_to(&untouched);
    }
    let mut moved = vec![(relocate(op, &old, &new, is_across)?, &old)];
    for member in &members {
        let path = path::join(&new.path, path::below(&old.path, &member.path).unwrap_or_default());
        path::check(&path)?;
        let place =
            Resolved { unseen: None, entry: op.overlay.entry(&path)?, path, node: Node::Missing };
        moved.push((relocate(op, member, &place, is_across)?, member));
    }
    // What is moved to where nothing is published is as good as deleted.
    let is_kept = op.mounts.published(&new.path).is_some();
    for (id, place) in moved.into_iter().rev() {
        let mut entry =
            claim_to_remove(op, place, if is_kept { Intent::BuildOn } else { Intent::Blind })?;
        if !place.is_dir() {
            entry.moved_to.get_or_insert(id);
        }
        staging::tombstone(op, &place.path, entry)?;
    }
    directory_times::note_name(op, &old.path)?;
    Ok(directory_times::note_name(op, &new.path)?)
}
