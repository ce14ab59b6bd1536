//! The workspace as one command sees it: from its directory, with its descriptors and its umask.

use std::sync::Arc;

use mirage_types::{
    Attributes, Entry, Errno, Follow, Kind, Metadata, Needles, Range, Stat, WalkOptions, path,
};

use super::applying::stream;
use super::devices::Device;
use super::directory::{WorkingDirectories, WorkingDirectory};
use super::pipe_table::PipeTable;
use super::special::{Special, WholeFile, merge_into_walk, walk_item};
use super::{
    CopyOptions, CreateOptions, FileSystem, Mutation, OpenFiles, OpenMode, Opened, Walk, Wanted,
};
use crate::{Descriptor, Descriptors, Error, Input, Output, Reader, Result, Writer};

/// What all parts of a script share, and the data plane does not know.
#[derive(Default)]
pub(super) struct ScriptFiles {
    pub(super) directories: WorkingDirectories,
    pub(super) pipes: PipeTable,
}

/// Files by the names that a script gives them. See [`FileSystem`] for what each call promises.
#[derive(Clone)]
pub struct Files {
    pub(super) system: Arc<dyn FileSystem>,
    pub(super) script: Arc<ScriptFiles>,
    /// The absolute directory that relative paths start from. If it was set by [`Files::enter`], they go
    /// on starting there after it has been renamed, and this keeps its old name.
    pub cwd: Arc<str>,
    /// The directory that was last entered. It no longer counts once `cwd` has been assigned.
    entered: Option<Arc<WorkingDirectory>>,
    /// The files that the descriptors were opened on.
    pub open_files: OpenFiles,
    /// The open descriptors, which `/dev/fd` shows.
    pub descriptors: Descriptors,
    /// The permission bits that new files lack.
    pub umask: u32,
}

fn reader(opened: Opened) -> Reader {
    Reader::new(opened.source, opened.stat)
}

impl Files {
    /// A view of `system` from its root.
    pub fn new(system: Arc<dyn FileSystem>, descriptors: Descriptors) -> Self {
        Self {
            system,
            script: Arc::default(),
            cwd: "/".into(),
            entered: None,
            open_files: OpenFiles::default(),
            descriptors,
            umask: 0o022,
        }
    }

    /// Makes `name` the working directory, and follows it when the script renames it. `real_path` is
    /// `name` with its links resolved, as far as the caller knows them.
    pub fn enter(&mut self, name: Arc<str>, real_path: &str) {
        self.entered = Some(self.script.directories.enter(Arc::clone(&name), real_path.into()));
        self.cwd = name;
    }

    fn entered(&self) -> Option<&WorkingDirectory> {
        self.entered.as_deref().filter(|directory| Arc::ptr_eq(&directory.name, &self.cwd))
    }

    /// Where the working directory is now, if a rename has made [`Files::cwd`] out of date.
    pub fn moved_cwd(&self) -> Option<Arc<str>> {
        self.entered()?.moved_to()
    }

    /// Brings [`Files::cwd`] up to date, and follows it from now on.
    pub fn refresh_cwd(&mut self) {
        let current = match self.moved_cwd() {
            Some(moved) => moved,
            None if self.entered().is_some() => return,
            None => Arc::clone(&self.cwd),
        };
        self.enter(Arc::clone(&current), &current);
    }

    /// Closes every descriptor without a word, and releases the locks that only they held.
    pub fn drop_descriptors(&mut self) {
        self.descriptors = Descriptors::default();
        self.open_files = OpenFiles::default();
    }

    /// The workspace itself, for its mount table and its changes.
    pub fn system(&self) -> &dyn FileSystem {
        &*self.system
    }

    /// The same files with large tables read as their previews, if some mount asks for that.
    pub fn with_previews(&self) -> Option<Self> {
        self.system.with_previews().map(|system| Self { system, ..self.clone() })
    }

    /// `name` from the root, with nothing resolved.
    pub fn absolute(&self, name: &[u8]) -> Result<String> {
        // Linux counts the NUL at the end of a path.
        if name.len() >= path::MAX_PATH {
            return Err(Errno::NameTooLong.into());
        }
        Ok(self.join_to_cwd(path::from_bytes(name)?))
    }

    fn join_to_cwd(&self, name: &str) -> String {
        match self.moved_cwd() {
            Some(moved) => path::join(&moved, name),
            None => path::join(&self.cwd, name),
        }
    }

    /// [`Files::absolute`], for a change. A device allows none.
    pub fn changeable(&self, name: &[u8]) -> Result<String> {
        let path = self.absolute(name)?;
        if Device::at(&path).is_some() {
            return Err(Errno::NotPermitted.into());
        }
        Ok(path)
    }

    /// A file's metadata and its real path.
    pub fn resolve(&self, name: &[u8], follow: Follow) -> Result<Entry> {
        let path = self.absolute(name)?;
        self.look_up(
            &path,
            follow,
            || self.system.stat(&path, follow),
            |special| special.entry(&self.descriptors),
        )
    }

    /// A file's metadata.
    pub fn stat(&self, name: &[u8], follow: Follow) -> Result<Stat> {
        let path = self.absolute(name)?;
        let stored = || match self.system.recall(&path) {
            Some(stat) => Ok(stat),
            None => Ok(self.system.stat(&path, follow)?.stat),
        };
        self.look_up(&path, follow, stored, |special| Ok(special.entry(&self.descriptors)?.stat))
    }

    /// A file's metadata, or `None` if there is no such file. Other failures are still errors.
    pub fn find(&self, name: &[u8], follow: Follow) -> Result<Option<Stat>> {
        match self.stat(name, follow) {
            Err(Error::File(error)) if error.is_absent() => Ok(None),
            other => other.map(Some),
        }
    }

    /// The entries of a directory, sorted.
    pub fn list(&self, name: &[u8]) -> Result<Vec<Entry>> {
        let path = self.absolute(name)?;
        let stored = || {
            let pipes = self.pipes_below(&path, Some(1))?;
            let mut entries = self.system.list(&path)?;
            if !pipes.is_empty() {
                entries.extend(pipes);
                entries.sort_by(|a, b| a.path.cmp(&b.path));
            }
            Ok(entries)
        };
        self.look_up(&path, Follow::Yes, stored, |special| special.list(&self.descriptors))
    }

    /// Everything below a directory, in one streamed call.
    pub fn walk(&self, name: &[u8], max_depth: Option<u32>) -> Result<Walk> {
        self.walk_with(name, WalkOptions { max_depth, ..WalkOptions::default() })
    }

    /// As [`Files::walk`], with all its options.
    pub fn walk_with(&self, name: &[u8], options: WalkOptions) -> Result<Walk> {
        let path = self.absolute(name)?;
        let stored = || {
            let pipes = self.pipes_below(&path, options.max_depth)?;
            Ok(merge_into_walk(self.system.walk(&path, options)?, pipes))
        };
        self.look_up(&path, Follow::Yes, stored, |special| {
            let entries = special.list(&self.descriptors)?;
            Ok(Box::new(entries.into_iter().map(walk_item)))
        })
    }

    /// Opens a range of a file, to be shared between descriptors.
    pub fn reader(&self, name: &[u8], range: Range) -> Result<Reader> {
        let path = self.absolute(name)?;
        self.look_up(
            &path,
            Follow::Yes,
            || self.system.read(Wanted { path: path.clone(), seen: None }, range).map(reader),
            |special| special.reader(&self.descriptors, range),
        )
    }

    /// Opens a whole file.
    pub fn read(&self, name: &[u8]) -> Result<Input> {
        self.reader(name, Range::ALL).map(Input::from)
    }

    /// Opens a range of the regular file that `seen` describes. If another version has taken its
    /// place, that is `ESTALE`: several ranges never mix two versions.
    pub fn read_range(&self, name: &[u8], seen: &Stat, range: Range) -> Result<Input> {
        let path = self.absolute(name)?;
        let stored = || {
            let wanted = Wanted { path: path.clone(), seen: Some(seen.clone()) };
            let opened = self.system.read(wanted, range)?;
            if opened.stat.version != seen.version {
                return Err(Errno::Stale.because("the file changed while it was read").into());
            }
            Ok(reader(opened))
        };
        let special = |special: Special| special.reader(&self.descriptors, range);
        self.look_up(&path, Follow::Yes, stored, special).map(Input::from)
    }

    /// Reads whole regular files in one call. There is one result for each, in order; finish with one
    /// before taking the next. Paths may be relative. A call takes up to 10,000.
    pub fn read_many(
        &self,
        files: Vec<Wanted>,
    ) -> Result<impl Iterator<Item = Result<Input>> + Send + use<>> {
        self.read_containing(files, &Needles::default())
    }

    /// As [`Files::read_many`], for a search. What has none of the needles may read as empty,
    /// and is then never sent.
    pub fn read_containing(
        &self,
        mut files: Vec<Wanted>,
        needles: &Needles,
    ) -> Result<impl Iterator<Item = Result<Input>> + Send + use<>> {
        for file in &mut files {
            file.path = self.join_to_cwd(&file.path);
        }
        let paths: Vec<String> = files.iter().map(|file| file.path.clone()).collect();
        let results = self.system.read_many(files, needles)?;
        let this = self.clone();
        Ok(results.zip(paths).map(move |(opened, path)| {
            let special = |special: Special| special.reader(&this.descriptors, Range::ALL);
            this.look_up(&path, Follow::Yes, || opened.map(reader), special).map(Input::from)
        }))
    }

    /// Opens a file for writing as a descriptor: it exists at once, and writes show as they go.
    pub fn open(&self, name: &[u8], mode: OpenMode) -> Result<Writer> {
        let path = self.absolute(name)?;
        if let Some(special) = self.special_to_write(&path)? {
            return special.writer(&self.descriptors);
        }
        match self.system.open(&path, mode, self.umask) {
            Ok(writer) => Ok(writer),
            // An exclusive open stops at a link, but `set -C` allows one that leads to a device.
            Err(error) if error.errno() == Some(Errno::Exists) => {
                self.find_special(&path, Follow::Yes)?.ok_or(error)?.writer(&self.descriptors)
            }
            Err(error) => self.special_behind(&path, Follow::Yes, error)?.writer(&self.descriptors),
        }
    }

    /// Opens both ends of a named pipe, which never waits. `None` if `name` leads to something else.
    pub fn open_pipe_ends(&self, name: &[u8]) -> Result<Option<Descriptor>> {
        match self.special_to_write(&self.absolute(name)?)? {
            Some(Special::Pipe { pipe, .. }) => Ok(Some(pipe.both_ends())),
            _ => Ok(None),
        }
    }

    /// See [`FileSystem::write_in_one_call`].
    pub fn write_in_one_call(&self, name: &[u8], mode: OpenMode, bytes: &[u8]) -> Result<bool> {
        let Ok(path) = self.absolute(name) else { return Ok(false) };
        if path.starts_with("/dev/") || Device::at(&path).is_some() || !self.script.pipes.is_empty()
        {
            return Ok(false);
        }
        match self.system.write_in_one_call(&path, mode, bytes, self.umask) {
            // The caller then opens the file, which follows the link.
            Err(Error::File(error)) if error.is_link_to_device() => Ok(false),
            Err(error) => Err(self.explain(&path, error)),
            other => other,
        }
    }

    /// Writes a whole file, which changes only at [`Output::close`], in one round trip.
    pub fn create(&self, name: &[u8], options: CreateOptions) -> Result<Output> {
        let path = self.absolute(name)?;
        if let Some(special) = self.special_to_write(&path)? {
            if options.exclusive && matches!(special, Special::Pipe { .. }) {
                return Err(Errno::Exists.into());
            }
            return Ok(special.writer(&self.descriptors)?.into());
        }
        let follows_links = !options.exclusive;
        let mut sink = self.system.create(&path, options, self.umask)?;
        if follows_links {
            sink = Box::new(WholeFile::new(self.clone(), path, sink));
        }
        Ok(Writer::new(sink, Stat::default()).into())
    }

    /// Makes a directory with `mode`, or else as the umask says.
    pub fn mkdir(&self, name: &[u8], mode: Option<u32>, parents: bool) -> Result<()> {
        let mode = mode.unwrap_or(0o777 & !self.umask);
        self.change(Mutation::Mkdir { path: self.changeable(name)?, mode, parents })
    }

    /// Removes a file, a link or an empty directory; with `recursive`, a whole tree.
    pub fn remove(&self, name: &[u8], recursive: bool) -> Result<()> {
        self.change(Mutation::Remove { path: self.changeable(name)?, recursive, version: None })
    }

    /// Renames a file or a tree, between mounts too.
    pub fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        let from = self.changeable(from)?;
        self.change(Mutation::Rename { from, to: self.changeable(to)?, exclusive: false })
    }

    /// Copies one file's content. Between stored files, the bytes stay in the data plane.
    pub fn copy(&self, from: &[u8], to: &[u8], options: CopyOptions) -> Result<()> {
        let source = self.absolute(from)?;
        let target = self.absolute(to)?;
        if Device::at(&source).is_none() && self.special_to_write(&target)?.is_none() {
            return self.change(Mutation::Copy { from: source, to: target, options });
        }
        let input = self.read(from)?;
        let mut mode = options.mode;
        // A new copy takes its original's mode, which for a pipe is private.
        if mode.is_none()
            && input.stat().kind == Kind::Pipe
            && self.find(to, Follow::Yes)?.is_none()
        {
            mode = Some(input.stat().mode & !self.umask);
        }
        stream(input, self.create(to, CreateOptions { mode, ..CreateOptions::default() })?)
    }

    /// Makes a symbolic link called `name`.
    pub fn symlink(&self, target: &[u8], name: &[u8]) -> Result<()> {
        let target = path::from_bytes(target)?.to_owned();
        self.change(Mutation::Symlink { target, path: self.changeable(name)? })
    }

    /// Gives a file a second name in the same mount.
    pub fn link(&self, existing: &[u8], name: &[u8]) -> Result<()> {
        let existing = self.changeable(existing)?;
        self.change(Mutation::Link { existing, path: self.changeable(name)? })
    }

    /// Changes a file's mode, time or length. On a device it does nothing.
    pub fn set_attributes(
        &self,
        name: &[u8],
        follow: Follow,
        attributes: Attributes,
    ) -> Result<()> {
        let path = self.absolute(name)?;
        match Device::at(&path) {
            Some(_) => Ok(()),
            None => self.change(Mutation::SetAttributes { path, follow, attributes }),
        }
    }

    /// See [`FileSystem::metadata`].
    pub fn metadata(&self, name: &[u8]) -> Result<Metadata> {
        let path = self.absolute(name)?;
        self.look_up(
            &path,
            Follow::Yes,
            || self.system.metadata(&path),
            |_| Ok(Metadata::default()),
        )
    }
}
