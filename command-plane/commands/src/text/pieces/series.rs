//! The files that `split` writes, one after another.

use bytes::Bytes;
use mirage_format::{quote_always, quote_if_needed};
use mirage_runtime::{
    Context, CreateOptions, Error, Mutation, OnFailure, Output, Program, Result, Task, pipe,
};

use crate::files::batch::{Batch, MAX_FILE};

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
        match self.filter.map(Task::join).transpose()? {
            None | Some(0 | 141) => Ok(()),
            Some(status) => {
                cx.warn(format_args!(
                    "with FILE={}, exit {status} from command",
                    quote_if_needed(&self.name)
                ))?;
                Err(Error::Exit(status))
            }
        }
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
}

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
    /// Starts the next file.
    pub(super) fn open(&mut self) -> Result<Piece> {
        self.flush()?;
        let name = self.names.next()?;
        let cx = &mut *self.cx;
        let Some(script) = self.filter else {
            if self.verbose {
                writeln!(cx.stdout, "creating file {}", quote_always(&name))?;
            }
            let out = cx.files.create(&name, CreateOptions::default());
            return Ok(Piece {
                out: out.map_err(|error| error.about(quote_if_needed(&name)))?,
                name,
                filter: None,
            });
        };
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
        if let Some(small) = self.small.as_mut().filter(|small| !small.current.is_empty()) {
            let name = self.names.next()?;
            let path = self.cx.files.absolute(&name);
            let path = path.map_err(|error| error.about(quote_if_needed(&name)))?;
            let bytes = std::mem::take(&mut small.current).into();
            let write = Mutation::Write { path, bytes, options: CreateOptions::default() };
            small.batch.add(self.cx.files, write, name)?;
            return if small.batch.has_failed() { self.flush() } else { Ok(()) };
        }
        if keep_empty { self.open()?.close(self.cx) } else { Ok(()) }
    }
}
