//! The files that `split` writes, one after another.

use std::collections::HashSet;

use bytes::Bytes;
use mirage_format::{quote_always, quote_if_needed};
use mirage_runtime::{
    Context, CreateOptions, Error, Files, Follow, Kind, Mutation, OnFailure, Output, Program,
    Result, Stat, Task, WalkItem, WalkOptions, pipe,
};

use crate::files::batch::{Batch, MAX_FILE};
use crate::files::{metadata::same_file, names};
use crate::text::operands::BROKEN_PIPE_STATUS;

/// The names `xaa`, `xab` and so on.
pub(super) struct Names<'a> {
    pub(super) prefix: Vec<u8>,
    pub(super) alphabet: &'static [u8],
    /// The places in the alphabet of the next suffix. Empty once there are no more.
    pub(super) digits: Vec<usize>,
    pub(super) ending: &'a [u8],
    /// Whether suffixes grow, in a way that keeps them sorted: `yz` is followed by `zaaa`.
    pub(super) widens: bool,
}

impl Names<'_> {
    fn next(&mut self) -> Result<Vec<u8>> {
        let last = self.alphabet.len() - 1;
        match self.digits.first() {
            None => return Err(Error::fatal("output file suffixes exhausted")),
            Some(&first) if first == last && self.widens => {
                self.prefix.push(self.alphabet[last]);
                self.digits = vec![0; self.digits.len() + 1];
            }
            Some(_) => {}
        }
        let suffix: Vec<_> = self.digits.iter().map(|&digit| self.alphabet[digit]).collect();
        match self.digits.iter().rposition(|&digit| digit < last) {
            Some(place) => {
                self.digits[place] += 1;
                self.digits[place + 1..].fill(0);
            }
            None => self.digits.clear(),
        }
        Ok([&self.prefix, &suffix, self.ending].concat())
    }
}

/// One file that is being written, or the command that takes its place.
pub(super) struct Piece {
    name: Vec<u8>,
    out: Output,
    filter: Option<Task<u8>>,
}

impl Piece {
    /// A filter need not read all that it is given.
    fn outcome(name: &[u8], result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.is_broken_pipe() => Ok(()),
            other => other.map_err(|error| error.about(quote_if_needed(name))),
        }
    }

    pub(super) fn put(&mut self, bytes: &[u8]) -> Result<()> {
        Self::outcome(&self.name, self.out.put(bytes))
    }

    pub(super) fn close(self, cx: &mut Context<'_>) -> Result<()> {
        Self::outcome(&self.name, self.out.close())?;
        let Some(filter) = self.filter else { return Ok(()) };
        let status = filter.join()?;
        if status == 0 || status == BROKEN_PIPE_STATUS {
            return Ok(());
        }
        let name = quote_if_needed(&self.name);
        cx.warn(format_args!("with FILE={name}, exit {status} from command"))?;
        Err(Error::Exit(status))
    }
}

/// Makes each file when its first bytes come.
pub(super) struct Series<'a, 'cx> {
    pub(super) cx: &'a mut Context<'cx>,
    pub(super) names: Names<'a>,
    pub(super) filter: Option<&'a [u8]>,
    pub(super) verbose: bool,
    pub(super) current: Option<Piece>,
    /// Set if small files may wait to be written together.
    pub(super) small: Option<SmallFiles>,
    /// Set if the input is a file.
    pub(super) original: Option<Original>,
}

/// The file that is being split, which no part may replace.
pub(super) struct Original {
    stat: Stat,
    /// The names in the parts' directory that may lead to it. `None` if any may.
    suspects: Option<HashSet<String>>,
}

impl Original {
    /// In a larger directory, each name is looked up.
    const MOST_LISTED: usize = 4096;

    pub(super) fn new(files: &Files, stat: Stat, prefix: &[u8]) -> Self {
        let first_part = [prefix, b"a"].concat();
        let suspects = Self::suspects(files, &stat, names::parent(&first_part));
        Self { stat, suspects }
    }

    fn suspects(files: &Files, original: &Stat, directory: &[u8]) -> Option<HashSet<String>> {
        let options = WalkOptions { max_depth: Some(1), peek: true, ..WalkOptions::default() };
        let mut suspects = HashSet::new();
        for (count, item) in files.walk_with(directory, options).ok()?.enumerate() {
            if count >= Self::MOST_LISTED {
                return None;
            }
            let WalkItem { path, stat } = item.ok()?;
            if stat.is_ok_and(|stat| stat.kind == Kind::Symlink || same_file(&stat, original)) {
                suspects.insert(path.to_lowercase());
            }
        }
        Some(suspects)
    }

    fn refuse_as_part(&self, files: &Files, name: &[u8]) -> Result<()> {
        let base = String::from_utf8_lossy(names::base(name)).to_lowercase();
        if self.suspects.as_ref().is_none_or(|suspects| suspects.contains(&base))
            && files.stat(name, Follow::Yes).is_ok_and(|stat| same_file(&stat, &self.stat))
        {
            let name = quote_always(name);
            return Err(Error::fatal(format!("{name} would overwrite input; aborting")));
        }
        Ok(())
    }
}

/// Small parts, which are written many at a time.
pub(super) struct SmallFiles {
    /// The bytes of the current file, while it is small.
    current: Vec<u8>,
    batch: Batch<Vec<u8>>,
}

impl Default for SmallFiles {
    fn default() -> Self {
        Self { current: Vec::new(), batch: Batch::new(OnFailure::Stop) }
    }
}

impl Series<'_, '_> {
    fn next_name(&mut self) -> Result<Vec<u8>> {
        let name = self.names.next()?;
        if let Some(original) = &self.original {
            original.refuse_as_part(self.cx.files, &name)?;
        }
        Ok(name)
    }

    /// Starts the next file.
    pub(super) fn open(&mut self) -> Result<Piece> {
        self.flush()?;
        let name = self.next_name()?;
        match self.filter {
            Some(script) => self.start_filter(name, script),
            None => self.create_file(name),
        }
    }

    fn create_file(&mut self, name: Vec<u8>) -> Result<Piece> {
        if self.verbose {
            writeln!(self.cx.stdout, "creating file {}", quote_always(&name))?;
        }
        let out = self.cx.files.create(&name, CreateOptions::default());
        let out = out.map_err(|error| error.about(quote_if_needed(&name)))?;
        Ok(Piece { name, out, filter: None })
    }

    fn start_filter(&mut self, name: Vec<u8>, script: &[u8]) -> Result<Piece> {
        let cx = &mut *self.cx;
        if self.verbose {
            writeln!(cx.stdout, "executing with FILE={}", quote_if_needed(&name))?;
        }
        cx.stdout.flush()?;
        let (reader, writer) = pipe();
        let mut child = cx.child(Program::Script(script.into()));
        child.files.descriptors.set(0, reader);
        let environment = child.environment.insert(cx.shell.environment());
        environment.retain(|(variable, _)| variable != b"FILE");
        environment.push((b"FILE".into(), name.clone()));
        let job = cx.shell.prepare(child);
        Ok(Piece { name, out: writer.into(), filter: Some(cx.budget.spawn(|| Ok(job()?))?) })
    }

    fn add_small(&mut self, bytes: Bytes) -> Result<()> {
        let name = self.next_name()?;
        let path = self.cx.files.absolute(&name);
        let path = path.map_err(|error| error.about(quote_if_needed(&name)))?;
        let write = Mutation::Write { path, bytes, options: CreateOptions::default() };
        let Some(small) = &mut self.small else { return Ok(()) };
        small.batch.add(self.cx.files, write, name)?;
        if small.batch.has_failed() { self.flush() } else { Ok(()) }
    }

    /// Writes the small files that wait.
    pub(super) fn flush(&mut self) -> Result<()> {
        let Some(small) = &mut self.small else { return Ok(()) };
        match small.batch.finish(self.cx.files)?.pop() {
            Some((name, error)) => Piece::outcome(&name, Err(error.into())),
            None => Ok(()),
        }
    }

    pub(super) fn write(&mut self, bytes: Bytes) -> Result<()> {
        if let Some(piece) = &mut self.current {
            return piece.put(&bytes);
        }
        let mut start = Vec::new();
        if let Some(small) = &mut self.small {
            if (small.current.len() + bytes.len()) as u64 <= MAX_FILE {
                small.current.extend_from_slice(&bytes);
                return Ok(());
            }
            start = std::mem::take(&mut small.current);
        }
        let mut piece = self.open()?;
        piece.put(&start)?;
        self.current.insert(piece).put(&bytes)
    }

    /// Ends the current file. If nothing was written, there is one only if `keep_empty` says so.
    pub(super) fn cut(&mut self, keep_empty: bool) -> Result<()> {
        if let Some(piece) = self.current.take() {
            return piece.close(self.cx);
        }
        if let Some(small) = &mut self.small
            && !small.current.is_empty()
        {
            let bytes = std::mem::take(&mut small.current);
            return self.add_small(bytes.into());
        }
        if keep_empty { self.open()?.close(self.cx) } else { Ok(()) }
    }
}
