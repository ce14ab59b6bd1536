//! Puts the members of an archive into a directory, and nowhere else.
//!
//! An archive is not trusted. A name cannot climb with `..`, the directory of each member is
//! resolved before it is used, and a symbolic link in a member's own place is replaced, never
//! written through. So a link, whether the archive made it or found it, cannot lead a write out.
//!
//! Small files and new directories wait in a batch, which is sent before anything is looked up. So their
//! failures come later, from [`Unpacker::take_failures`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::sync::Arc;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{
    Attributes, CreateOptions, Errno, Error, Files, Follow, Input, Mutation, Output, Reader,
    Result, Stat, path,
};
use mirage_types::CustomView;
use parking_lot::Mutex;

use super::streams::{Counted, drain, read_up_to};
use crate::files::batch::{Batch, MAX_FILE};
use crate::files::lookup::{ENTRIES_PER_LOOKUP, Occupants};
use crate::files::paths::canonical::{self, Existence};
use crate::files::report::refuse;

/// Set-id bits are never restored: a sync would carry them to the host.
const PERMISSIONS: u32 = 0o1777;

/// After so many lookups in a directory that was there before, one listing of it is tried instead.
/// Each try accepts a larger directory than the last.
const LOOKUPS_BEFORE_LISTING: [usize; 6] = [4, 16, 64, 256, 1024, 4096];

/// A member that could not be unpacked.
pub(super) struct Failed {
    pub name: Vec<u8>,
    pub is_directory: bool,
    pub error: Error,
}

/// The member that a change in the batch is for.
struct Queued {
    name: Vec<u8>,
    is_directory: bool,
}

/// What is known of a directory that was there before.
#[derive(Default)]
struct OldDirectory {
    lookups: usize,
    occupants: Option<Occupants>,
}

pub(super) struct Unpacker<'a> {
    files: &'a Files,
    /// The real path of the target.
    root: String,
    /// The real path of each directory that has been checked, by its name in the archive.
    checked: HashMap<String, String>,
    /// The directories that were made here. They hold only what is in `used`, which saves a lookup.
    fresh: HashSet<String>,
    /// The paths in those directories that have been given to a member.
    used: HashSet<String>,
    /// The other directories, by their real paths.
    old: HashMap<String, OldDirectory>,
    /// Shared with the archive's reader: see [`Unpacker::keeping_up_with`].
    batch: Arc<Mutex<Batch<Queued>>>,
    /// What is set on directories once they are full.
    deferred: BTreeMap<String, Attributes>,
    /// How many more bytes may be written.
    room: u64,
}

/// A checked place for a member.
pub(super) struct Destination {
    name: Vec<u8>,
    path: String,
    /// What is there now.
    pub existing: Option<Stat>,
    /// Whether a regular file there is written over, so that its other names get the new content too.
    /// Otherwise they keep the old.
    pub keeps_hard_links: bool,
}

/// A member's name as a path below the target: empty for the target itself.
fn relative(name: &[u8]) -> Result<String> {
    let name = name.to_str().map_err(|_| Errno::NotUtf8)?;
    if name.split('/').any(|part| part == "..") {
        return refuse("Member name contains '..'");
    }
    // A normal path starts with a slash.
    Ok(path::normalize(name).split_off(1))
}

fn real_directory(files: &Files, name: &[u8]) -> Result<String> {
    let found = files.resolve(name, Follow::Yes)?;
    if !found.stat.is_dir() {
        return Err(Errno::NotADirectory.into());
    }
    Ok(found.path)
}

impl<'a> Unpacker<'a> {
    pub fn new(files: &'a Files, directory: &[u8]) -> Result<Self> {
        let root = real_directory(files, directory)?;
        let room = files.system().info().quota;
        Ok(Self {
            files,
            root,
            checked: HashMap::new(),
            fresh: HashSet::new(),
            used: HashSet::new(),
            old: HashMap::new(),
            batch: Arc::default(),
            deferred: BTreeMap::new(),
            room,
        })
    }

    /// Makes another directory the target of the members that follow. `real` must have been resolved
    /// before any member was unpacked, so that a link from the archive cannot choose the target.
    pub fn move_to(&mut self, real: &str) -> Result<()> {
        self.flush()?;
        if real_directory(self.files, real.as_bytes())? != real {
            return refuse("a symbolic link from the archive is in its path");
        }
        self.root = real.to_owned();
        self.checked.clear();
        Ok(())
    }

    /// `archive`, but the members so far are unpacked before each wait for more of it. A pipe may stall.
    pub fn keeping_up_with(&self, mut archive: Input) -> Input {
        if archive.stat().is_file() {
            return archive;
        }
        let stat = archive.stat().clone();
        let batch = self.batch.clone();
        let files = self.files.clone();
        let next = move || {
            batch.lock().send(&files)?;
            archive.chunk()
        };
        Reader::new(Box::new(next), stat).into()
    }

    /// Passes on the names that a command has printed, if they are many. Their members are unpacked
    /// first, so that whoever reads a name finds its file.
    pub fn show_progress(&mut self, output: &mut Output) -> Result<()> {
        if output.is_nearly_full() {
            self.flush()?;
            output.flush()?;
        }
        Ok(())
    }

    /// The real path of a member's directory, which is made if need be.
    fn directory_of(&mut self, directory: &str) -> Result<String> {
        if let Some(real) = self.checked.get(directory) {
            return Ok(real.clone());
        }
        if let Some(real) = self.queue_directory(directory)? {
            return Ok(real);
        }
        self.flush()?;
        let unresolved = path::join(&self.root, directory);
        let real = canonical::resolve(self.files, unresolved.as_bytes(), Existence::Any)?;
        if path::below(&self.root, &real).is_none() {
            return refuse("a symbolic link leads out of the target directory");
        }
        let existing = self.files.find(real.as_bytes(), Follow::No)?;
        if existing.is_none_or(|stat| !stat.is_dir()) {
            self.make_directories(&real)?;
        }
        self.checked.insert(directory.to_owned(), real.clone());
        Ok(real)
    }

    /// Makes a directory and those above it, at once.
    fn make_directories(&mut self, real: &str) -> Result<()> {
        self.files.mkdir(real.as_bytes(), None, true)?;
        // Any directory above it may have gained an entry.
        self.old.clear();
        for (slash, _) in real.match_indices('/') {
            self.used.insert(real[..slash].to_owned());
        }
        self.used.insert(real.to_owned());
        self.fresh.insert(real.to_owned());
        Ok(())
    }

    fn queue(&self, mutation: Mutation, member: Queued) -> Result<()> {
        self.batch.lock().add(self.files, mutation, member)
    }

    /// Queues a directory that no member stands for, if its parent is new and does not have it yet.
    fn queue_directory(&mut self, directory: &str) -> Result<Option<String>> {
        let (parent, name) = path::split(directory);
        let Some(real_parent) = self.checked.get(parent) else { return Ok(None) };
        if name.is_empty() || !self.fresh.contains(real_parent) {
            return Ok(None);
        }
        let real = path::join(real_parent, name);
        let is_free = self.used.insert(real.clone());
        if !is_free {
            return Ok(None);
        }
        let mode = 0o777 & !self.files.umask;
        let mkdir = Mutation::Mkdir { path: real.clone(), mode, parents: false };
        self.queue(mkdir, Queued { name: directory.into(), is_directory: true })?;
        self.fresh.insert(real.clone());
        self.checked.insert(directory.to_owned(), real.clone());
        Ok(Some(real))
    }

    /// What is called `name` in a real directory. It is looked up only if that is not known already.
    fn occupant(&mut self, directory: &str, name: &str) -> Result<Option<Stat>> {
        let path = path::join(directory, name);
        if name.is_empty() {
            return self.look_up(&path);
        }
        if self.fresh.contains(directory) {
            let is_free = self.used.insert(path.clone());
            return if is_free { Ok(None) } else { self.look_up(&path) };
        }
        let old = self.old.entry(directory.to_owned()).or_default();
        old.lookups += 1;
        if old.occupants.is_none() && LOOKUPS_BEFORE_LISTING.contains(&old.lookups) {
            self.batch.lock().send(self.files)?;
            let max_entries = old.lookups * ENTRIES_PER_LOOKUP;
            old.occupants = Occupants::load(self.files, directory.as_bytes(), max_entries)?;
        }
        if let Some(occupants) = &mut old.occupants
            && let Some(listed) = occupants.take(name)
        {
            return Ok(listed);
        }
        self.look_up(&path)
    }

    fn look_up(&self, path: &str) -> Result<Option<Stat>> {
        self.flush()?;
        self.files.find(path.as_bytes(), Follow::No)
    }

    /// Finds where the member `name` goes.
    pub fn place(&mut self, name: &[u8]) -> Result<Destination> {
        let relative = relative(name)?;
        let (directory, last) = path::split(&relative);
        let directory = self.directory_of(directory)?;
        let existing = self.occupant(&directory, last)?;
        let path = path::join(&directory, last);
        Ok(Destination { name: name.to_vec(), path, existing, keeps_hard_links: false })
    }

    /// Whether the directory of the member `name` is there already, so that `place` need not make it.
    pub fn has_directory_for(&self, name: &[u8]) -> Result<bool> {
        let relative = relative(name)?;
        let (directory, _) = path::split(&relative);
        if self.checked.contains_key(directory) {
            return Ok(true);
        }
        self.is_directory(&path::join(&self.root, directory))
    }

    /// Whether a directory, or a link to one, is in a member's place.
    pub fn leads_to_directory(&self, place: &Destination) -> Result<bool> {
        self.is_directory(&place.path)
    }

    fn is_directory(&self, path: &str) -> Result<bool> {
        self.flush()?;
        Ok(self.files.find(path.as_bytes(), Follow::Yes)?.is_some_and(|stat| stat.is_dir()))
    }

    /// Removes what is in a member's place. A directory must be empty.
    fn clear(&mut self, place: &Destination) -> Result<()> {
        let Some(old) = &place.existing else { return Ok(()) };
        if place.path == self.root {
            return Err(Errno::IsADirectory.into());
        }
        if !old.is_file() {
            // The path of any directory that has been checked may have led through it.
            self.checked.clear();
            self.deferred.remove(&place.path);
            self.fresh.remove(&place.path);
            self.old.remove(&place.path);
        }
        self.flush()?;
        self.files.remove(place.path.as_bytes(), false)
    }

    /// Makes a directory, or takes over the one that is there. Its time is set by [`Unpacker::finish`].
    pub fn directory(
        &mut self,
        place: Destination,
        mode: Option<u32>,
        modified: Option<Timestamp>,
    ) -> Result<()> {
        let wanted_mode = mode.map(|mode| mode & PERMISSIONS);
        let current_mode = match &place.existing {
            Some(old) if old.is_dir() => old.mode,
            _ => {
                // Its owner must be able to fill it, whatever mode it has in the end.
                let open_mode = match wanted_mode {
                    Some(mode) => mode | 0o700,
                    None => 0o777 & !self.files.umask,
                };
                self.replace_with_directory(&place, open_mode)?;
                open_mode
            }
        };
        if let Some(name) = path::below(&self.root, &place.path) {
            self.checked.insert(name.to_owned(), place.path.clone());
        }
        let mode = wanted_mode.filter(|&mode| mode != current_mode);
        self.deferred.insert(place.path, Attributes { mode, modified, size: None });
        Ok(())
    }

    fn replace_with_directory(&mut self, place: &Destination, mode: u32) -> Result<()> {
        self.clear(place)?;
        let mkdir = Mutation::Mkdir { path: place.path.clone(), mode, parents: false };
        let (parent, _) = path::split(&place.path);
        if self.fresh.contains(parent) {
            self.queue(mkdir, Queued { name: place.name.clone(), is_directory: true })?;
        } else {
            // In a directory that was there before, a link may have appeared since it was listed.
            self.flush()?;
            self.files.change(mkdir)?;
        }
        self.fresh.insert(place.path.clone());
        Ok(())
    }

    /// Writes a file, which appears only if all of `content` could be read.
    pub fn file(
        &mut self,
        place: Destination,
        mode: Option<u32>,
        modified: Option<Timestamp>,
        content: &mut dyn Read,
    ) -> Result<()> {
        // Such a write would go to the view's file, which may be a link.
        let view = CustomView::parse(&self.files.system().info().views, &place.path);
        if view.is_some_and(|(_, view)| view.writable) {
            return refuse("its name is that of a view");
        }
        if let Some(old) = &place.existing
            && (!old.is_file() || (old.links > 1 && !place.keeps_hard_links))
        {
            self.clear(&place)?;
        }
        let mode = mode.map(|mode| mode & PERMISSIONS);
        let options = CreateOptions { mode, modified, ..CreateOptions::default() };
        let start = read_up_to(content, MAX_FILE + 1)?;
        let start_size = start.len() as u64;
        if start_size > MAX_FILE.min(self.room) {
            return self.stream_file(&place.path, options, &mut start.as_slice().chain(content));
        }
        self.room -= start_size;
        let write = Mutation::Write { path: place.path, bytes: start.into(), options };
        self.queue(write, Queued { name: place.name, is_directory: false })
    }

    /// Writes a file that is too large for the batch.
    fn stream_file(
        &mut self,
        path: &str,
        options: CreateOptions,
        content: &mut dyn Read,
    ) -> Result<()> {
        self.flush()?;
        let mut file = Counted::from(self.files.create(path.as_bytes(), options)?);
        file.limit = self.room;
        self.room -= drain(content, |bytes| file.put(bytes))?;
        file.output.close().map_err(as_fatal_if_full)
    }

    pub fn symlink(&mut self, place: Destination, target: &[u8]) -> Result<()> {
        self.clear(&place)?;
        self.flush()?;
        self.files.symlink(target, place.path.as_bytes())
    }

    /// Gives the member `original` another name.
    pub fn link(&mut self, place: Destination, original: &[u8]) -> Result<()> {
        let original = self.place(original)?;
        if original.path == place.path {
            return Ok(());
        }
        self.clear(&place)?;
        self.flush()?;
        self.files.link(original.path.as_bytes(), place.path.as_bytes())
    }

    /// Unpacks the members that wait.
    pub fn flush(&self) -> Result<()> {
        self.batch.lock().send(self.files)
    }

    /// The members that have failed since their calls returned.
    pub fn take_failures(&mut self) -> Vec<Failed> {
        let mut failures = Vec::new();
        let taken = self.batch.lock().take_failures();
        for (Queued { name, is_directory }, error) in taken {
            if is_directory && let Ok(name) = relative(&name) {
                self.forget_directory(&name);
            }
            failures.push(Failed { name, is_directory, error: as_fatal_if_full(error.into()) });
        }
        failures
    }

    fn forget_directory(&mut self, name: &str) {
        if let Some(real) = self.checked.remove(name) {
            self.fresh.remove(&real);
            self.deferred.remove(&real);
        }
    }

    /// Sets the modes and times of the directories, and returns the failures. It follows the last flush.
    pub fn finish(self) -> Result<Vec<mirage_types::Error>> {
        let mut batch = Batch::default();
        for (path, attributes) in self.deferred.into_iter().rev() {
            let change =
                Mutation::SetAttributes { path: path.clone(), follow: Follow::No, attributes };
            batch.add(self.files, change, path)?;
        }
        let mut failures = batch.finish(self.files)?;
        // The root of a mount may have no attributes of its own to set.
        failures.retain(|(path, _)| *path != self.root);
        Ok(failures.into_iter().map(|(path, error)| error.about(path)).collect())
    }
}

/// Once the quota is used up, no later member would fit either.
fn as_fatal_if_full(error: Error) -> Error {
    match error {
        Error::File(error) if error.errno() == Errno::Quota => Error::Write(error),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_below_the_target() {
        assert_eq!(relative(b"/etc//./passwd").unwrap(), "etc/passwd");
        assert_eq!(relative(b"./").unwrap(), "");
        assert_eq!(relative(b"a/..b").unwrap(), "a/..b");
        assert!(relative(b"a/../../b").is_err());
    }
}
