//! Puts the members of an archive into a directory, and nowhere else.
//!
//! An archive is not trusted. A name cannot climb with `..`, the directory of each member is
//! resolved before it is used, and a link in a member's own place is replaced, never written
//! through. So a link, whether the archive made it or found it, cannot lead a write out.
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

use super::streams::{Counted, drain};
use crate::files::batch::{Batch, MAX_FILE};
use crate::files::lookup::{ENTRIES_PER_LOOKUP, Occupants};
use crate::files::paths::canonical::{self, Existence};
use crate::files::report::refuse;

/// Set-id bits are never restored: a sync would carry them to the host.
const PERMISSIONS: u32 = 0o1777;

/// A directory that was there before is listed after this many lookups in it, and again at each fourfold.
const FIRST_LISTING: usize = 4;

/// A member that could not be unpacked.
pub(super) struct Failed {
    pub name: Vec<u8>,
    pub is_directory: bool,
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
    /// The directories that were made empty. They hold only what is in `used`, which saves a look.
    fresh: HashSet<String>,
    used: HashSet<String>,
    old: HashMap<String, OldDirectory>,
    /// Shared with the archive's reader: see [`Unpacker::keeping_up_with`].
    batch: Arc<Mutex<Batch<Failed>>>,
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
}

/// A member's name as a path below the target: empty for the target itself.
fn relative(name: &[u8]) -> Result<String> {
    let name = name.to_str().map_err(|_| Errno::NotUtf8)?;
    if name.split('/').any(|part| part == "..") {
        return refuse("Member name contains '..'");
    }
    Ok(path::normalize(name).split_off(1))
}

impl<'a> Unpacker<'a> {
    pub fn new(files: &'a Files, directory: &[u8]) -> Result<Self> {
        let root = files.resolve(directory, Follow::Yes)?;
        if !root.stat.is_dir() {
            return Err(Errno::NotADirectory.into());
        }
        let room = files.system().info().quota;
        Ok(Self {
            files,
            root: root.path,
            checked: HashMap::new(),
            fresh: HashSet::new(),
            used: HashSet::new(),
            old: HashMap::new(),
            batch: Arc::default(),
            deferred: BTreeMap::new(),
            room,
        })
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

    /// Has the names that a command has printed so far shown, after their members, if they are many.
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
        self.batch.lock().send(self.files)?;
        let real = canonical::resolve(
            self.files,
            path::join(&self.root, directory).as_bytes(),
            Existence::Any,
        )?;
        if path::below(&self.root, &real).is_none() {
            return refuse("a symbolic link leads out of the target directory");
        }
        if self.files.find(real.as_bytes(), Follow::No)?.is_none_or(|stat| !stat.is_dir()) {
            self.files.mkdir(real.as_bytes(), None, true)?;
            self.old.clear();
            self.used.extend(
                real.match_indices('/').map(|(at, _)| real[..at].to_owned()).chain([real.clone()]),
            );
            self.fresh.insert(real.clone());
        }
        self.checked.insert(directory.to_owned(), real.clone());
        Ok(real)
    }

    /// Queues a directory that no member stands for, if its parent is new and does not have it yet.
    fn queue_directory(&mut self, directory: &str) -> Result<Option<String>> {
        let (parent, name) = path::split(directory);
        let Some(parent) = self.checked.get(parent).filter(|it| self.fresh.contains(*it)) else {
            return Ok(None);
        };
        let real = path::join(parent, name);
        if name.is_empty() || !self.used.insert(real.clone()) {
            return Ok(None);
        }
        let mode = 0o777 & !self.files.umask;
        let mkdir = Mutation::Mkdir { path: real.clone(), mode, parents: false };
        let failed = Failed { name: directory.into(), is_directory: true };
        self.batch.lock().add(self.files, mkdir, failed)?;
        self.fresh.insert(real.clone());
        self.checked.insert(directory.to_owned(), real.clone());
        Ok(Some(real))
    }

    /// What has a name in a real directory.
    fn occupant(&mut self, directory: &str, name: &str) -> Result<Option<Stat>> {
        let path = path::join(directory, name);
        if self.fresh.contains(directory) {
            if !name.is_empty() && self.used.insert(path.clone()) {
                return Ok(None);
            }
        } else if !name.is_empty() {
            let old = self.old.entry(directory.to_owned()).or_default();
            old.lookups += 1;
            let is_due = (0..6).any(|step| old.lookups == FIRST_LISTING << (2 * step));
            if old.occupants.is_none() && is_due {
                self.batch.lock().send(self.files)?;
                let most = old.lookups * ENTRIES_PER_LOOKUP;
                old.occupants = Occupants::load(self.files, directory.as_bytes(), most)?;
            }
            if let Some(found) = old.occupants.as_mut().and_then(|all| all.take(name)) {
                return Ok(found);
            }
        }
        self.batch.lock().send(self.files)?;
        self.files.find(path.as_bytes(), Follow::No)
    }

    /// Finds where the member `name` goes.
    pub fn place(&mut self, name: &[u8]) -> Result<Destination> {
        let relative = relative(name)?;
        let (directory, last) = path::split(&relative);
        let directory = self.directory_of(directory)?;
        let existing = self.occupant(&directory, last)?;
        Ok(Destination { name: name.to_vec(), path: path::join(&directory, last), existing })
    }

    fn clear(&mut self, place: &Destination) -> Result<()> {
        let Some(old) = &place.existing else { return Ok(()) };
        if place.path == self.root {
            return Err(Errno::IsADirectory.into());
        }
        if !old.is_file() {
            self.checked.clear();
            self.deferred.remove(&place.path);
            self.fresh.remove(&place.path);
            self.old.remove(&place.path);
        }
        self.batch.lock().send(self.files)?;
        self.files.remove(place.path.as_bytes(), false)
    }

    pub fn directory(
        &mut self,
        place: Destination,
        mode: Option<u32>,
        modified: Option<Timestamp>,
    ) -> Result<()> {
        let mut mode = mode.map(|mode| mode & PERMISSIONS);
        match &place.existing {
            Some(old) if old.is_dir() => mode.take_if(|mode| *mode == old.mode),
            _ => {
                self.clear(&place)?;
                let open_mode = mode.map_or(0o777 & !self.files.umask, |mode| mode | 0o700);
                let mkdir =
                    Mutation::Mkdir { path: place.path.clone(), mode: open_mode, parents: false };
                // In a directory that was there before, a link may have appeared since it was listed.
                if self.fresh.contains(path::split(&place.path).0) {
                    let failed = Failed { name: place.name.clone(), is_directory: true };
                    self.batch.lock().add(self.files, mkdir, failed)?;
                } else {
                    self.batch.lock().send(self.files)?;
                    self.files.change(mkdir)?;
                }
                self.fresh.insert(place.path.clone());
                mode.take_if(|mode| *mode & 0o700 == 0o700)
            }
        };
        if let Some(name) = path::below(&self.root, &place.path) {
            self.checked.insert(name.to_owned(), place.path.clone());
        }
        self.deferred.insert(place.path, Attributes { mode, modified, size: None });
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
        if place.existing.as_ref().is_some_and(|old| !old.is_file() || old.links > 1) {
            self.clear(&place)?;
        }
        let options = CreateOptions {
            mode: mode.map(|mode| mode & PERMISSIONS),
            modified,
            ..CreateOptions::default()
        };
        let mut start = Vec::new();
        let mut head = Read::take(&mut *content, MAX_FILE + 1);
        drain(&mut head, |bytes| {
            start.extend_from_slice(bytes);
            Ok(())
        })?;
        let size = start.len() as u64;
        if size <= MAX_FILE.min(self.room) {
            self.room -= size;
            let write = Mutation::Write { path: place.path, bytes: start.into(), options };
            return self.batch.lock().add(
                self.files,
                write,
                Failed { name: place.name, is_directory: false },
            );
        }
        self.batch.lock().send(self.files)?;
        let mut output = Counted {
            limit: self.room,
            ..self.files.create(place.path.as_bytes(), options)?.into()
        };
        self.room -= drain(&mut start.as_slice().chain(content), |bytes| output.put(bytes))?;
        output.output.close().map_err(as_fatal_if_full)
    }

    pub fn symlink(&mut self, place: Destination, target: &[u8]) -> Result<()> {
        self.clear(&place)?;
        self.batch.lock().send(self.files)?;
        self.files.symlink(target, place.path.as_bytes())
    }

    /// Gives the member `original` another name.
    pub fn link(&mut self, place: Destination, original: &[u8]) -> Result<()> {
        let original = self.place(original)?;
        if original.path == place.path {
            return Ok(());
        }
        self.clear(&place)?;
        self.batch.lock().send(self.files)?;
        self.files.link(original.path.as_bytes(), place.path.as_bytes())
    }

    /// Unpacks the members that wait.
    pub fn flush(&mut self) -> Result<()> {
        self.batch.lock().send(self.files)
    }

    /// The members that have failed since their calls returned.
    pub fn take_failures(&mut self) -> Vec<(Failed, Error)> {
        let mut failures = Vec::new();
        let taken = self.batch.lock().take_failures();
        for (failed, error) in taken {
            if failed.is_directory
                && let Ok(name) = relative(&failed.name)
            {
                self.forget_directory(&name);
            }
            failures.push((failed, as_fatal_if_full(error.into())));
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
            let label = path.clone();
            batch.add(
                self.files,
                Mutation::SetAttributes { path, follow: Follow::No, attributes },
                label,
            )?;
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
