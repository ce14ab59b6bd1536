//! One file that is read as a table or a document.

use std::{collections::HashSet, fmt::Display, sync::Arc};

use bytes::Bytes;
use mirage_compression::decompressed;
use mirage_runtime::{Budget, Errno, Error, Found, Input, Inputs, Range, Result, Spool, note};
use mirage_types::view::{self, Format, View};
use parking_lot::Mutex;

use crate::{Options, columnar::MAGIC, stored::Stored};

/// What can be read only once, such as standard input.
enum Pipe {
    Unread(Input),
    Kept(Arc<Spool>),
    Gone,
}

/// A file or a directory, with its options. Clones are the same.
#[derive(Clone)]
pub struct TableFile {
    pub(crate) inputs: Arc<dyn Inputs>,
    /// What messages call it.
    pub name: String,
    /// What is there.
    pub found: Found,
    /// What the user has said about it.
    pub options: Options,
    /// `None` for a directory.
    pub format: Option<Format>,
    pipe: Option<Arc<Mutex<Pipe>>>,
    /// The notes so far, since a file may be read more than once.
    noted: Arc<Mutex<HashSet<String>>>,
}

pub(crate) fn is_absent(error: &Error) -> bool {
    matches!(error, Error::File(error) if error.is_absent())
}

/// The same error, with the file's name in front if it is about a file.
pub(crate) fn about(name: &str, error: Error) -> Error {
    match error {
        Error::File(error) => error.about(name).into(),
        other => other,
    }
}

pub(crate) fn budget() -> Result<Budget> {
    Budget::current().ok_or_else(|| Error::fatal("internal error: no budget"))
}

/// The format of what has no telling name.
fn format_by_content(start: &[u8]) -> Format {
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    let inner = text.get(1..).unwrap_or_default().trim_ascii_start();
    match (text.first(), inner.first()) {
        _ if start.starts_with(MAGIC) => Format::Parquet,
        _ if start.starts_with(b"SQLite format 3\0") => Format::Sqlite,
        _ if start.starts_with(b"PK\x03\x04") => Format::Workbook,
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')) => Format::Json,
        _ => Format::Csv,
    }
}

/// The file and the list of options in `FILE@sheet=May`, `FILE@csv,sheet=May` or `FILE@raw`.
pub(crate) fn split_options(name: &str) -> Option<(&str, &str)> {
    match view::parse(name) {
        Some(it) if it.view == View::Raw || !it.options.is_empty() => Some((it.file, it.options)),
        Some(_) => None,
        None => name.rsplit_once('@').filter(|(_, list)| list.contains('=') && !list.contains('/')),
    }
}

impl TableFile {
    /// Finds what a command's operand names. That may have options, or be `-` for standard input.
    pub fn named(inputs: &Arc<dyn Inputs>, name: &str, options: &Options) -> Result<Self> {
        if let Some((file, list)) = split_options(name) {
            match Self::find(inputs, file) {
                Err(error) if is_absent(&error) => {}
                found => return Self::new(inputs, file, found?, options.with_list(list)?),
            }
        }
        let error = match Self::find(inputs, name) {
            Ok(found) => return Self::new(inputs, name, found, options.clone()),
            Err(error) => error,
        };
        // As in `book.xlsx/May` and `shop.db/orders`.
        match name.rsplit_once('/') {
            Some((file, part))
                if is_absent(&error)
                    && matches!(Format::of(file), Some(Format::Workbook | Format::Sqlite)) =>
            {
                let mut options = options.clone();
                options.part = Some(part.to_owned());
                Self::new(inputs, file, inputs.find(file)?, options)
            }
            _ => Err(error),
        }
    }

    fn find(inputs: &Arc<dyn Inputs>, name: &str) -> Result<Found> {
        inputs.find(if name == "-" { "/dev/stdin" } else { name })
    }

    /// What has been found under `name`.
    pub fn new(
        inputs: &Arc<dyn Inputs>,
        name: &str,
        found: Found,
        options: Options,
    ) -> Result<Self> {
        let is_directory = found.stat.is_dir();
        let is_pipe = found.path.starts_with("/dev/") || !found.stat.is_file();
        let mut pipe = None;
        if is_pipe && !is_directory {
            let input = inputs.range(&found.path, None, Range::ALL)?;
            pipe = Some(Arc::new(Mutex::new(Pipe::Unread(input))));
        }
        let format = options.format.or(Format::of(name)).filter(|_| !is_directory);
        let inputs = inputs.clone();
        let name = name.to_owned();
        let mut file = Self { inputs, name, found, options, format, pipe, noted: Arc::default() };
        if format.is_none() && !is_directory {
            file.format = Some(format_by_content(&file.start()?));
        }
        Ok(file)
    }

    /// The first bytes of its content.
    fn start(&self) -> Result<Bytes> {
        const ENOUGH: usize = 64;
        let mut input = self.stream_once()?;
        let start = input.start(ENOUGH)?;
        if let Some(pipe) = &self.pipe {
            *pipe.lock() = Pipe::Unread(input);
        }
        Ok(start)
    }

    /// Whether a library reads it that neither keeps to the budget nor can be stopped.
    pub fn needs_worker(&self) -> bool {
        self.format.is_some_and(|format| format == Format::Sqlite || format.is_document())
    }

    /// Whether it can be read only by this process, which has begun to.
    pub fn is_pipe(&self) -> bool {
        self.pipe.is_some()
    }

    /// Its content, decompressed. After this a pipe cannot be read again.
    pub fn stream_once(&self) -> Result<Input> {
        let input = match &self.pipe {
            None => self.inputs.range(&self.found.path, Some(&self.found.stat), Range::ALL)?,
            Some(pipe) => {
                let mut pipe = pipe.lock();
                match std::mem::replace(&mut *pipe, Pipe::Gone) {
                    Pipe::Unread(input) => input,
                    Pipe::Kept(spool) => {
                        *pipe = Pipe::Kept(spool.clone());
                        spool.replay()
                    }
                    Pipe::Gone => return Err(Errno::IllegalSeek.into()),
                }
            }
        };
        decompressed(input, &budget()?)
    }

    fn spool(&self) -> Result<Arc<Spool>> {
        if let Some(pipe) = &self.pipe
            && let Pipe::Kept(spool) = &*pipe.lock()
        {
            return Ok(spool.clone());
        }
        let spool = Arc::new(Spool::fill(self.stream_once()?, &budget()?)?);
        if let Some(pipe) = &self.pipe {
            *pipe.lock() = Pipe::Kept(spool.clone());
        }
        Ok(spool)
    }

    /// Its content, decompressed. A pipe is first read to its end, and kept in the scratch space.
    pub fn stream(&self) -> Result<Input> {
        if self.is_pipe() { Ok(self.spool()?.replay()) } else { self.stream_once() }
    }

    /// All of its content.
    pub fn read_all(&self) -> Result<Bytes> {
        Ok(self.stream()?.read_all()?.into())
    }

    /// Its content, to be read in any order.
    pub(crate) fn stored(&self) -> Result<Stored> {
        match self.found.stat.size {
            Some(size) if !self.is_pipe() && !view::is_compressed(&self.name) => {
                Ok(Stored::File { file: Arc::new(self.clone()), size })
            }
            _ => Ok(Stored::Spool(self.spool()?)),
        }
    }

    /// Tells the user something about it, once.
    pub fn note(&self, text: impl Display) {
        const MAX_NOTES: usize = 100;
        let text = text.to_string();
        let mut noted = self.noted.lock();
        if noted.len() > MAX_NOTES || noted.contains(&text) {
            return;
        }
        let shown = if noted.len() == MAX_NOTES { "further notes are left out" } else { &text };
        note(format_args!("{}: {shown}", self.name));
        noted.insert(text);
    }
}
