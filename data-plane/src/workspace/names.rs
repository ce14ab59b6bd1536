//! Making, moving and removing names.

use mirage_backend::Found;
use mirage_types::{Errno, Follow, Kind, Result, path};

use super::{
    Flow, Step, Workspace,
    facts::gather,
    resolve::{Node, Place},
    staging::{Intent, own_number},
    step::Halt,
};
use crate::store::{Base, Entry, Inode};

/// An inode's record lists its names, and is written whole at each change.
const MAX_NAMES: usize = 1000;

/// A path without its trailing slashes, and whether it had any.
fn bare(path: &str) -> (&str, bool) {
    match path.trim_end_matches('/') {
        "" => (path, false),
        bare => (bare, bare.len() < path.len()),
    }
}

impl Step<'_> {
    /// Resolves a name that is to be made.
    fn vacancy(&self, path: &str, kind: Kind) -> Flow<Place> {
        let (name, wants_directory) = bare(path);
        let place = self.resolve(name, Follow::No)?;
        match place.kind() {
            Some(_) => Err(Errno::Exists.into()),
            None if wants_directory && kind != Kind::Directory => Err(Errno::NotFound.into()),
            None => Ok(place),
        }
    }

    fn make(&mut self, place: &Place, mut inode: Inode) -> Result<()> {
        let intent = if inode.kind == Kind::Directory { Intent::BuildOn } else { Intent::Blind };
        self.attach(&place.path, self.claim(place, intent)?, &mut inode)?;
        if inode.kind != Kind::Directory {
            self.credit_write(&mut inode)?;
        }
        self.save(inode)
    }

    fn make_directory(&mut self, path: &str, mode: u32) -> Flow<()> {
        let place = self.in_new_directory(path)?;
        let place = place.map_or_else(|| self.vacancy(path, Kind::Directory), Ok)?;
        Ok(self.make(&place, self.new_inode(Kind::Directory, mode)?)?)
    }

    fn make_directories(&mut self, path: &str, mode: u32) -> Flow<()> {
        let is_directory = |step: &Self, path: &str| {
            step.resolve(path, Follow::Yes).map(|place| place.is_dir()).or_else(Halt::or(false))
        };
        if is_directory(self, path)? {
            return Ok(());
        }
        let (mut current, mut names) =
            ("/".to_owned(), path.split('/').filter(|name| !name.is_empty()).peekable());
        // Below a directory that the source lacks, it need not be asked again.
        let mut is_new = false;
        while let Some(name) = names.next() {
            let (next, is_last) = (path::join(&current, name), names.peek().is_none());
            let place = match self.branch.entry(&next)? {
                _ if matches!(name, "." | "..") => self.resolve(&next, Follow::Yes)?,
                None if is_new => Place { path: next, entry: None, node: Node::Missing },
                _ => self.place(&next)?,
            };
            is_new = place.kind().is_none() && place.entry.is_none();
            current = match place.kind() {
                None => {
                    self.make(
                        &place,
                        self.new_inode(Kind::Directory, if is_last { mode } else { 0o755 })?,
                    )?;
                    place.path
                }
                Some(Kind::Directory) => place.path,
                Some(_) if is_last && !is_directory(self, &place.path)? => {
                    return Err(Errno::Exists.into());
                }
                Some(_) => match self.existing(&place.path, Follow::Yes) {
                    Err(Halt::Fail(error)) if error.errno() == Errno::NotFound => {
                        return Err(Errno::Exists.into());
                    }
                    target => target
                        .and_then(|target| Ok(target.require_dir().map(|()| target.path)?))?,
                },
            };
        }
        Ok(())
    }

    /// Resolves a name that is to be removed or replaced.
    fn removable(&self, path: &str) -> Flow<Place> {
        let (name, wants_directory) = bare(path);
        let place = self.resolve(name, Follow::No)?;
        if matches!(path::split(name).1, "." | "..") {
            return Err(Errno::Invalid.into());
        }
        if wants_directory && place.kind().is_some() {
            place.require_dir()?;
        }
        if self.table.holds_mount(&place.path) {
            return Err(Errno::Busy.into());
        }
        Ok(place)
    }

    /// The tombstone for a place.
    fn tombstone(&self, place: &Place, intent: Intent) -> Flow<Entry> {
        let mut entry = self.claim(place, intent)?;
        // The source may have come to have a directory that was staged as new. If files of its have
        // been removed here, the directory goes with them.
        if place.is_dir() && entry.base == Base::Absent && self.has_tombstone_below(&place.path)? {
            let found = self.lookup(self.table.writable(&place.path)?, &place.path)?;
            if matches!(found, Found::At(stat) if stat.is_dir()) {
                entry.base = Base::Directory;
            }
        }
        Ok(entry)
    }

    fn has_tombstone_below(&self, directory: &str) -> Result<bool> {
        let buried = |item: &Result<(String, Entry)>| {
            !item.as_ref().is_ok_and(|(_, entry)| entry.names.is_some())
        };
        Ok(self.branch.below(directory).find(buried).transpose()?.is_some())
    }

    fn remove(&mut self, place: &Place, intent: Intent) -> Flow<()> {
        let tombstone = self.tombstone(place, intent)?;
        self.detach(&place.path, place.entry.as_ref())?;
        Ok(self.bury(&place.path, tombstone)?)
    }

    /// Gives what is at `from` the name `to`. It leaves the old name to the caller.
    fn relocate(&mut self, from: &Place, to: &Place, across: bool) -> Flow<i64> {
        let is_back =
            matches!(&from.node, Node::Staged(it) if it.origin.as_ref() == Some(&to.path));
        // A file that comes back brings the bytes of its base with it.
        let is_blind = !from.is_dir() && !(is_back && to.entry.is_some());
        let intent = if is_blind { Intent::Blind } else { Intent::BuildOn };
        let mut entry = self.claim_to_replace(to, intent)?;
        self.detach(&to.path, to.entry.as_ref())?;
        // Another name of the same inode may have been moved since `from` was resolved.
        let mut inode = match &from.node {
            Node::Staged(inode) => self.branch.inode(inode.id)?,
            _ => self.adopt(from)?,
        };
        inode.paths.retain(|name| *name != from.path);
        if across && !inode.paths.is_empty() {
            self.save(inode.clone())?;
            let Inode { id, number, stamp, .. } = self.new_inode(inode.kind, 0)?;
            inode = Inode { id, number, stamp, paths: Vec::new(), ..inode };
        }
        if across && inode.content.borrowed {
            inode.content = self.owned(from)?;
            inode.dated = self.table.writable(&to.path)?.can.attributes;
        }
        if across {
            inode.metadata = self.metadata_for_move(from, &to.path)?;
        }
        // A remote file's number comes from its name, which another file may now take.
        if across || self.table.writable(&from.path)?.can.remote {
            inode.number = own_number(inode.id);
        }
        inode.follows_source = false;
        let base = self.claim(from, Intent::BuildOn)?.base;
        let is_of_its_kind =
            if from.is_dir() { base == Base::Directory } else { base.version().is_some() };
        if inode.origin.as_ref() == Some(&to.path) {
            // It is back. Unless it was changed on the way, the source has just this.
            let is_same = inode.stamp == inode.id && entry.base.version() == Some(&inode.version);
            (inode.origin, entry.moved_to, entry.published) =
                (None, None, is_same.then_some(inode.stamp));
        } else if inode.origin.is_none() && is_of_its_kind {
            inode.origin = Some(from.path.clone());
        }
        self.attach(&to.path, entry, &mut inode)?;
        if self.table.published(&to.path).is_none() {
            self.abandon_move(&inode)?;
        } else if inode.kind != Kind::Directory {
            self.credit_write(&mut inode)?;
        }
        let id = inode.id;
        Ok(self.tidy(inode).map(|()| id)?)
    }

    fn rename(&mut self, from: &str, to: &str) -> Flow<()> {
        let (old, new) = (self.removable(from)?, self.removable(to)?);
        old.stat()?;
        let across =
            self.table.writable(&old.path)?.prefix != self.table.writable(&new.path)?.prefix;
        let id = |place: &Place| place.entry.as_ref().and_then(Entry::inode);
        if old.path == new.path || (id(&old).is_some() && id(&old) == id(&new)) {
            return Ok(());
        }
        self.refuse_move_onto_itself(&old, &new)?;
        match (old.is_dir(), new.kind()) {
            _ if path::below(&new.path, &old.path).is_some() => return Err(Errno::NotEmpty.into()),
            (true, _) if path::below(&old.path, &new.path).is_some() => {
                return Err(Errno::Invalid.into());
            }
            (true, Some(Kind::Directory)) if !self.members(&new.path, Some(1))?.is_empty() => {
                return Err(Errno::NotEmpty.into());
            }
            (true, None | Some(Kind::Directory)) => {}
            (true, Some(_)) => return Err(Errno::NotADirectory.into()),
            (false, Some(Kind::Directory)) => return Err(Errno::IsADirectory.into()),
            (false, None) if bare(to).1 => return Err(Errno::NotADirectory.into()),
            (false, _) => {}
        }
        let members = if old.is_dir() { self.members(&old.path, None)? } else { Vec::new() };
        if across {
            // Ask for all the bytes at once, rather than start over for each file.
            gather(members.iter().filter(|member| member.kind() == Some(Kind::File)), |file| {
                self.owned(file)
            })?;
            gather(&members, |member| self.metadata_for_move(member, &new.path))?;
        }
        let mut moved = vec![(self.relocate(&old, &new, across)?, &old)];
        for member in &members {
            let path =
                path::join(&new.path, path::below(&old.path, &member.path).unwrap_or_default());
            path::check(&path)?;
            let place = Place { entry: self.branch.entry(&path)?, path, node: Node::Missing };
            moved.push((self.relocate(member, &place, across)?, member));
        }
        // What is moved to where nothing is published is as good as deleted.
        let is_kept = self.table.published(&new.path).is_some();
        let intent = if is_kept { Intent::BuildOn } else { Intent::Blind };
        for (id, place) in moved.into_iter().rev() {
            let mut tombstone = self.tombstone(place, intent)?;
            if !place.is_dir() {
                tombstone.moved_to.get_or_insert(id);
            }
            self.bury(&place.path, tombstone)?;
        }
        Ok(())
    }

    fn link(&mut self, from: &str, to: &str) -> Flow<()> {
        let (old, new) = (self.existing(from, Follow::No)?, self.vacancy(to, Kind::File)?);
        if old.is_dir() {
            return Err(Errno::NotPermitted.into());
        }
        if self.table.mount(&old.path).map(|mount| &mount.prefix)
            != Some(&self.table.writable(&new.path)?.prefix)
        {
            return Err(Errno::CrossDevice.into());
        }
        let mut inode = self.adopt(&old)?;
        if inode.paths.len() >= MAX_NAMES {
            return Err(Errno::Invalid
                .because(format_args!("a file has at most {MAX_NAMES} names"))
                .into());
        }
        inode.follows_source = false;
        if old.entry.is_none() {
            let entry =
                Entry { published: Some(inode.stamp), ..self.claim(&old, Intent::BuildOn)? };
            self.attach(&old.path, entry, &mut inode)?;
        }
        Ok(self.make(&new, inode)?)
    }
}

impl Workspace {
    pub(crate) async fn mkdir(
        &self,
        path: &str,
        mode: u32,
        parents: bool,
        request: &str,
    ) -> Result<()> {
        super::resolve::check_absolute(path)?;
        self.mutate_briefly(request, |step| {
            if parents {
                step.make_directories(path, mode)
            } else {
                step.make_directory(path, mode)
            }
        })
        .await
    }

    pub(crate) async fn symlink(&self, path: &str, target: &str, request: &str) -> Result<()> {
        path::check(target)?;
        self.mutate(request, |step| {
            let place = step.vacancy(path, Kind::Symlink)?;
            let inode =
                Inode { target: Some(target.to_owned()), ..step.new_inode(Kind::Symlink, 0o777)? };
            Ok(step.make(&place, inode)?)
        })
        .await
    }

    pub(crate) async fn link(&self, from: &str, to: &str, request: &str) -> Result<()> {
        self.mutate(request, |step| step.link(from, to)).await
    }

    pub(crate) async fn rename(
        &self,
        from: &str,
        to: &str,
        exclusive: bool,
        request: &str,
    ) -> Result<()> {
        self.mutate(request, |step| {
            if exclusive {
                step.vacancy(to, Kind::Directory)?;
            }
            step.rename(from, to)
        })
        .await
    }

    pub(crate) async fn delete(
        &self,
        path: &str,
        recursive: bool,
        expected: Option<&str>,
        request: &str,
    ) -> Result<()> {
        self.mutate(request, |step| {
            let place = step.removable(path)?;
            let version = place.stat()?.version;
            step.table.writable(&place.path)?;
            if expected.is_some() && version.as_deref() != expected {
                return Err(Errno::Stale.because("the file has changed since it was read").into());
            }
            // The version that the caller names is the base, whatever was read before it.
            let intent = if expected.is_some() { Intent::BuildOn } else { Intent::Blind };
            let members = if place.is_dir() {
                step.members(&place.path, (!recursive).then_some(1))?
            } else {
                Vec::new()
            };
            if !recursive && !members.is_empty() {
                return Err(Errno::NotEmpty.into());
            }
            members.iter().rev().chain([&place]).try_for_each(|place| step.remove(place, intent))
        })
        .await
    }
}
