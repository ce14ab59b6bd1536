//! The views of tables, and their previews.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use bytes::Bytes;
use mirage_runtime::{
    CreateOptions, Descriptors, Entry, Errno, Error, FileSystem, Files, Follow, OpenMode, Opened,
    Range, Reader, Result, Sink, Source, Stat, Views, Wanted, Writer, window,
};
use mirage_types::view::{self, Format, View};

use crate::{
    columnar::{ParquetFile, Purpose},
    delimited::{CsvFile, Overrides},
    describe,
    stored::Stored,
    stream::{Batches, Rows},
    text::Syntax,
};

/// The views of tables. A name costs an extra call only if it is a view's, or if the
/// workspace has a mount with previews.
#[derive(Clone)]
pub struct TableViews {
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

impl TableViews {
    /// The views of the tables in `inner`. Every file reads as its stored bytes.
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
                && view::has_previews(&self.inner.info().mounts, &file.path)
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
        match self.view(path)? {
            Some(_) => Err(Errno::ReadOnly.because(Self::REFUSAL).into()),
            None => Ok(()),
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

impl Views for TableViews {
    const REFUSAL: &'static str = "a view is read-only";

    fn stored(&self) -> &dyn FileSystem {
        &*self.inner
    }

    fn may_affect_reading(&self, path: &str) -> bool {
        view::parse(path).is_some() || self.may_be_previewed(path)
    }

    fn may_affect_writing(&self, path: &str) -> bool {
        // A link of any name may lead to a table.
        self.has_previews || view::parse(path).is_some()
    }

    fn find(&self, path: &str) -> Result<Option<Entry>> {
        let (Some(found), Some(at)) = (self.view(path)?, path.rfind('@')) else { return Ok(None) };
        Ok(Some(Entry { path: [&found.table.path, &path[at..]].concat(), stat: found.stat() }))
    }

    fn read(&self, path: &str, range: Range) -> Result<Option<Opened>> {
        let found =
            if self.may_be_previewed(path) { self.preview(path)? } else { self.view(path)? };
        found.map(|found| self.render(found, range)).transpose()
    }

    fn open(&self, path: &str, mode: OpenMode, _umask: u32) -> Result<Option<Writer>> {
        self.refuse_view(path)?;
        // An append loses nothing.
        if mode != OpenMode::Append {
            self.check_overwrite(path)?;
        }
        Ok(None)
    }

    fn create(
        &self,
        path: &str,
        options: &CreateOptions,
        _umask: u32,
    ) -> Result<Option<Box<dyn Sink>>> {
        // An edit in place has read the stored bytes. It is refused for a view, but an archive may
        // well hold a real file of such a name.
        if options.made_from.is_some() {
            self.refuse_view(path)?;
        } else {
            self.check_overwrite(path)?;
        }
        Ok(None)
    }

    fn original(&self, path: &str) -> Result<Option<String>> {
        let raw = self.view(path)?.filter(|found| found.view == View::Raw);
        Ok(raw.map(|found| found.table.path))
    }

    /// Whoever has read a preview in place of a file must not write that, or anything made from it, back.
    fn check_overwrite(&self, path: &str) -> Result<()> {
        if self.has_previews && self.preview(path)?.is_some() {
            let why = "it reads as its preview, so it cannot be overwritten";
            return Err(Errno::ReadOnly.because(why).into());
        }
        Ok(())
    }

    fn with_previews(&self) -> Option<Self> {
        self.has_previews.then(|| self.clone().showing_previews())
    }
}
