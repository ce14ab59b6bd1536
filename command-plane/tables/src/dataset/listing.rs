//! The files that a name, a glob or a directory stands for.

use std::sync::Arc;

use globset::GlobBuilder;
use mirage_runtime::{Entry, Errno, Found, Inputs, Kind, Result, path};
use mirage_types::view::Format;

use crate::{
    Options, TableFile,
    file::{is_absent, split_options},
    stored::unreadable,
};

const MAX_FILES: usize = 100_000;

/// Formats whose files are a table only with their log, which names some of them as removed.
const LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// The files of one table.
#[derive(Clone)]
pub struct Listing {
    pub(super) files: Vec<TableFile>,
    /// Whether they were found in a directory, so that the names on their way may be columns.
    pub(super) is_dataset: bool,
}

impl Listing {
    /// A file, a directory of files, or a database's table.
    pub fn of(file: TableFile) -> Result<Self> {
        if file.format.is_some() || file.is_in_database() {
            return Ok(Self { files: vec![file], is_dataset: false });
        }
        let mut files = Vec::new();
        add_directory(&file, &mut files)?;
        Self::dataset(files)
    }

    fn dataset(files: Vec<TableFile>) -> Result<Self> {
        let family = |file: &TableFile| match file.format {
            Some(Format::Tsv | Format::Workbook) => Some(Format::Csv),
            other => other,
        };
        let Some(first) = files.first() else {
            return Err(Errno::NotFound.because("no tables are there").into());
        };
        if let Some(other) = files.iter().find(|file| family(file) != family(first)) {
            return Err(unreadable(format_args!(
                "{} and {} have different formats: choose with a glob in `sql`, such as '**/*.parquet'",
                first.name, other.name
            )));
        }
        if files.len() > MAX_FILES {
            return Err(unreadable(format_args!("a table has at most {MAX_FILES} files")));
        }
        Ok(Self { files, is_dataset: true })
    }

    /// Its files.
    pub fn files(&self) -> &[TableFile] {
        &self.files
    }

    /// The same files, whose types are found from every row.
    #[must_use]
    pub fn sampling_all(mut self) -> Self {
        self.files.iter_mut().for_each(|file| file.options.samples_all = true);
        self
    }
}

/// What a walk of `directory` has found.
fn member(directory: &TableFile, entry: Entry) -> Result<TableFile> {
    let name = path::join(&directory.name, &entry.path);
    let path = path::join(&directory.found.path, &entry.path);
    let open = || {
        let found = match entry.stat.kind {
            Kind::Symlink => directory.inputs.find(&path)?,
            _ => Found { path: path.clone(), stat: entry.stat, ..directory.found.clone() },
        };
        TableFile::new(&directory.inputs, &name, found, directory.options.clone())
    };
    open().map_err(|error| crate::file::about(&name, error))
}

/// Adds the tables below a directory. As in Hive, a name that starts with `_` or `.` is none.
fn add_directory(directory: &TableFile, files: &mut Vec<TableFile>) -> Result<()> {
    let mut entries = directory.inputs.below(&directory.found.path, None)?;
    if let Some((_, format)) = LOGS.iter().find(|(log, _)| entries.iter().any(|it| it.path == *log))
    {
        return Err(unreadable(format_args!(
            "it is a {format} table, whose log is not read; its files may have rows that were removed"
        )));
    }
    let is_hidden = |name: &str| name.starts_with(['_', '.']) && !name.contains('=');
    entries.retain(|entry| {
        !entry.stat.is_dir() && entry.stat.size != Some(0) && !entry.path.split('/').any(is_hidden)
    });
    let is_known = |entry: &Entry| {
        Format::of(&entry.path)
            .is_some_and(|it| it.is_table() && !it.is_document() && it != Format::Sqlite)
    };
    // Athena and Hive write files with no extension.
    let has_known = entries.iter().any(is_known);
    let is_table = |entry: &Entry| {
        is_known(entry)
            || directory.options.format.is_some()
            || !has_known && !path::split(&entry.path).1.trim_end_matches(".gz").contains('.')
    };
    for entry in entries {
        if !is_table(&entry) {
            directory
                .note(format_args!("{} is left out, as no CSV, JSON or Parquet file", entry.path));
            continue;
        }
        let file = member(directory, entry)?;
        if file.format.is_none() || file.needs_worker() && directory.options.format.is_none() {
            directory
                .note(format_args!("{} is left out, as no CSV, JSON or Parquet file", file.name));
            continue;
        }
        files.push(file);
    }
    Ok(())
}

fn glob(inputs: &Arc<dyn Inputs>, pattern: &str, options: Options) -> Result<Listing> {
    let plain = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
    let (top, rest) = pattern.split_at(pattern[..plain].rfind('/').map_or(0, |slash| slash + 1));
    let rest = rest.trim_end_matches('/');
    let built = GlobBuilder::new(rest).literal_separator(true).build();
    let matcher = built.map_err(|error| Errno::Invalid.because(error.kind()))?.compile_matcher();
    let name = if top.is_empty() { "." } else { top };
    let top = TableFile::new(inputs, name, inputs.find(name)?, options)?;
    let is_deep = rest.contains("**");
    let depth = (!is_deep).then(|| rest.split('/').count() as u32);
    let shows_dots = rest.split('/').any(|name| name.starts_with('.'));
    let mut files = Vec::new();
    for entry in inputs.below(&top.found.path, depth)? {
        let is_dotted = entry.path.split('/').any(|name| name.starts_with('.'));
        if !matcher.is_match(&entry.path) || is_dotted && !shows_dots {
            continue;
        }
        match member(&top, entry)? {
            file if file.format.is_some() && file.found.stat.size == Some(0) => {}
            file if file.format.is_some() => files.push(file),
            // With `**`, the files in it are matched themselves.
            _ if is_deep => {}
            directory => add_directory(&directory, &mut files)?,
        }
    }
    Listing::dataset(files)
}

/// The files of the table that a query calls `name`.
pub fn files_named(inputs: &Arc<dyn Inputs>, name: &str, options: &Options) -> Result<Listing> {
    match TableFile::named(inputs, name, options) {
        Err(error) if is_absent(&error) && name.contains(['*', '?', '[', '{']) => {
            let (pattern, list) = split_options(name).unwrap_or((name, ""));
            glob(inputs, pattern, options.with_list(list)?)
        }
        Ok(file) if file.is_in_database() && file.name.contains("/rows.") => {
            Listing::of(TableFile::named(inputs, path::split(&file.found.path).0, options)?)
        }
        file => Listing::of(file?),
    }
}
