//! From a path to what it names, as Linux would resolve it.
//!
//! Links are followed here, among the mounts, and never by a backend: so none leads to the host. A run
//! of plain names costs one question to the source, which says if a link or a file is in the way.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use mirage_backend::Found;
use mirage_types::{Errno, Error, Follow, Kind, Result, Seen, Stat, path};

use super::{
    Flow, Halt, Operation, Workspace, directory_times,
    facts::{self, Facts},
    following, handles,
};
use crate::store::{Entry, Handle, Inode, Record};

/// As on Linux.
const MAX_LINKS: u32 = 40;

/// A file, as a call names it.
#[derive(Clone)]
pub(crate) enum Target {
    Path(String, Follow),
    Handle(Handle),
}

/// What is at a path.
#[derive(Clone)]
pub(super) enum Node {
    Staged(Inode),
    Source(Stat),
    /// A directory that is there only because a mount or a staged file lies below it.
    Implied,
    Missing,
}

/// A path without links or dots, and what is there.
#[derive(Clone)]
pub(super) struct Resolved {
    pub(super) path: String,
    /// What is staged at the path, which may be a tombstone.
    pub(super) entry: Option<Entry>,
    pub(super) node: Node,
    /// Why the source would not say, if the path is only taken to be missing.
    pub(super) unseen: Option<String>,
}

/// The metadata of a directory that has none of its own.
pub(super) fn implied(path: &str) -> Stat {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    Stat { id: hasher.finish(), ..Stat::of(Kind::Directory) }
}

impl Resolved {
    pub(super) fn unstaged(path: &str, node: Node) -> Self {
        Self { path: path.to_owned(), entry: None, node, unseen: None }
    }

    /// The error for a path that is missing.
    pub(super) fn not_found(&self) -> Error {
        match &self.unseen {
            Some(why) => Errno::NotFound.because(why),
            None => Errno::NotFound.into(),
        }
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        match &self.node {
            Node::Staged(inode) => Some(inode.kind),
            Node::Source(stat) => Some(stat.kind),
            Node::Implied => Some(Kind::Directory),
            Node::Missing => None,
        }
    }

    pub(super) fn is_dir(&self) -> bool {
        self.kind() == Some(Kind::Directory)
    }

    pub(super) fn stat(&self) -> Result<Stat> {
        match &self.node {
            Node::Staged(inode) => Ok(inode.stat()),
            Node::Source(stat) => Ok(stat.clone()),
            Node::Implied => Ok(implied(&self.path)),
            Node::Missing => Err(self.not_found()),
        }
    }

    fn link_target(&self) -> Option<&str> {
        match &self.node {
            Node::Staged(inode) => inode.target.as_deref(),
            Node::Source(stat) => stat.target.as_deref(),
            Node::Implied | Node::Missing => None,
        }
    }

    pub(super) fn require_dir(&self) -> Result<()> {
        match self.kind() {
            Some(Kind::Directory) => Ok(()),
            Some(_) => Err(Errno::NotADirectory.into()),
            None => Err(self.not_found()),
        }
    }
}

pub(super) fn check_absolute(path: &str) -> Result<()> {
    path::check(path)?;
    if path.starts_with('/') {
        Ok(())
    } else {
        Err(Errno::Invalid.because("a path must be absolute"))
    }
}

/// The names that are still to be resolved.
struct Pending<'a> {
    text: Cow<'a, str>,
    /// How much of it is done.
    done: usize,
}

impl Pending<'_> {
    fn rest(&self) -> &str {
        &self.text[self.done..]
    }

    fn is_empty(&self) -> bool {
        self.rest().bytes().all(|byte| byte == b'/')
    }

    /// Takes the next name, if it is one that is `wanted`.
    fn pop_if(&mut self, wanted: impl Fn(&str) -> bool) -> Option<&str> {
        let start = self.done + self.rest().bytes().position(|byte| byte != b'/')?;
        let name = self.text[start..].split('/').next()?;
        if !wanted(name) {
            return None;
        }
        self.done = start + name.len();
        Some(name)
    }

    /// Puts the names of `path` before the others.
    fn push(&mut self, path: &str) {
        if !path.is_empty() {
            *self = Self { text: [path, "/", self.rest()].concat().into(), done: 0 };
        }
    }
}

/// Adds plain names to `current`, until something staged stands in the way.
fn take_plain_names(
    op: &Operation<'_>,
    pending: &mut Pending<'_>,
    current: &mut String,
) -> Result<()> {
    while let Some(name) = pending.pop_if(|name| name != "." && name != "..") {
        if !current.ends_with('/') {
            current.push('/');
        }
        current.push_str(name);
        if op.overlay.entry_is_directory(current)? == Some(false) && !op.mounts.hides(current) {
            break;
        }
    }
    path::check(current)
}

/// Resolves a path. Only its last name may be missing. A trailing slash asks for a directory.
pub(super) fn resolve(op: &Operation<'_>, given: &str, follow: Follow) -> Flow<Resolved> {
    check_absolute(given)?;
    let follows = follow == Follow::Yes || given.ends_with('/');
    let mut current = String::with_capacity(given.len()) + "/";
    let mut pending = Pending { text: given.into(), done: 0 };
    let mut links = 0;
    loop {
        take_plain_names(op, &mut pending, &mut current)?;
        let found = at(op, &current)?;
        following::require_current(op, &found)?;
        // The source may have stopped short, at a link or a file.
        pending.push(path::below(&found.path, &current).unwrap_or_default());
        if let Some(target) = found.link_target().filter(|_| follows || !pending.is_empty()) {
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::Loop.into());
            }
            pending.push(target);
            current =
                if target.starts_with('/') { "/" } else { path::split(&found.path).0 }.to_owned();
            continue;
        }
        let Some(dots) = pending.pop_if(|_| true) else {
            if found.kind().is_none() {
                if links > 0 && path::below("/dev", &found.path).is_some() {
                    return Err(Errno::NotFound.because(mirage_types::LINK_TO_DEVICE).into());
                }
                require_parent(op, &found.path)?;
            } else if given.ends_with('/') {
                found.require_dir()?;
            }
            return Ok(found);
        };
        found.require_dir()?;
        current = if dots == ".." { path::split(&found.path).0.to_owned() } else { found.path };
    }
}

/// Resolves a path that must name something.
pub(super) fn existing(op: &Operation<'_>, path: &str, follow: Follow) -> Flow<Resolved> {
    let found = resolve(op, path, follow)?;
    if found.kind().is_some() { Ok(found) } else { Err(found.not_found().into()) }
}

/// As [`resolve`], for a name that is to be made or replaced. One in a directory that the script has made
/// costs no question to the source.
pub(super) fn for_new_name(op: &Operation<'_>, path: &str, follow: Follow) -> Flow<Resolved> {
    let is_plain =
        path::check(path).is_ok() && path::normalize(path) == path && !op.mounts.hides(path);
    if is_plain && facts::is_in_new_directory(op, path)? {
        return Ok(Resolved::unstaged(path, Node::Missing));
    }
    resolve(op, path, follow)
}

/// Fails unless the directory above a missing path exists.
fn require_parent(op: &Operation<'_>, path: &str) -> Flow<()> {
    let parent = path::split(path).0;
    if op.mounts.hides(path)
        || op.mounts.holds_mount(parent)
        || op.overlay.has_staged_below(parent)?
    {
        return Ok(());
    }
    let parent = at(op, parent)?;
    // A bucket that may not be listed needs no directory for a new object.
    if parent.unseen.is_none() {
        parent.require_dir()?;
    }
    Ok(())
}

pub(super) fn staged(op: &Operation<'_>, path: String, entry: Entry) -> Result<Resolved> {
    let node = match entry.inode() {
        Some(id) => Node::Staged(op.overlay.inode(id)?),
        None => Node::Missing,
    };
    Ok(Resolved { path, entry: Some(entry), node, unseen: None })
}

/// What is at a normal path, or else the link or the file above it that the source stopped at.
pub(super) fn at(op: &Operation<'_>, path: &str) -> Flow<Resolved> {
    if op.mounts.hides(path) {
        return in_place_of_hidden(op, path);
    }
    if let Some(entry) = op.overlay.entry(path)? {
        return Ok(staged(op, path.to_owned(), entry)?);
    }
    let Some(mount) = op.mounts.find(path) else {
        let node = if op.mounts.holds_mount(path) { Node::Implied } else { Node::Missing };
        return Ok(Resolved::unstaged(path, node));
    };
    let mut unseen = None;
    let (stopped_at, stat) = match facts::lookup(op, mount, path)? {
        Found::At(stat) if stat.is_dir() => {
            return Ok(Resolved::unstaged(path, Node::Source(stat)));
        }
        Found::At(stat) => (path, Some(stat)),
        Found::Blocked { length, stat } => {
            let end = path.len() - mount.key(path).len() + length;
            (path.get(..end).unwrap_or(path), Some(stat))
        }
        Found::Nothing => (path, None),
        Found::Unseen(why) => {
            unseen = Some(why);
            (path, None)
        }
    };
    if is_implied(op, path)? {
        return Ok(Resolved::unstaged(path, Node::Implied));
    }
    // What the source has in the way counts only if it shows.
    let is_covered = stopped_at != path
        && (op.overlay.entry(stopped_at)?.is_some() || is_implied(op, stopped_at)?);
    match stat {
        Some(stat) if !is_covered => Ok(Resolved::unstaged(stopped_at, Node::Source(stat))),
        _ => {
            op.absences.borrow_mut().push(path.to_owned());
            Ok(Resolved { unseen, ..Resolved::unstaged(path, Node::Missing) })
        }
    }
}

fn is_implied(op: &Operation<'_>, path: &str) -> Result<bool> {
    Ok(op.mounts.holds_mount(path) || op.overlay.has_staged_below(path)?)
}

/// Nothing, unless a link or a file is in the way. The source is not asked about the path itself.
fn in_place_of_hidden(op: &Operation<'_>, path: &str) -> Flow<Resolved> {
    let shown = path::ancestors(path).find(|above| !op.mounts.hides(above)).unwrap_or("/");
    let above = at(op, shown)?;
    if above.kind().is_some() && !above.is_dir() {
        return Ok(above);
    }
    Ok(Resolved::unstaged(path, Node::Missing))
}

/// What a target names. The path of an open file is any of its names, or empty.
pub(super) fn locate(op: &Operation<'_>, target: &Target) -> Flow<Resolved> {
    match target {
        Target::Path(path, follow) => resolve(op, path, *follow),
        Target::Handle(handle) => {
            let inode = op.overlay.inode(handles::own(op, handle)?.inode)?;
            let path = inode.paths.first().cloned().unwrap_or_default();
            let entry = op.overlay.entry(&path)?;
            Ok(Resolved { entry, path, node: Node::Staged(inode), unseen: None })
        }
    }
}

/// The real path of `given` as far as it exists, for calls that cover whatever lies below a path.
pub(super) fn real_path(op: &Operation<'_>, given: &str) -> Flow<String> {
    check_absolute(given)?;
    let normal = path::normalize(given);
    if normal == "/" || op.overlay.entry(&normal)?.is_some() {
        return Ok(normal);
    }
    let resolved = resolve(op, given, Follow::No);
    // Such a call tells nobody what is absent.
    op.absences.take();
    resolved.map(|found| found.path).or_else(Halt::or(normal))
}

/// Whether a real path names something, or did until a change that is staged or published.
pub(super) fn has_existed(op: &Operation<'_>, path: &str) -> Flow<bool> {
    if op.overlay.at_path(path)? != Record::Clear || op.overlay.has_rows_below(path)? {
        return Ok(true);
    }
    let resolved = resolve(op, path, Follow::No);
    op.absences.take();
    match resolved {
        Ok(found) => Ok(found.kind().is_some()),
        Err(Halt::Fail(error)) => Ok(!error.is_absent()),
        Err(need) => Err(need),
    }
}

/// Describes a file, and gives its real path.
pub(crate) async fn stat(
    workspace: &Workspace,
    target: &Target,
    seen: Option<Seen>,
) -> Result<mirage_types::Entry> {
    let mut facts = Facts::default();
    if let (Some(Seen::Nothing), Target::Path(path, _)) = (seen, target) {
        facts.assume_absent(path);
    }
    let describe = |op: &mut Operation<'_>| {
        let found = locate(op, target)?;
        let time = if found.is_dir() { directory_times::get(op, &found.path)? } else { None };
        Ok((found, time))
    };
    let (found, time) = workspace.read_knowing(facts, describe).await?;
    let mut stat = found.stat()?;
    directory_times::show(&mut stat, time);
    Ok(mirage_types::Entry { stat, path: found.path })
}
