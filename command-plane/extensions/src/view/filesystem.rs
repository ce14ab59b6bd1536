//! A workspace with its added views.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use bytes::Bytes;
use mirage_runtime::{
    Attributes, CopyOptions, CreateOptions, Entry, Errno, Error, FileSystem, Follow, Metadata,
    MetadataChanges, OpenMode, Opened, Range, ReadMany, Result, Sink, Stat, SyncReport, Walk,
    Wanted, WorkspaceInfo, read_each, window,
};
use mirage_types::{Change, CustomView, Resolution};

use super::{
    calls::Target,
    editing::{Editing, Unreported},
};
use crate::provider::Origin;

/// Adds the views of [`WorkspaceInfo::views`] to a filesystem. Clones are the same.
#[derive(Clone)]
pub struct Provided {
    inner: Arc<dyn FileSystem>,
    origin: Origin,
    unreported: Unreported,
}

impl Target {
    fn view_stat(&self) -> Stat {
        let (file, mut id) = (self.stat.clone().unwrap_or_default(), DefaultHasher::new());
        (file.id, &self.view.name).hash(&mut id);
        let mode = file.mode & if self.view.writable { 0o666 } else { 0o444 };
        Stat { size: None, mode, id: id.finish(), links: 1, ..file }
    }
}

impl Provided {
    /// `inner`, with its views.
    pub fn new(inner: Arc<dyn FileSystem>, origin: Origin) -> Self {
        Self { inner, origin, unreported: Unreported::default() }
    }

    /// The failures to store a view that the script was not told of.
    pub fn unreported(&self) -> Vec<mirage_types::Error> {
        std::mem::take(&mut self.unreported.lock())
    }

    /// The writable view that `path` names, for a writer that has it all. It is `EROFS` for any other.
    pub fn replace(&self, path: &str, made_from: Option<String>) -> Result<Box<dyn Sink>> {
        let target = self.target(path)?.ok_or(Errno::ReadOnly.because("it is no writable view"))?;
        Self::whole(target, CreateOptions { made_from, ..Default::default() }, 0o022)
    }

    fn whole(target: Target, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        let now = target.stat.as_ref().and_then(|stat| stat.version.as_ref());
        if options.made_from.is_some_and(|version| Some(&version) != now) {
            return Err(Errno::Stale
                .because("the file has changed since its view was read")
                .into());
        }
        let mode = if options.exclusive { OpenMode::Exclusive } else { OpenMode::Truncate };
        Ok(Box::new(Editing::open(target, mode, umask, None)?))
    }

    fn find(&self, path: &str, follow: Follow) -> Result<Option<Entry>> {
        match self.inner.stat(path, follow) {
            Err(Error::File(error)) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    /// The view that `path` names, unless a real file has that name.
    fn target(&self, path: &str) -> Result<Option<Target>> {
        let Some((file, view)) = CustomView::parse(&self.info().views, path) else {
            return Ok(None);
        };
        if self.find(path, Follow::No)?.is_some() {
            return Ok(None);
        }
        let (path, stat) = match self.find(file, Follow::Yes)? {
            Some(entry) if entry.stat.is_file() => (entry.path, Some(entry.stat)),
            None if view.writable => (file.to_owned(), None),
            _ => return Ok(None),
        };
        let (files, origin) = (self.inner.clone(), self.origin.clone());
        Ok(Some(Target { files, origin, view: view.clone(), path, stat }))
    }

    fn existing(&self, path: &str) -> Result<Option<Target>> {
        Ok(self.target(path)?.filter(|target| target.stat.is_some()))
    }

    fn refuse_view(&self, path: &str) -> Result<()> {
        match self.existing(path)? {
            Some(_) => Err(Errno::ReadOnly.because("only the content of a view can change").into()),
            None => Ok(()),
        }
    }
}

impl FileSystem for Provided {
    fn info(&self) -> &WorkspaceInfo {
        self.inner.info()
    }

    fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        let Some(target) = self.existing(path)? else { return self.inner.stat(path, follow) };
        Ok(Entry {
            path: format!("{}@{}", target.path, target.view.name),
            stat: target.view_stat(),
        })
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>> {
        self.inner.list(path)
    }

    fn walk(&self, path: &str, max_depth: Option<u32>) -> Result<Walk> {
        self.inner.walk(path, max_depth)
    }

    fn skim(&self, path: &str, max_depth: Option<u32>) -> Result<Walk> {
        self.inner.skim(path, max_depth)
    }

    fn read(&self, file: Wanted, range: Range) -> Result<Opened> {
        let Some(target) = self.existing(&file.path)? else { return self.inner.read(file, range) };
        Ok(Opened { stat: target.view_stat(), source: window(range, || target.render())? })
    }

    fn read_many(&self, files: Vec<Wanted>, needles: &[Bytes]) -> Result<ReadMany> {
        let is_view = |file: &Wanted| CustomView::parse(&self.info().views, &file.path).is_some();
        read_each(self, &*self.inner, files, needles, is_view)
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<(Stat, Box<dyn Sink>)> {
        let Some(target) = self.target(path)? else { return self.inner.open(path, mode, umask) };
        let (stat, unreported) = (target.view_stat(), Some(self.unreported.clone()));
        Ok((stat, Box::new(Editing::open(target, mode, umask, unreported)?)))
    }

    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        match self.target(path)? {
            Some(target) => Self::whole(target, options, umask),
            None => self.inner.create(path, options, umask),
        }
    }

    fn mkdir(&self, path: &str, mode: u32, parents: bool) -> Result<()> {
        self.inner.mkdir(path, mode, parents)
    }

    fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        self.refuse_view(path).and_then(|()| self.inner.remove(path, recursive))
    }

    fn remove_version(&self, path: &str, version: Option<String>) -> Result<()> {
        self.refuse_view(path).and_then(|()| self.inner.remove_version(path, version))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.refuse_view(from)?;
        if self.target(to)?.is_none() {
            return self.inner.rename(from, to);
        }
        // After `… > new && mv new a.ipynb@text`, a real file must not hide the view.
        self.copy(from, to, CopyOptions::default(), 0o022)?;
        self.inner.remove(from, false)
    }

    fn copy(&self, from: &str, to: &str, options: CopyOptions, umask: u32) -> Result<()> {
        if self.existing(from)?.is_none() && self.target(to)?.is_none() {
            return self.inner.copy(from, to, options, umask);
        }
        let mut source =
            self.read(Wanted { path: from.to_owned(), seen: None }, Range::ALL)?.source;
        let CopyOptions { mode, modified } = options;
        let sink =
            self.create(to, CreateOptions { mode, modified, ..Default::default() }, umask)?;
        while let Some(bytes) = source.next()? {
            sink.write(bytes)?;
        }
        sink.close()
    }

    fn symlink(&self, target: &str, path: &str) -> Result<()> {
        self.inner.symlink(target, path)
    }

    fn link(&self, existing: &str, path: &str) -> Result<()> {
        self.refuse_view(existing).and_then(|()| self.inner.link(existing, path))
    }

    fn set_attributes(&self, path: &str, follow: Follow, attributes: Attributes) -> Result<()> {
        self.refuse_view(path).and_then(|()| self.inner.set_attributes(path, follow, attributes))
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        match self.existing(path)? {
            Some(_) => Ok(Metadata::default()),
            None => self.inner.metadata(path),
        }
    }

    fn set_metadata(&self, path: &str, changes: &MetadataChanges) -> Result<()> {
        self.refuse_view(path)?;
        self.inner.set_metadata(path, changes)
    }

    fn status(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.inner.status(paths)
    }

    fn sync(&self, paths: Vec<String>, resolution: Resolution) -> Result<SyncReport> {
        self.inner.sync(paths, resolution)
    }
}
