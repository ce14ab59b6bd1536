//! The built-in views, and the previews that stand in for tables.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use mirage_runtime::{
    CreateOptions, Descriptors, Entry, Errno, Error, FileSystem, Files, Follow, Inputs, OpenMode,
    Opened, Range, Result, Sink, Stat, Views, Wanted, Writer, window,
};
use mirage_tables::Options;
use mirage_types::{
    CustomView,
    view::{self, Format, View},
};

use crate::render::Request;

/// The views of tables and documents. A name costs an extra call only if it is a view's, or if the
/// workspace has a mount with previews.
#[derive(Clone)]
pub struct BuiltInViews {
    inner: Arc<dyn FileSystem>,
    has_previews: bool,
    shows_previews: bool,
}

/// A view of a file that exists.
struct Found {
    /// The file's path as it was given, whose extension tells its format.
    name: String,
    table: Entry,
    view: View,
    options: String,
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
        (table.id, self.view as u8, &self.options).hash(&mut id);
        let mode = table.mode & 0o666;
        Stat {
            kind: mirage_runtime::Kind::File,
            size: None,
            mode,
            id: id.finish(),
            links: 1,
            ..table.clone()
        }
    }
}

impl BuiltInViews {
    /// The views of the files in `inner`. Every file reads as its stored bytes.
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

    /// The view that `path` names, unless a real file or an added view has that name.
    fn view(&self, path: &str) -> Result<Option<Found>> {
        let Some(name) = view::parse(path) else { return Ok(None) };
        let is_added =
            !name.is_reserved() && CustomView::parse(&self.inner.info().views, path).is_some();
        if is_added || self.file(path, Follow::No)?.is_some() {
            return Ok(None);
        }
        let Some(table) = self.file(name.file, Follow::Yes)?.filter(|it| name.fits(&it.stat))
        else {
            return Ok(None);
        };
        Ok(Some(Found {
            name: name.file.to_owned(),
            table,
            view: name.view,
            options: name.options.to_owned(),
        }))
    }

    /// If `path` names nothing, but would be a view if its suffix were one: the views that there are.
    fn refuse_unknown_view(&self, path: &str) -> Result<()> {
        let Some((file, _)) = split_suffix(path) else { return Ok(()) };
        if self.file(path, Follow::No)?.is_some() {
            return Ok(());
        }
        let views = match (self.file(file, Follow::Yes)?, Format::of(file)) {
            (Some(found), _) if found.stat.is_dir() => &View::OF_DIRECTORY[..],
            (Some(_), Some(format)) => format.views(),
            _ => return Ok(()),
        };
        let added = &self.inner.info().views;
        let has_added = |name: &&str| CustomView::parse(added, &format!("{file}@{name}")).is_some();
        let mut names: Vec<_> = views.iter().map(|view| view.name()).collect();
        names.extend(added.iter().map(|view| view.name.as_str()).filter(has_added));
        let cause = format!("{}; its views are @{}", Errno::NotFound.text(), names.join(", @"));
        Err(Errno::NotFound.because(cause).into())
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
        Ok(Some(Found {
            name: table.path.clone(),
            table,
            view: View::Preview,
            options: String::new(),
        }))
    }

    fn may_be_previewed(&self, path: &str) -> bool {
        self.shows_previews && view::is_previewed(path, None)
    }

    fn refuse_view(&self, path: &str) -> Result<()> {
        match self.view(path)? {
            Some(_) => Err(Errno::ReadOnly.because(Self::REFUSAL).into()),
            None => Ok(()),
        }
    }

    fn render(&self, found: Found, range: Range) -> Result<Opened> {
        let stat = found.stat();
        let Found { name, table, view, options } = found;
        if view == View::Raw {
            return self.inner.read(Wanted { path: table.path, seen: Some(table.stat) }, range);
        }
        let open = || {
            let files = Files::new(self.inner.clone(), Descriptors::default());
            let options = Options::default().with_list(&options)?;
            let found = Inputs::find(&files, &table.path)?;
            Request { name, found, view, options }.start(Arc::new(files))
        };
        Ok(Opened { stat, source: window(range, open)? })
    }
}

/// A table's or a document's path, and what follows it after an `@`.
fn split_suffix(path: &str) -> Option<(&str, &str)> {
    let (file, suffix) = path.rsplit_once('@').filter(|(_, suffix)| !suffix.contains('/'))?;
    (Format::of(file).is_some() || view::parse(path).is_some()).then_some((file, suffix))
}

impl Views for BuiltInViews {
    const REFUSAL: &'static str = "a view is read-only";

    fn stored(&self) -> &dyn FileSystem {
        &*self.inner
    }

    fn may_affect_reading(&self, path: &str) -> bool {
        split_suffix(path).is_some() || self.may_be_previewed(path)
    }

    fn may_affect_writing(&self, path: &str) -> bool {
        // A link of any name may lead to a table.
        self.has_previews || view::parse(path).is_some()
    }

    fn find(&self, path: &str) -> Result<Option<Entry>> {
        let (Some(found), Some(at)) = (self.view(path)?, path.rfind('@')) else { return Ok(None) };
        // The name of a link tells the format, which the name of its target may not.
        let is_same_format = Format::of(&found.name) == Format::of(&found.table.path);
        let file = if is_same_format { &found.table.path } else { &found.name };
        Ok(Some(Entry { path: [file, &path[at..]].concat(), stat: found.stat() }))
    }

    fn read(&self, path: &str, range: Range) -> Result<Option<Opened>> {
        let found =
            if self.may_be_previewed(path) { self.preview(path)? } else { self.view(path)? };
        match found {
            Some(found) => self.render(found, range).map(Some),
            None => self.refuse_unknown_view(path).map(|()| None),
        }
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
