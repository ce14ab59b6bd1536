//! The workspace as one command sees it: from its directory, with its descriptors and its umask.

use std::sync::Arc;

use mirage_types::{
    Attributes, Entry, Errno, Follow, Metadata, Needles, Range, Stat, WalkItem, WalkOptions, path,
};

use super::devices::Device;
use super::{
    CopyOptions, CreateOptions, Failure, FileSystem, Mutation, OnFailure, OpenMode, Opened, Walk,
    Wanted,
};
use crate::{Descriptors, Input, Output, Reader, Result, Writer};

/// Files by the names that a script gives them. See [`FileSystem`] for what each call promises.
#[derive(Clone)]
pub struct Files {
    system: Arc<dyn FileSystem>,
    /// The absolute directory that relative paths start from.
    pub cwd: Arc<str>,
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
        Self { system, cwd: "/".into(), descriptors, umask: 0o022 }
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
        Ok(path::join(&self.cwd, path::from_bytes(name)?))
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
        match Device::at(&path) {
            Some(device) => {
                Ok(Entry { path: path::normalize(&path), stat: device.stat(&self.descriptors)? })
            }
            None => self.system.stat(&path, follow),
        }
    }

    /// A file's metadata.
    pub fn stat(&self, name: &[u8], follow: Follow) -> Result<Stat> {
        let path = self.absolute(name)?;
        if let Some(device) = Device::at(&path) {
            return device.stat(&self.descriptors);
        }
        match self.system.recall(&path) {
            Some(stat) => Ok(stat),
            None => Ok(self.system.stat(&path, follow)?.stat),
        }
    }

    /// A file's metadata, or `None` if there is no such file. Other failures are still errors.
    pub fn find(&self, name: &[u8], follow: Follow) -> Result<Option<Stat>> {
        match self.stat(name, follow) {
            Err(crate::Error::File(error)) if error.is_absent() => Ok(None),
            other => other.map(Some),
        }
    }

    /// The entries of a directory, sorted.
    pub fn list(&self, name: &[u8]) -> Result<Vec<Entry>> {
        let path = self.absolute(name)?;
        match Device::at(&path) {
            Some(device) => device.list(&self.descriptors),
            None => self.system.list(&path),
        }
    }

    /// Everything below a directory, in one streamed call.
    pub fn walk(&self, name: &[u8], max_depth: Option<u32>) -> Result<Walk> {
        self.walk_with(name, WalkOptions { max_depth, ..WalkOptions::default() })
    }

    /// As [`Files::walk`], with all its options.
    pub fn walk_with(&self, name: &[u8], options: WalkOptions) -> Result<Walk> {
        let path = self.absolute(name)?;
        let Some(device) = Device::at(&path) else { return self.system.walk(&path, options) };
        let item = |entry: Entry| Ok(WalkItem { path: entry.path, stat: Ok(entry.stat) });
        Ok(Box::new(device.list(&self.descriptors)?.into_iter().map(item)))
    }

    /// Opens a range of a file, to be shared between descriptors.
    pub fn reader(&self, name: &[u8], range: Range) -> Result<Reader> {
        let path = self.absolute(name)?;
        match Device::at(&path) {
            Some(device) => device.reader(&self.descriptors, range),
            None => self.system.read(Wanted { path, seen: None }, range).map(reader),
        }
    }

    /// Opens a whole file.
    pub fn read(&self, name: &[u8]) -> Result<Input> {
        self.reader(name, Range::ALL).map(Input::from)
    }

    /// Opens a range of the regular file that `seen` describes. If another version has taken its
    /// place, that is `ESTALE`: several ranges never mix two versions.
    pub fn read_range(&self, name: &[u8], seen: &Stat, range: Range) -> Result<Input> {
        let path = self.absolute(name)?;
        if let Some(device) = Device::at(&path) {
            return device.reader(&self.descriptors, range).map(Input::from);
        }
        let opened = self.system.read(Wanted { path, seen: Some(seen.clone()) }, range)?;
        if opened.stat.version != seen.version {
            return Err(Errno::Stale.because("the file changed while it was read").into());
        }
        Ok(reader(opened).into())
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
            file.path = path::join(&self.cwd, &file.path);
        }
        Ok(self.system.read_many(files, needles)?.map(|opened| Ok(reader(opened?).into())))
    }

    /// Opens a file for writing as a descriptor: it exists at once, and writes show as they go.
    pub fn open(&self, name: &[u8], mode: OpenMode) -> Result<Writer> {
        let path = self.absolute(name)?;
        if let Some(device) = Device::at(&path) {
            return device.writer(&self.descriptors);
        }
        self.system.open(&path, mode, self.umask)
    }

    /// See [`FileSystem::write_in_one_call`].
    pub fn write_in_one_call(&self, name: &[u8], mode: OpenMode, bytes: &[u8]) -> Result<bool> {
        match self.absolute(name) {
            Ok(path) if !path.starts_with("/dev/") && Device::at(&path).is_none() => {
                self.system.write_in_one_call(&path, mode, bytes, self.umask)
            }
            _ => Ok(false),
        }
    }

    /// Writes a whole file, which changes only at [`Output::close`], in one round trip.
    pub fn create(&self, name: &[u8], options: CreateOptions) -> Result<Output> {
        let path = self.absolute(name)?;
        Ok(Output::from(match Device::at(&path) {
            Some(device) => device.writer(&self.descriptors)?,
            None => Writer::new(self.system.create(&path, options, self.umask)?, Stat::default()),
        }))
    }

    /// Makes changes in few calls, and gives those that have failed. None may name a device.
    pub fn apply(&self, mutations: Vec<Mutation>, on_failure: OnFailure) -> Result<Vec<Failure>> {
        self.system.apply(mutations, self.umask, on_failure)
    }

    /// Makes one change, which names no device.
    pub fn change(&self, mutation: Mutation) -> Result<()> {
        self.system.change(mutation, self.umask)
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

    /// Copies one file's content. Unless one end is a device, the bytes stay in the data plane.
    pub fn copy(&self, from: &[u8], to: &[u8], options: CopyOptions) -> Result<()> {
        let source = self.absolute(from)?;
        let target = self.absolute(to)?;
        if Device::at(&source).is_none() && Device::at(&target).is_none() {
            return self.change(Mutation::Copy { from: source, to: target, options });
        }
        let mut input = self.read(from)?;
        let mut output = self.create(to, CreateOptions::default())?;
        while let Some(chunk) = input.chunk()? {
            output.send(chunk)?;
        }
        output.close()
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
        match Device::at(&path) {
            Some(_) => Ok(Metadata::default()),
            None => self.system.metadata(&path),
        }
    }
}
