//! The views that the operator has added.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use mirage_runtime::{
    CreateOptions, Entry, Errno, Error, FileSystem, Follow, OpenMode, Opened, Range, Result, Sink,
    Stat, Views, Writer, window,
};
use mirage_types::CustomView;

use super::{
    calls::Target,
    editing::{Editing, Unreported},
};
use crate::provider::Origin;

/// The added views of a workspace. Clones are the same.
#[derive(Clone)]
pub struct Provided {
    inner: Arc<dyn FileSystem>,
    origin: Origin,
    unreported: Unreported,
}

impl Target {
    fn view_stat(&self) -> Stat {
        let file = self.stat.clone().unwrap_or_default();
        let mut id = DefaultHasher::new();
        (file.id, &self.view.name).hash(&mut id);
        let allowed = if self.view.writable { 0o666 } else { 0o444 };
        let mode = file.mode & allowed;
        Stat { size: None, mode, id: id.finish(), links: 1, ..file }
    }
}

impl Provided {
    /// The views that are added to `inner`.
    pub fn new(inner: Arc<dyn FileSystem>, origin: Origin) -> Self {
        Self { inner, origin, unreported: Unreported::default() }
    }

    /// The failures to store a view that the script was not told of.
    pub fn unreported(&self) -> Vec<mirage_types::Error> {
        std::mem::take(&mut self.unreported.lock())
    }

    /// Opens the view that `path` names, to replace its content. It fails with `EROFS` unless that is a
    /// writable view.
    pub fn replace(&self, path: &str, made_from: Option<String>) -> Result<Box<dyn Sink>> {
        let target = self.target(path)?.ok_or(Errno::ReadOnly.because("it is no writable view"))?;
        Self::open_replacement(target, CreateOptions { made_from, ..Default::default() }, 0o022)
    }

    /// Opens a view for a writer that replaces all of its content.
    fn open_replacement(
        target: Target,
        options: CreateOptions,
        umask: u32,
    ) -> Result<Box<dyn Sink>> {
        let current = target.stat.as_ref().and_then(|stat| stat.version.as_ref());
        if let Some(expected) = &options.made_from
            && current != Some(expected)
        {
            return Err(Errno::Stale
                .because("the file has changed since its view was read")
                .into());
        }
        let mode = if options.exclusive { OpenMode::Exclusive } else { OpenMode::Truncate };
        Ok(Box::new(Editing::open(target, mode, umask, None)?))
    }

    fn entry(&self, path: &str, follow: Follow) -> Result<Option<Entry>> {
        match self.inner.stat(path, follow) {
            Err(Error::File(error)) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    /// The view that `path` names, unless a real file has that name.
    fn target(&self, path: &str) -> Result<Option<Target>> {
        let Some((file, view)) = CustomView::parse(&self.inner.info().views, path) else {
            return Ok(None);
        };
        if self.entry(path, Follow::No)?.is_some() {
            return Ok(None);
        }
        let (path, stat) = match self.entry(file, Follow::Yes)? {
            Some(entry) if entry.stat.is_file() => (entry.path, Some(entry.stat)),
            None if view.writable => (file.to_owned(), None),
            _ => return Ok(None),
        };
        let files = self.inner.clone();
        let origin = self.origin.clone();
        Ok(Some(Target { files, origin, view: view.clone(), path, stat }))
    }

    /// The same, but only if the view's file exists.
    fn existing(&self, path: &str) -> Result<Option<Target>> {
        Ok(self.target(path)?.filter(|target| target.stat.is_some()))
    }
}

impl Views for Provided {
    const REFUSAL: &'static str = "only the content of a view can change";

    fn stored(&self) -> &dyn FileSystem {
        &*self.inner
    }

    fn may_affect_reading(&self, path: &str) -> bool {
        CustomView::parse(&self.inner.info().views, path).is_some()
    }

    fn find(&self, path: &str) -> Result<Option<Entry>> {
        let Some(target) = self.existing(path)? else { return Ok(None) };
        let path = format!("{}@{}", target.path, target.view.name);
        Ok(Some(Entry { path, stat: target.view_stat() }))
    }

    fn read(&self, path: &str, range: Range) -> Result<Option<Opened>> {
        let Some(target) = self.existing(path)? else { return Ok(None) };
        Ok(Some(Opened { stat: target.view_stat(), source: window(range, || target.render())? }))
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Option<Writer>> {
        let Some(target) = self.target(path)? else { return Ok(None) };
        let stat = target.view_stat();
        let editing = Editing::open(target, mode, umask, Some(self.unreported.clone()))?;
        Ok(Some(Writer::new(Box::new(editing), stat)))
    }

    fn create(
        &self,
        path: &str,
        options: &CreateOptions,
        umask: u32,
    ) -> Result<Option<Box<dyn Sink>>> {
        let Some(target) = self.target(path)? else { return Ok(None) };
        Ok(Some(Self::open_replacement(target, options.clone(), umask)?))
    }

    fn takes_writes(&self, path: &str) -> Result<bool> {
        Ok(self.target(path)?.is_some())
    }
}
