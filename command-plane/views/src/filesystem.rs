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
    /// Whether any mount asks for large tables to be read as their previews.
    has_previews: bool,
    /// Whether this reader gets those previews in place of the stored bytes.
    shows_previews: bool,
}

/// A view of a file that exists.
struct FoundView {
    /// The file's path as it was given, whose extension tells its format.
    name: String,
    table: Entry,
    view: View,
    options: String,
}

fn is_absent(error: &Error) -> bool {
    matches!(error, Error::File(error) if error.is_absent())
}

impl FoundView {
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

    /// The stored file at `path`, or `None` if there is none.
    fn entry(&self, path: &str, follow: Follow) -> Result<Option<Entry>> {
        match self.inner.stat(path, follow) {
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(error),
            Ok(entry) => Ok(Some(entry)),
        }
    }

    /// The view that `path` names, unless a real file or an added view has that name.
    fn find_view(&self, path: &str) -> Result<Option<FoundView>> {
        let Some(name) = view::parse(path) else { return Ok(None) };
        let is_added =
            !name.is_reserved() && CustomView::parse(&self.inner.info().views, path).is_some();
        if is_added || self.entry(path, Follow::No)?.is_some() {
            return Ok(None);
        }
        let Some(table) = self.entry(name.file, Follow::Yes)? else { return Ok(None) };
        if !name.fits(&table.stat) {
            return Ok(None);
        }
        Ok(Some(FoundView {
            name: name.file.to_owned(),
            table,
            view: name.view,
            options: name.options.to_owned(),
        }))
    }

    /// If `path` is a table's name with a suffix that is no view, fails with a list of the table's views.
    fn refuse_unknown_view(&self, path: &str) -> Result<()> {
        let Some(file) = before_view_suffix(path) else { return Ok(()) };
        if self.entry(path, Follow::No)?.is_some() {
            return Ok(());
        }
        let built_in = match (self.entry(file, Follow::Yes)?, Format::of(file)) {
            (Some(found), _) if found.stat.is_dir() => &View::OF_DIRECTORY[..],
            (Some(_), Some(format)) => format.views(),
            _ => return Ok(()),
        };
        let mut names: Vec<_> = built_in.iter().map(|view| view.name()).collect();
        let added = &self.inner.info().views;
        for view in added {
            let applies = CustomView::parse(added, &format!("{file}@{}", view.name)).is_some();
            if applies {
                names.push(&view.name);
            }
        }
        let cause = format!("{}; its views are @{}", Errno::NotFound.text(), names.join(", @"));
        Err(Errno::NotFound.because(cause).into())
    }

    /// The preview that stands in for the file at `path`, if one does.
    fn find_preview(&self, path: &str) -> Result<Option<FoundView>> {
        let Some(table) = self.entry(path, Follow::Yes)? else { return Ok(None) };
        let is_previewed = table.stat.is_file()
            && view::has_previews(&self.inner.info().mounts, &table.path)
            && view::is_previewed(&table.path, table.stat.size);
        if !is_previewed {
            return Ok(None);
        }
        Ok(Some(FoundView {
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
        match self.find_view(path)? {
            Some(_) => Err(Errno::ReadOnly.because(Self::REFUSAL).into()),
            None => Ok(()),
        }
    }

    fn render(&self, found: FoundView, range: Range) -> Result<Opened> {
        let stat = found.stat();
        let FoundView { name, table, view, options } = found;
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

/// The path of the table or document, if `path` is one followed by `@` and any suffix.
fn before_view_suffix(path: &str) -> Option<&str> {
    let (file, suffix) = path.rsplit_once('@')?;
    if suffix.contains('/') {
        return None;
    }
    let may_have_views = Format::of(file).is_some() || view::parse(path).is_some();
    may_have_views.then_some(file)
}

impl Views for BuiltInViews {
    const REFUSAL: &'static str = "a view is read-only";

    fn stored(&self) -> &dyn FileSystem {
        &*self.inner
    }

    fn may_affect_reading(&self, path: &str) -> bool {
        before_view_suffix(path).is_some() || self.may_be_previewed(path)
    }

    fn may_affect_writing(&self, path: &str) -> bool {
        // A link of any name may lead to a table.
        self.has_previews || view::parse(path).is_some()
    }

    fn find(&self, path: &str) -> Result<Option<Entry>> {
        let Some(found) = self.find_view(path)? else { return Ok(None) };
        let Some(at) = path.rfind('@') else { return Ok(None) };
        // The name of a link tells the format, which the name of its target may not.
        let is_same_format = Format::of(&found.name) == Format::of(&found.table.path);
        let file = if is_same_format { &found.table.path } else { &found.name };
        Ok(Some(Entry { path: [file, &path[at..]].concat(), stat: found.stat() }))
    }

    fn read(&self, path: &str, range: Range) -> Result<Option<Opened>> {
        let found = if self.may_be_previewed(path) {
            self.find_preview(path)?
        } else {
            self.find_view(path)?
        };
        match found {
            Some(found) => Ok(Some(self.render(found, range)?)),
            None => {
                self.refuse_unknown_view(path)?;
                Ok(None)
            }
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
        match self.find_view(path)? {
            Some(found) if found.view == View::Raw => Ok(Some(found.table.path)),
            _ => Ok(None),
        }
    }

    /// A command that has read a preview in place of a file must not write the preview over that file.
    fn check_overwrite(&self, path: &str) -> Result<()> {
        if self.has_previews && self.find_preview(path)?.is_some() {
            let why = "it reads as its preview, so it cannot be overwritten";
            return Err(Errno::ReadOnly.because(why).into());
        }
        Ok(())
    }

    fn with_previews(&self) -> Option<Self> {
        self.has_previews.then(|| self.clone().showing_previews())
    }
}
