//! The moves that every mutation is made of: choosing a base, and making, naming and dropping inodes.

use jiff::Timestamp;
use mirage_types::{Errno, Kind, Result, Stat, path};

use super::{
    Flow, Operation, authors, facts, handles, knowledge,
    resolve::{Node, Resolved},
};
use crate::{
    sources::Mount,
    store::{Base, Content, Entry, Inode, InodeId, Key, MAX_ORIGINAL, Record, Revision, Version},
};

/// The longest name that a directory takes.
const MAX_NAME: usize = 255;

/// Keeps the numbers of staged inodes apart from the small ones of a local filesystem.
const STAGED_NUMBERS: u64 = 1 << 48;

/// What a change does with the version that is there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// It carries that version's bytes forward, or the caller named it: so that is the base.
    BuildOn,
    /// It knows nothing of that version, so the base is the first that the workspace knew.
    Blind,
}

/// The number that `stat` shows for a staged inode that is not the source's own file.
pub(super) fn own_number(id: InodeId) -> u64 {
    STAGED_NUMBERS + id.0.cast_unsigned()
}

/// The version of staged content. A mount of another Mirage has such versions too, with stamps of
/// its own, which the random part keeps apart from these.
fn staged_version(stamp: Revision) -> String {
    format!("{}{}-{:08x}", Stat::STAGED, stamp.0, fastrand::u32(..))
}

/// The entry for a change at a place, with its base and as yet no inode.
pub(super) fn claim(op: &Operation<'_>, place: &Resolved, intent: Intent) -> Result<Entry> {
    let mount = op.mounts.writable(&place.path)?;
    if let Some(entry) = &place.entry {
        let mut entry = Entry { names: None, published: None, ..entry.clone() };
        if entry.base == Base::Absent && entry.source_mode.is_none() && !entry.is_shared {
            entry.is_shared = is_shared(op, &place.path)?;
        }
        if intent == Intent::Blind {
            fall_back(op, &place.path, &mut entry)?;
        }
        return Ok(entry);
    }
    let mut entry = match &place.node {
        Node::Source(stat) => {
            Entry { source_mode: Some(stat.mode), ..Entry::tombstone(Base::of(stat)) }
        }
        Node::Missing if !mount.can.remote && path::split(&place.path).1.len() > MAX_NAME => {
            return Err(Errno::NameTooLong.into());
        }
        _ => Entry::tombstone(Base::Absent),
    };
    if place.is_dir() || mount.is_memory() {
        return Ok(entry);
    }
    match (knowledge::known(op, &place.path)?, intent) {
        (Some(known), _) if known.version() == entry.base.version() => {}
        (Some(known), Intent::Blind) => entry.base = known,
        (Some(known), Intent::BuildOn) => {
            entry.known_before = (entry.base != Base::Absent).then_some(known)
        }
        (None, Intent::Blind) => {
            if entry.base != Base::Absent && knowledge::seemed_absent(op, &place.path)? {
                entry.base = Base::Absent;
            }
        }
        (None, Intent::BuildOn) => {}
    }
    Ok(entry)
}

/// As [`claim`], for new content. It keeps the base's bytes for a merge, if they are at hand.
pub(super) fn claim_to_replace(
    op: &Operation<'_>,
    place: &Resolved,
    intent: Intent,
) -> Flow<Entry> {
    let mut entry = claim(op, place, intent)?;
    if let Node::Source(stat) = &place.node
        && stat.size.is_some_and(|size| size < MAX_ORIGINAL)
        && let Base::File(version) = &entry.base
        && let Some(body) =
            facts::original(op, op.mounts.writable(&place.path)?.file(&place.path, version))?
    {
        entry.original = Some(op.tx.new_content(body)?);
    }
    Ok(entry)
}

/// Gives an entry that built on a version the base that a blind write would have had. Says whether
/// that is another.
fn fall_back(op: &Operation<'_>, path: &str, entry: &mut Entry) -> Result<bool> {
    let Some(before) = entry.known_before.take() else { return Ok(false) };
    // It may have been forgotten since.
    let still_counts = knowledge::known(op, path)?.as_ref() == Some(&before);
    if still_counts {
        entry.rebase(before);
    }
    Ok(still_counts)
}

/// Notes that bytes of an inode are thrown away unseen. They may be those of a version that it built
/// on, here or under the name that it was moved from.
pub(super) fn discard_bytes(op: &mut Operation<'_>, inode: &mut Inode) -> Result<()> {
    inode.appended = None;
    let origin = left_behind(op, inode)?.map(|(path, _)| path);
    for path in inode.paths.iter().chain(&origin) {
        if let Some(mut entry) = op.overlay.entry(path)?
            && fall_back(op, path, &mut entry)?
        {
            op.set_entry(path, entry)?;
        }
    }
    Ok(())
}

/// The path and the entry whose base an inode was moved from, until that is published.
pub(crate) fn left_behind(op: &Operation<'_>, inode: &Inode) -> Result<Option<(String, Entry)>> {
    let Some(origin) = &inode.origin else { return Ok(None) };
    let entry = op.overlay.entry(origin)?.filter(|entry| entry.moved_to == Some(inode.id));
    Ok(entry.map(|entry| (origin.clone(), entry)))
}

/// That path, if it lies in `mount`.
pub(crate) fn origin_within(
    op: &Operation<'_>,
    mount: &Mount,
    inode: &Inode,
) -> Result<Option<String>> {
    let origin = left_behind(op, inode)?.map(|(path, _)| path);
    Ok(origin.filter(|origin| op.mounts.is_in(mount, origin)))
}

/// Notes that a moved file will not be published after all, so that its old name is deleted outright,
/// and by this script.
pub(super) fn abandon_move(op: &mut Operation<'_>, inode: &Inode) -> Result<()> {
    let Some((origin, mut entry)) = left_behind(op, inode)? else { return Ok(()) };
    fall_back(op, &origin, &mut entry)?;
    authors::credit_delete(op, &mut entry)?;
    op.set_entry(&origin, entry)
}

/// A new, empty inode that has no name.
pub(crate) fn new_inode(op: &Operation<'_>, kind: Kind, mode: u32) -> Result<Inode> {
    let id: InodeId = op.tx.next_id()?;
    Ok(Inode {
        id,
        kind,
        number: own_number(id),
        mode: mode & 0o7777,
        modified: Some(Timestamp::now()),
        dated: false,
        changed: None,
        by_program: op.workspace.call.is_program,
        content: Content::default(),
        target: None,
        version: staged_version(id.into()),
        stamp: id.into(),
        paths: Vec::new(),
        origin: None,
        appended: None,
        follows_source: false,
        writers: Default::default(),
        metadata: Default::default(),
        ownership: None,
    })
}

/// The inode at a place. For what only the source has, that is a new one with no name, which refers to
/// the source's bytes.
pub(super) fn adopt(op: &Operation<'_>, place: &Resolved) -> Flow<Inode> {
    if let Node::Staged(inode) = &place.node {
        return Ok(inode.clone());
    }
    let stat = place.stat()?;
    let content = match (stat.kind, stat.size, &stat.version) {
        (Kind::File, Some(0), None) | (Kind::Directory | Kind::Symlink, ..) => Content::default(),
        (Kind::File, Some(size), Some(version)) => op
            .tx
            .borrow_content(op.mounts.writable(&place.path)?.file(&place.path, version), size)?,
        (Kind::File, ..) => owned_content(op, place)?,
        _ => {
            return Err(Errno::Unsupported
                .because("a special file of the host cannot be staged")
                .into());
        }
    };
    let blank = new_inode(op, stat.kind, stat.mode)?;
    let version = stat.version.unwrap_or_else(|| blank.version.clone());
    Ok(Inode {
        number: stat.id,
        modified: stat.modified,
        changed: stat.changed,
        content,
        target: stat.target,
        version,
        ..blank
    })
}

/// The content of the file at a place, as bytes that the store has its own copy of.
pub(super) fn owned_content(op: &Operation<'_>, place: &Resolved) -> Flow<Content> {
    let (file, size) = match &place.node {
        Node::Staged(Inode { kind: Kind::File, content, .. }) if content.size == 0 => {
            return Ok(Content::default());
        }
        Node::Staged(Inode { kind: Kind::File, content, .. }) => match op.tx.lender(content)? {
            Some(file) => (file, Some(content.size)),
            None => return Ok(content.into_owned()),
        },
        Node::Source(stat) if !stat.is_dir() => {
            let version = stat.version.as_deref().unwrap_or_default();
            (op.mounts.of(&place.path)?.file(&place.path, version), stat.size)
        }
        Node::Missing => return Err(Errno::NotFound.into()),
        _ => return Err(Errno::IsADirectory.into()),
    };
    Ok(op.tx.new_content(facts::copy(op, file, size)?)?)
}

/// Gives an inode the name `path`. The caller saves the inode.
pub(crate) fn attach(
    op: &mut Operation<'_>,
    path: &str,
    entry: Entry,
    inode: &mut Inode,
) -> Result<()> {
    inode.paths.push(path.to_owned());
    op.set_entry(path, Entry { names: Some((inode.id, inode.kind)), ..entry })
}

/// Whether this is a fork, and has inherited the inode at a path or has been merged with it.
pub(super) fn is_shared(op: &Operation<'_>, path: &str) -> Result<bool> {
    let parents_layer = usize::from(op.is_isolated()) + 1;
    if op.overlay.depth() < parents_layer || op.mounts.published(path).is_none() {
        return Ok(false);
    }
    let Some(inode) = op.overlay.entry(path)?.and_then(|entry| entry.inode()) else {
        return Ok(false);
    };
    let made = Revision::from(inode);
    if op.script.as_ref().is_some_and(|script| made > Revision(script.call.0)) {
        return Ok(false);
    }
    let fork_point = op.overlay.lineage().swap_remove(parents_layer);
    Ok(made <= fork_point.last_revision()
        || fork_point.has_relative_merged(op.tx.main_branch(), path)?)
}

/// Leaves a tombstone at `path`, unless there is nothing for it to hide.
pub(super) fn tombstone(op: &mut Operation<'_>, path: &str, mut entry: Entry) -> Result<()> {
    if entry.base == Base::Absent && entry.source_mode.is_none() {
        knowledge::learn(op, path, Version::Absent)?;
        if !entry.is_shared {
            return op.set_path(path, Record::Clear);
        }
        entry.moved_to = None;
    }
    authors::credit_delete(op, &mut entry)?;
    op.set_entry(path, entry)
}

/// Takes a name from the inode that has it, if it is staged. The caller deals with the entry.
pub(crate) fn detach(op: &mut Operation<'_>, path: &str, entry: Option<&Entry>) -> Result<()> {
    let Some(id) = entry.and_then(Entry::inode) else { return Ok(()) };
    let mut inode = op.overlay.inode(id)?;
    inode.paths.retain(|name| name != path);
    if inode.paths.is_empty() {
        abandon_move(op, &inode)?;
    }
    save(op, inode)
}

/// Gives an inode new content.
pub(crate) fn fill(op: &Operation<'_>, inode: &mut Inode, content: Content) -> Result<()> {
    inode.stamp = op.tx.next_id()?;
    inode.version = staged_version(inode.stamp);
    inode.content = content;
    inode.modified = Some(Timestamp::now());
    inode.dated = false;
    inode.changed = None;
    inode.by_program = op.workspace.call.is_program;
    // As on Linux, a write clears the set-ID bits.
    inode.mode &= 0o1777;
    Ok(())
}

/// Stores an inode, or drops it if it has no name and is not open.
pub(crate) fn save(op: &mut Operation<'_>, inode: Inode) -> Result<()> {
    let key = Key::Inode(inode.id);
    if !inode.paths.is_empty() || handles::is_open(op, inode.id)? {
        return op.set(&key, Record::Inode(inode));
    }
    if let Some(origin) = &inode.origin {
        op.touch(origin);
    }
    op.set(&key, Record::Clear)
}

/// Stores an inode without those of its names at which the source has the same, unless it is open.
pub(crate) fn tidy(op: &mut Operation<'_>, mut inode: Inode) -> Result<()> {
    if !handles::is_open(op, inode.id)? {
        for path in std::mem::take(&mut inode.paths) {
            match op.overlay.entry(&path)?.filter(|entry| entry.published == Some(inode.stamp)) {
                Some(entry) => op.set_path(&path, Record::Published(entry.base))?,
                None => inode.paths.push(path),
            }
        }
    }
    save(op, inode)
}
