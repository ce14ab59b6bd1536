//! A filesystem with views: files such as `a.parquet@csv`, which are made from other files.
//!
//! The built-in views and the added ones both go through [`Viewed`]. Each kind only says which names
//! are its views, and how they are read and written.

use std::sync::Arc;

use bytes::Buf;
use mirage_types::{
    Change, Entry, Errno, Follow, Metadata, Needles, Range, Resolution, Selection, Stat, WalkItem,
    WalkOptions,
};

use super::{
    CopyOptions, CreateOptions, Failure, FileSystem, Mutation, OnFailure, OpenMode, Opened,
    ReadMany, SyncReport, Walk, Wanted, WorkspaceInfo,
};
use crate::{Error, Result, Sink, Source, Writer};

/// One kind of views. A real file always takes precedence over a view of the same name.
pub trait Views: Clone + Send + Sync + 'static {
    /// Why a view cannot be removed, renamed or given a mode.
    const REFUSAL: &'static str;

    /// The files that the views are made from.
    fn stored(&self) -> &dyn FileSystem;

    /// Runs before each use of those.
    fn prepare(&self) {}

    /// Whether a read of this name may give something else than stored bytes. It makes no call.
    fn may_affect_reading(&self, path: &str) -> bool;

    /// Whether a change to this name may be refused or redirected. It makes no call.
    fn may_affect_writing(&self, path: &str) -> bool {
        self.may_affect_reading(path)
    }

    /// The view that `path` names, if the file that it is made from exists.
    fn find(&self, path: &str) -> Result<Option<Entry>>;

    /// Opens what `path` reads as, unless that is a stored file's own bytes.
    fn read(&self, path: &str, range: Range) -> Result<Option<Opened>>;

    /// As [`FileSystem::walk`], unless `path` is an ordinary directory.
    fn walk(&self, _path: &str, _max_depth: Option<u32>) -> Result<Option<Walk>> {
        Ok(None)
    }

    /// As [`FileSystem::open`], unless `path` is an ordinary file.
    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Option<Writer>>;

    /// As [`FileSystem::create`], unless `path` is an ordinary file.
    fn create(
        &self,
        path: &str,
        options: &CreateOptions,
        umask: u32,
    ) -> Result<Option<Box<dyn Sink>>>;

    /// Whether a file that is copied or moved to `path` is written through a view.
    fn takes_writes(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

    /// The stored file that has exactly the bytes of the view at `path`.
    fn original(&self, _path: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Fails if the stored file at `path` must not be overwritten blindly.
    fn check_overwrite(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// See [`FileSystem::with_previews`].
    fn with_previews(&self) -> Option<Self> {
        None
    }
}

/// A range of bytes that can only be made from their start.
pub fn window(
    range: Range,
    open: impl FnOnce() -> Result<Box<dyn Source>>,
) -> Result<Box<dyn Source>> {
    let (mut to_skip, mut left) = match range {
        Range::From(offset) => (offset, u64::MAX),
        Range::Span { offset, length } => (offset, length),
        Range::Last(_) => return Err(Errno::IllegalSeek.into()),
    };
    let mut source = open()?;
    Ok(Box::new(move || {
        while left > 0
            && let Some(mut bytes) = source.next()?
        {
            let skipped = to_skip.min(bytes.len() as u64);
            bytes.advance(skipped as usize);
            bytes.truncate(left.min(bytes.len() as u64) as usize);
            to_skip -= skipped;
            left -= bytes.len() as u64;
            if !bytes.is_empty() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }))
}

/// The files of [`Views::stored`], and their views.
#[derive(Clone)]
pub struct Viewed<V>(pub V);

impl<V: Views> Viewed<V> {
    fn stored(&self) -> &dyn FileSystem {
        self.0.prepare();
        self.0.stored()
    }

    fn refuse_view(&self, path: &str) -> Result<()> {
        match self.0.find(path)? {
            Some(_) => Err(Errno::ReadOnly.because(V::REFUSAL).into()),
            None => Ok(()),
        }
    }

    fn copy(&self, from: &str, to: &str, options: CopyOptions, umask: u32) -> Result<()> {
        self.0.check_overwrite(to)?;
        let from = self.0.original(from)?.unwrap_or_else(|| from.to_owned());
        if self.0.find(&from)?.is_none() && !self.0.takes_writes(to)? {
            let copy = Mutation::Copy { from, to: to.to_owned(), options };
            return self.stored().change(copy, umask);
        }
        let mut source = self.read(Wanted { path: from, seen: None }, Range::ALL)?.source;
        let CopyOptions { mode, modified } = options;
        let sink =
            self.create(to, CreateOptions { mode, modified, ..Default::default() }, umask)?;
        while let Some(bytes) = source.next()? {
            sink.write(bytes)?;
        }
        sink.close()
    }

    fn apply_one(&self, mutation: Mutation, umask: u32) -> Result<()> {
        match &mutation {
            Mutation::Write { path, bytes, options } => {
                if let Some(sink) = self.0.create(path, options, umask)? {
                    sink.write(bytes.clone())?;
                    return sink.close();
                }
            }
            Mutation::Copy { from, to, options } => return self.copy(from, to, *options, umask),
            Mutation::Rename { from, to, exclusive } => {
                self.refuse_view(from)?;
                // After `… > new && mv new a.ipynb@text`, a real file must not hide the view.
                if self.0.takes_writes(to)? {
                    if *exclusive {
                        return Err(Errno::Exists.into());
                    }
                    self.copy(from, to, CopyOptions::default(), umask)?;
                    let path = from.clone();
                    let remove = Mutation::Remove { path, recursive: false, version: None };
                    return self.stored().change(remove, umask);
                }
            }
            Mutation::SetAttributes { path, attributes, .. } => {
                self.refuse_view(path)?;
                if attributes.size.is_some() {
                    self.0.check_overwrite(path)?;
                }
            }
            Mutation::Remove { path, .. }
            | Mutation::Link { existing: path, .. }
            | Mutation::SetMetadata { path, .. } => self.refuse_view(path)?,
            Mutation::Mkdir { .. } | Mutation::Symlink { .. } => {}
        }
        self.stored().change(mutation, umask)
    }
}

impl<V: Views> FileSystem for Viewed<V> {
    fn info(&self) -> &WorkspaceInfo {
        self.0.stored().info()
    }

    fn with_previews(&self) -> Option<Arc<dyn FileSystem>> {
        Some(Arc::new(Self(self.0.with_previews()?)))
    }

    fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        match self.0.find(path)? {
            Some(view) => Ok(view),
            None => self.stored().stat(path, follow),
        }
    }

    fn recall(&self, path: &str) -> Option<Stat> {
        self.stored().recall(path)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let Some(items) = self.0.walk(path, Some(1))? else { return self.stored().list(path) };
        let mut entries = Vec::new();
        for item in items {
            let WalkItem { path, stat } = item?;
            entries.push(Entry { path, stat: stat? });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn walk(&self, path: &str, options: WalkOptions) -> Result<Walk> {
        match self.0.walk(path, options.max_depth)? {
            Some(items) => Ok(items),
            None => self.stored().walk(path, options),
        }
    }

    fn read(&self, file: Wanted, range: Range) -> Result<Opened> {
        match self.0.read(&file.path, range)? {
            Some(opened) => Ok(opened),
            None => self.stored().read(file, range),
        }
    }

    fn select(&self, path: &str, selection: Selection) -> Result<Opened> {
        self.stored().select(path, selection)
    }

    /// It reads what may be a view on its own, and the rest in one call.
    fn read_many(&self, files: Vec<Wanted>, needles: &Needles) -> Result<ReadMany> {
        let may_be_view = |file: &Wanted| self.0.may_affect_reading(&file.path);
        if !files.iter().any(may_be_view) {
            return self.stored().read_many(files, needles);
        }
        let ordinary = files.iter().filter(|file| !may_be_view(file)).cloned().collect();
        let mut ordinary = self.stored().read_many(ordinary, needles)?;
        let this = self.clone();
        Ok(Box::new(files.into_iter().map_while(move |file| {
            if this.0.may_affect_reading(&file.path) {
                Some(this.read(file, Range::ALL))
            } else {
                ordinary.next()
            }
        })))
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Writer> {
        match self.0.open(path, mode, umask)? {
            Some(writer) => Ok(writer),
            None => self.stored().open(path, mode, umask),
        }
    }

    fn write_in_one_call(
        &self,
        path: &str,
        mode: OpenMode,
        bytes: &[u8],
        umask: u32,
    ) -> Result<bool> {
        if self.0.may_affect_writing(path) {
            return Ok(false);
        }
        self.stored().write_in_one_call(path, mode, bytes, umask)
    }

    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        match self.0.create(path, &options, umask)? {
            Some(sink) => Ok(sink),
            None => self.stored().create(path, options, umask),
        }
    }

    fn apply(
        &self,
        mutations: Vec<Mutation>,
        umask: u32,
        on_failure: OnFailure,
    ) -> Result<Vec<Failure>> {
        let mut paths = mutations.iter().flat_map(Mutation::paths);
        if !paths.any(|path| self.0.may_affect_writing(path)) {
            drop(paths);
            return self.stored().apply(mutations, umask, on_failure);
        }
        drop(paths);
        let mut failures = Vec::new();
        for (index, mutation) in mutations.into_iter().enumerate() {
            match self.apply_one(mutation, umask) {
                Err(Error::File(error)) => failures.push(Failure { index, error }),
                other => other?,
            }
            if on_failure == OnFailure::Stop && !failures.is_empty() {
                break;
            }
        }
        Ok(failures)
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        match self.0.find(path)? {
            Some(_) => Ok(Metadata::default()),
            None => self.stored().metadata(path),
        }
    }

    fn status(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.stored().status(paths)
    }

    fn sync(&self, paths: Vec<String>, resolution: Resolution) -> Result<SyncReport> {
        self.stored().sync(paths, resolution)
    }

    fn wait_for(&self, path: &str) -> Result<()> {
        self.stored().wait_for(path)
    }
}
