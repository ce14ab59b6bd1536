//! Puts the members of an archive into a directory, and nowhere else.
//!
//! An archive is not trusted. A name cannot climb with `..`, the directory of each member is
//! resolved before it is used, and a link in a member's own place is replaced, never written
//! through. So a link, whether the archive made it or found it, cannot lead a write out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_runtime::{Attributes, CreateOptions, Errno, Error, Files, Follow, Result, Stat, path};

use super::codec::{Counted, drain};
use crate::files::paths::canonical::{self, Existence};
use crate::files::report::refuse;

/// Set-id bits are never restored: a sync would carry them to the host.
const PERMISSIONS: u32 = 0o1777;

pub(super) struct Unpacker<'a> {
    files: &'a Files,
    /// The real path of the target.
    root: String,
    /// The real path of each directory that has been checked, by its name in the archive.
    checked: HashMap<String, String>,
    /// The directories that were made empty. They hold only what is in `used`, which saves a look.
    fresh: HashSet<String>,
    used: HashSet<String>,
    /// What is set on directories once they are full.
    deferred: BTreeMap<String, Attributes>,
    /// How many more bytes may be written.
    room: u64,
}

/// A checked place for a member.
pub(super) struct Place {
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
            deferred: BTreeMap::new(),
            room,
        })
    }

    /// The real path of a member's directory, which is made if need be.
    fn directory_of(&mut self, directory: &str) -> Result<String> {
        if let Some(real) = self.checked.get(directory) {
            return Ok(real.clone());
        }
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
            self.used.extend(
                real.match_indices('/').map(|(at, _)| real[..at].to_owned()).chain([real.clone()]),
            );
            self.fresh.insert(real.clone());
        }
        self.checked.insert(directory.to_owned(), real.clone());
        Ok(real)
    }

    /// Finds where the member `name` goes.
    pub fn place(&mut self, name: &[u8]) -> Result<Place> {
        let name = relative(name)?;
        let (directory, last) = path::split(&name);
        let directory = self.directory_of(directory)?;
        let path = path::join(&directory, last);
        let vacant = self.fresh.contains(&directory) && self.used.insert(path.clone());
        let existing = if vacant { None } else { self.files.find(path.as_bytes(), Follow::No)? };
        Ok(Place { path, existing })
    }

    fn clear(&mut self, place: &Place) -> Result<()> {
        let Some(old) = &place.existing else { return Ok(()) };
        if place.path == self.root {
            return Err(Errno::IsADirectory.into());
        }
        if !old.is_file() {
            self.checked.clear();
            self.deferred.remove(&place.path);
            self.fresh.remove(&place.path);
        }
        self.files.remove(place.path.as_bytes(), false)
    }

    pub fn directory(
        &mut self,
        place: Place,
        mode: Option<u32>,
        modified: Option<Timestamp>,
    ) -> Result<()> {
        let mut mode = mode.map(|mode| mode & PERMISSIONS);
        match &place.existing {
            Some(old) if old.is_dir() => mode.take_if(|mode| *mode == old.mode),
            _ => {
                self.clear(&place)?;
                self.files.mkdir(place.path.as_bytes(), mode.map(|mode| mode | 0o700), false)?;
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
        place: Place,
        mode: Option<u32>,
        modified: Option<Timestamp>,
        content: &mut dyn Read,
    ) -> Result<()> {
        if place.existing.as_ref().is_some_and(|old| !old.is_file() || old.links > 1) {
            self.clear(&place)?;
        }
        let options = CreateOptions {
            mode: mode.map(|mode| mode & PERMISSIONS),
            modified,
            ..CreateOptions::default()
        };
        let mut output = Counted {
            limit: self.room,
            ..self.files.create(place.path.as_bytes(), options)?.into()
        };
        self.room -= drain(content, |bytes| output.put(bytes))?;
        output.output.close().map_err(|error| match error {
            Error::File(error) if error.errno() == Errno::Quota => Error::Write(error),
            other => other,
        })
    }

    pub fn symlink(&mut self, place: Place, target: &[u8]) -> Result<()> {
        self.clear(&place)?;
        self.files.symlink(target, place.path.as_bytes())
    }

    /// Gives the member `original` another name.
    pub fn link(&mut self, place: Place, original: &[u8]) -> Result<()> {
        let original = self.place(original)?;
        if original.path == place.path {
            return Ok(());
        }
        self.clear(&place)?;
        self.files.link(original.path.as_bytes(), place.path.as_bytes())
    }

    /// Sets the modes and times of the directories, and returns the failures.
    pub fn finish(self) -> Result<Vec<mirage_types::Error>> {
        let mut failures = Vec::new();
        for (path, attributes) in self.deferred.into_iter().rev() {
            // The root of a mount may have no attributes of its own to set.
            let optional = path == self.root;
            match self.files.set_attributes(path.as_bytes(), Follow::No, attributes) {
                Err(Error::File(error)) => failures.extend((!optional).then(|| error.about(path))),
                other => other?,
            }
        }
        Ok(failures)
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
