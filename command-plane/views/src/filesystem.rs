//! A workspace with its views and previews.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use bytes::Bytes;
use mirage_runtime::{
    Attributes, CopyOptions, CreateOptions, Descriptors, Entry, Errno, Error, FileSystem, Files,
    Follow, Metadata, MetadataChanges, OpenMode, Opened, Range, ReadMany, Reader, Result, Sink,
    Source, Stat, SyncReport, Walk, Wanted, WorkspaceInfo, read_each, window,
};
use mirage_types::{
    Change, Resolution,
    view::{self, Format, View},
};

use crate::{
    columnar::{ParquetFile, Purpose},
    delimited::{CsvFile, Overrides},
    describe,
    stored::Stored,
    stream::{Batches, Rows},
    text::Syntax,
};

/// Adds the views to a filesystem. A name costs an extra call only if it is a view's, or if the
/// workspace has a mount with previews.
#[derive(Clone)]
pub struct Viewed {
    inner: Arc<dyn FileSystem>,
    has_previews: bool,
    shows_previews: bool,
}

/// A view of a file that exists.
struct Found {
    table: Entry,
    format: Format,
    view: View,
}

fn is_absent(error: &Error) -> bool {
    matches!(error, Error::File(error) if error.is_absent())
}

fn read_only() -> Error {
    Errno::ReadOnly.because("a view is read-only").into()
}

impl Found {
    fn stat(&self) -> Stat {
        let table = &self.table.stat;
        if self.view == View::Raw {
            return table.clone();
        }
        let mut id = DefaultHasher::new();
        (table.id, self.view as u8).hash(&mut id);
        Stat { size: None, mode: table.mode & 0o666, id: id.finish(), links: 1, ..table.clone() }
    }
}

impl Viewed {
    /// `inner`, with views. Every file reads as its stored bytes.
    pub fn new(inner: Arc<dyn FileSystem>) -> Self {
        let has_previews = inner.info().mounts.iter().any(|mount| mount.previews);
        Self { inner, has_previews, shows_previews: false }
    }

    /// The same, with large tables read as their previews on the mounts that ask for that.
    #[must_use]
    pub fn showing_previews(self) -> Self {
        Self { shows_previews: self.has_previews, ..self }
    }

    fn file(&self, path: &str, follow: Follow) -> Result<Option<Entry>> {
        match self.inner.stat(path, follow) {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The view that `path` names, unless a real file has that name.
    fn view(&self, path: &str) -> Result<Option<Found>> {
        let Some((table, view)) = view::parse(path) else { return Ok(None) };
        if self.file(path, Follow::No)?.is_some() {
            return Ok(None);
        }
        let found = self.file(table, Follow::Yes)?.filter(|table| table.stat.is_file());
        Ok(found.zip(Format::of(table)).map(|(table, format)| Found { table, format, view }))
    }

    /// The preview that stands in for the file at `path`, if one does.
    fn preview(&self, path: &str) -> Result<Option<Found>> {
        let is_previewed = |file: &Entry| {
            file.stat.is_file()
                && view::has_previews(&self.info().mounts, &file.path)
                && view::is_previewed(&file.path, file.stat.size)
        };
        let Some(table) = self.file(path, Follow::Yes)?.filter(is_previewed) else {
            return Ok(None);
        };
        Ok(Format::of(&table.path).map(|format| Found { table, format, view: View::Preview }))
    }

    fn may_be_previewed(&self, path: &str) -> bool {
        self.shows_previews && Format::of(path).is_some()
    }

    fn refuse_view(&self, path: &str) -> Result<()> {
        self.view(path)?.map_or(Ok(()), |_| Err(read_only()))
    }

    /// Whoever has read a preview in place of a file must not write that, or anything made from it, back.
    /// An append loses nothing, and an edit in place has read the stored bytes, so neither asks this.
    fn refuse_previewed(&self, path: &str) -> Result<()> {
        match self.has_previews && self.preview(path)?.is_some() {
            true => Err(Errno::ReadOnly
                .because("it reads as its preview, so it cannot be overwritten")
                .into()),
            false => Ok(()),
        }
    }

    fn render(&self, found: Found, range: Range) -> Result<Opened> {
        let stat = found.stat();
        let Found { table: Entry { path, stat: seen }, format, view } = found;
        let wanted = Wanted { path: path.clone(), seen: Some(seen.clone()) };
        let syntax = match view {
            View::Raw => return self.inner.read(wanted, range),
            View::Csv => Some(Syntax::Csv),
            View::Jsonl => Some(Syntax::Jsonl),
            View::Preview | View::Schema => None,
        };
        let rows = |fields, syntax, mut batches: Batches| -> Box<dyn Source> {
            Box::new(Rows::new(&fields, syntax, move || batches.next()))
        };
        let whole = |text: String| -> Box<dyn Source> {
            let mut text = Some(Bytes::from(text));
            Box::new(move || Ok(text.take()))
        };
        let open = || {
            Ok(if format == Format::Parquet {
                let files = Files::new(self.inner.clone(), Descriptors::default());
                let file =
                    ParquetFile::open(Stored::open(files, path.as_bytes(), seen)?, Purpose::Text)?;
                match syntax {
                    Some(syntax) => {
                        rows(file.fields.clone(), syntax, Batches::of_parquet(file, u64::MAX)?)
                    }
                    None if view == View::Schema => whole(describe::parquet_schema(&file)?),
                    None => whole(describe::parquet_preview(file)?),
                }
            } else {
                let Opened { stat, source } = self.inner.read(wanted, Range::ALL)?;
                let size = stat.size;
                let file =
                    CsvFile::open(Reader::new(source, stat).into(), format, Overrides::default())?;
                match syntax {
                    Some(syntax) => {
                        rows(file.schema.fields().clone(), syntax, Batches::Csv(file.into()))
                    }
                    None if view == View::Schema => whole(describe::csv_schema(file)?),
                    None => whole(describe::csv_preview(file, size)?),
                }
            })
        };
        Ok(Opened { stat, source: window(range, open)? })
    }
}

impl FileSystem for Viewed {
    fn info(&self) -> &WorkspaceInfo {
        self.inner.info()
    }

    fn with_previews(&self) -> Option<Arc<dyn FileSystem>> {
        if !self.has_previews {
            return None;
        }
        Some(Arc::new(self.clone().showing_previews()))
    }

    fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        match (self.view(path)?, path.rfind('@')) {
            (Some(found), Some(at)) => {
                Ok(Entry { path: [&found.table.path, &path[at..]].concat(), stat: found.stat() })
            }
            _ => self.inner.stat(path, follow),
        }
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
        let find = if self.may_be_previewed(&file.path) { Self::preview } else { Self::view };
        match find(self, &file.path)? {
            Some(found) => self.render(found, range),
            None => self.inner.read(file, range),
        }
    }

    fn read_many(&self, files: Vec<Wanted>, needles: &[Bytes]) -> Result<ReadMany> {
        let is_special =
            |file: &Wanted| view::parse(&file.path).is_some() || self.may_be_previewed(&file.path);
        read_each(self, &*self.inner, files, needles, is_special)
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<(Stat, Box<dyn Sink>)> {
        self.refuse_view(path)?;
        if mode != OpenMode::Append {
            self.refuse_previewed(path)?;
        }
        self.inner.open(path, mode, umask)
    }

    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        // An edit in place is refused, but an archive may well hold a real file of such a name.
        if options.made_from.is_some() {
            self.refuse_view(path)?;
        } else {
            self.refuse_previewed(path)?;
        }
        self.inner.create(path, options, umask)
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
        self.refuse_view(from).and_then(|()| self.inner.rename(from, to))
    }

    fn copy(&self, from: &str, to: &str, options: CopyOptions, umask: u32) -> Result<()> {
        self.refuse_previewed(to)?;
        let mut source = match self.view(from)? {
            None => return self.inner.copy(from, to, options, umask),
            Some(Found { table, view: View::Raw, .. }) => {
                return self.inner.copy(&table.path, to, options, umask);
            }
            Some(found) => self.render(found, Range::ALL)?.source,
        };
        let CopyOptions { mode, modified } = options;
        let sink =
            self.inner.create(to, CreateOptions { mode, modified, ..Default::default() }, umask)?;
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
        self.refuse_view(path)?;
        if attributes.size.is_some() {
            self.refuse_previewed(path)?;
        }
        self.inner.set_attributes(path, follow, attributes)
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        match self.view(path)? {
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
