//! From a path to what it names, as Linux would resolve it.
//!
//! Links are followed here, among the mounts, and never by a backend: so none leads to the host. A run
//! of plain names costs one question to the source, which says if a link or a file is in the way.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use mirage_backend::Found;
use mirage_types::{Entry as Named, Errno, Follow, Kind, Result, Stat, path};

use super::{Flow, Step, Workspace, step::Halt};
use crate::store::{Entry, Inode, Record};

/// As on Linux.
const MAX_LINKS: u32 = 40;

/// A file, as a call names it.
pub(crate) enum Target {
    Path(String, Follow),
    Handle(String),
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
pub(super) struct Place {
    pub(super) path: String,
    /// What is staged at the path, which may be a tombstone.
    pub(super) entry: Option<Entry>,
    pub(super) node: Node,
}

/// The metadata of a directory that has none of its own.
pub(super) fn implied(path: &str) -> Stat {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    Stat { id: hasher.finish(), ..Stat::of(Kind::Directory) }
}

impl Place {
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
            Node::Missing => Err(Errno::NotFound.into()),
        }
    }

    pub(super) fn require_dir(&self) -> Result<()> {
        match self.kind() {
            Some(Kind::Directory) => Ok(()),
            Some(_) => Err(Errno::NotADirectory.into()),
            None => Err(Errno::NotFound.into()),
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
        let rest = &self.text[start..];
        let name = &rest[..rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len())];
        wanted(name).then(|| self.done = start + name.len()).map(|()| name)
    }

    /// Puts the names of `path` before the others.
    fn push(&mut self, path: &str) {
        if !path.is_empty() {
            *self = Self { text: [path, "/", self.rest()].concat().into(), done: 0 };
        }
    }
}

impl Step<'_> {
    /// Resolves a path. Only its last name may be missing. A trailing slash asks for a directory.
    pub(super) fn resolve(&self, given: &str, follow: Follow) -> Flow<Place> {
        check_absolute(given)?;
        crate::journal::Visit::name(given);
        let follows = follow == Follow::Yes || given.ends_with('/');
        let (mut current, mut links) = (String::with_capacity(given.len()) + "/", 0);
        let mut pending = Pending { text: given.into(), done: 0 };
        loop {
            let mut entry = None;
            // Take plain names until something staged stands in the way.
            while let Some(name) = pending.pop_if(|name| name != "." && name != "..") {
                current.extend([if current.ends_with('/') { "" } else { "/" }, name]);
                entry = self.branch.entry(&current)?.filter(|_| !self.table.hides(&current));
                if entry.as_ref().is_some_and(|entry| !entry.is_directory()) {
                    break;
                }
            }
            path::check(&current)?;
            let place = match entry {
                Some(entry) => self.staged(current.clone(), entry)?,
                None => self.place(&current)?,
            };
            self.require_current(&place)?;
            // The source may have stopped short, at a link or a file.
            pending.push(path::below(&place.path, &current).unwrap_or_default());
            let target = place.stat().ok().and_then(|stat| stat.target);
            if let Some(target) = target.filter(|_| follows || !pending.is_empty()) {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::Loop.into());
                }
                pending.push(&target);
                current = if target.starts_with('/') { "/" } else { path::split(&place.path).0 }
                    .to_owned();
                continue;
            }
            let Some(dots) = pending.pop_if(|_| true) else {
                if place.kind().is_none() {
                    self.require_parent(&place.path)?;
                } else if given.ends_with('/') {
                    place.require_dir()?;
                }
                return Ok(place);
            };
            place.require_dir()?;
            current = if dots == ".." { path::split(&place.path).0.to_owned() } else { place.path };
        }
    }

    /// Resolves a path that must name something.
    pub(super) fn existing(&self, path: &str, follow: Follow) -> Flow<Place> {
        let place = self.resolve(path, follow)?;
        if place.kind().is_some() { Ok(place) } else { Err(Errno::NotFound.into()) }
    }

    /// Fails unless the directory above a missing path exists.
    fn require_parent(&self, path: &str) -> Flow<()> {
        let parent = path::split(path).0;
        if self.table.hides(path)
            || self.table.holds_mount(parent)
            || self.has_staged_below(parent)?
        {
            return Ok(());
        }
        Ok(self.place(parent)?.require_dir()?)
    }

    pub(super) fn staged(&self, path: String, entry: Entry) -> Result<Place> {
        let node = entry
            .inode()
            .map_or(Ok(Node::Missing), |id| self.branch.inode(id).map(Node::Staged))?;
        Ok(Place { path, entry: Some(entry), node })
    }

    /// What is at a normal path, or else the link or the file above it that the source stopped at.
    pub(super) fn place(&self, path: &str) -> Flow<Place> {
        if self.table.hides(path) {
            return self.in_place_of_hidden(path);
        }
        if let Some(entry) = self.branch.entry(path)? {
            return Ok(self.staged(path.to_owned(), entry)?);
        }
        let unstaged = |path: &str, node| Place { path: path.to_owned(), entry: None, node };
        let Some(mount) = self.table.mount(path) else {
            return Ok(unstaged(
                path,
                if self.table.holds_mount(path) { Node::Implied } else { Node::Missing },
            ));
        };
        let (at, stat) = match self.lookup(mount, path)? {
            Found::At(stat) if stat.is_dir() => return Ok(unstaged(path, Node::Source(stat))),
            Found::At(stat) => (path, Some(stat)),
            Found::Blocked { length, stat } => (
                path.get(..path.len() - mount.key(path).len() + length).unwrap_or(path),
                Some(stat),
            ),
            Found::Nothing => (path, None),
        };
        let is_implied = |path: &str| {
            Ok::<_, mirage_types::Error>(
                self.table.holds_mount(path) || self.has_staged_below(path)?,
            )
        };
        if is_implied(path)? {
            return Ok(unstaged(path, Node::Implied));
        }
        // What the source has in the way counts only if it shows.
        let is_hidden = at != path && (self.branch.entry(at)?.is_some() || is_implied(at)?);
        match stat {
            Some(stat) if !is_hidden => Ok(unstaged(at, Node::Source(stat))),
            _ => {
                self.absences.borrow_mut().push(path.to_owned());
                Ok(unstaged(path, Node::Missing))
            }
        }
    }

    /// Nothing, unless a link or a file is in the way. The source is not asked about the path itself.
    fn in_place_of_hidden(&self, path: &str) -> Flow<Place> {
        let shown = path::ancestors(path).find(|above| !self.table.hides(above)).unwrap_or("/");
        let above = self.place(shown)?;
        if above.kind().is_some() && !above.is_dir() {
            return Ok(above);
        }
        Ok(Place { path: path.to_owned(), entry: None, node: Node::Missing })
    }

    pub(crate) fn has_staged_below(&self, directory: &str) -> Result<bool> {
        let live = |item: &Result<(String, Entry)>| {
            !item.as_ref().is_ok_and(|(_, entry)| entry.names.is_none())
        };
        Ok(self.branch.below(directory).find(live).transpose()?.is_some())
    }

    /// What a target names. The path of an open file is any of its names, or empty.
    pub(super) fn locate(&self, target: &Target) -> Flow<Place> {
        match target {
            Target::Path(path, follow) => self.resolve(path, *follow),
            Target::Handle(handle) => {
                let inode = self.opened(handle)?;
                let path = inode.paths.first().cloned().unwrap_or_default();
                Ok(Place { entry: self.branch.entry(&path)?, path, node: Node::Staged(inode) })
            }
        }
    }

    /// The real path of `given` as far as it exists, for calls that cover whatever lies below a path.
    pub(crate) fn real_path(&self, given: &str) -> Flow<String> {
        check_absolute(given)?;
        let normal = path::normalize(given);
        if normal == "/" || self.branch.entry(&normal)?.is_some() {
            return Ok(normal);
        }
        let resolved = self.resolve(given, Follow::No);
        // Such a call tells nobody what is absent.
        self.absences.take();
        resolved.map(|place| place.path).or_else(Halt::or(normal))
    }

    /// Whether a real path names something, or did until a change that is staged or published.
    pub(crate) fn has_existed(&self, path: &str) -> Flow<bool> {
        if self.branch.get(path)? != Record::Clear || self.branch.has_rows_below(path)? {
            return Ok(true);
        }
        let resolved = self.resolve(path, Follow::No);
        self.absences.take();
        match resolved {
            Ok(place) => Ok(place.kind().is_some()),
            Err(Halt::Fail(error)) => Ok(!error.is_absent()),
            Err(need) => Err(need),
        }
    }
}

impl Workspace {
    pub(crate) async fn stat(&self, target: &Target) -> Result<Named> {
        let place = self.glance(|step| step.locate(target)).await?;
        Ok(Named { stat: place.stat()?, path: place.path })
    }
}
