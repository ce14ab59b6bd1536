//! Opens the files that a filter is given.

use std::hash::BuildHasher;
use std::io::Read;

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::quality::FixedState;
use mirage_format::{quote_always, quote_if_needed, quote_value};
use mirage_runtime::{
    Context, CreateOptions, Errno, Error, Files, Follow, Input, Output, Range, Result, Stat,
    Wanted, lines,
};
use mirage_types::Needles;

/// The status of a program that `SIGPIPE` has ended.
pub(super) const BROKEN_PIPE_STATUS: u8 = 141;

/// How many files one call to the data plane asks for.
const BATCH: usize = 1000;

/// Opens operands in turn. A run of ordinary files costs one round trip, not one each.
pub(crate) struct Opener<'a> {
    files: &'a Files,
    names: &'a [&'a [u8]],
    batch: Option<Box<dyn Iterator<Item = Result<Input>>>>,
    left_in_batch: usize,
    needles: Needles,
}

impl<'a> Opener<'a> {
    pub(crate) fn new(files: &'a Files, names: &'a [&'a [u8]]) -> Self {
        Self { files, names, batch: None, left_in_batch: 0, needles: Needles::default() }
    }

    /// For a search: what has none of the needles may read as empty.
    pub(crate) fn containing(self, needles: &Needles) -> Self {
        Self { needles: needles.clone(), ..self }
    }

    fn wanted(&self, name: &[u8]) -> Option<Wanted> {
        let path = self.files.absolute(name).ok()?;
        if name == b"-" || path.contains("/dev/") {
            return None;
        }
        Some(Wanted { path, seen: None })
    }

    /// Asks for the next run of ordinary files in one call, if the run is long enough to gain.
    fn start_batch(&mut self, first_name: &[u8]) -> Result<()> {
        // Only a call for many files takes needles.
        let is_narrowed = !self.needles.in_row.is_empty() && Needles::may_name_rows(first_name);
        let fewest = if is_narrowed { 1 } else { 2 };
        if self.names.len() < fewest {
            return Ok(());
        }
        let run: Vec<_> =
            self.names.iter().take(BATCH).map_while(|name| self.wanted(name)).collect();
        let count = run.len();
        if count >= fewest {
            self.batch = Some(Box::new(self.files.read_containing(run, &self.needles)?));
            self.left_in_batch = count;
        }
        Ok(())
    }

    fn open(&mut self, name: &[u8]) -> Result<Input> {
        if self.left_in_batch == 0 {
            self.start_batch(name)?;
        }
        if self.left_in_batch > 0 {
            self.left_in_batch -= 1;
            if let Some(input) = self.batch.as_mut().and_then(Iterator::next) {
                return input;
            }
        }
        match name {
            b"-" => Ok(self.files.descriptors.reader(0).into()),
            _ => self.files.read(name),
        }
    }
}

impl<'a> Iterator for Opener<'a> {
    type Item = (&'a [u8], Result<Input>);

    fn next(&mut self) -> Option<Self::Item> {
        let (&name, rest) = self.names.split_first()?;
        let input = self.open(name);
        self.names = rest;
        Some((name, input))
    }
}

/// Runs `work` on each operand. One that cannot be read is reported, and the rest still run.
pub(crate) fn each_input(
    cx: &mut Context<'_>,
    names: &[&[u8]],
    mut work: impl FnMut(&mut Context<'_>, &[u8], Input) -> Result<()>,
) -> Result<u8> {
    for (name, input) in Opener::new(cx.files, names) {
        let result = input.and_then(|input| work(cx, name, input));
        // The name is quoted only when there is something to report.
        if result.is_err() {
            cx.attempt(quote_if_needed(name), result)?;
        }
    }
    Ok(cx.status())
}

/// Runs `work` on each line, which comes without its `end` byte and with whether it had one.
#[inline]
pub(crate) fn each_line(
    input: &mut Input,
    end: u8,
    mut work: impl FnMut(&[u8], bool) -> Result<()>,
) -> Result<()> {
    while let Some(block) = input.block(end)? {
        // A line that the input cuts short is always a block of its own.
        let ended = block.last() == Some(&end);
        lines(&block, end).try_for_each(|line| work(line, ended))?;
    }
    Ok(())
}

/// Opens an operand without which the command cannot go on.
pub(crate) fn required(cx: &Context<'_>, name: &[u8]) -> Result<Input> {
    cx.input(name).map_err(|error| error.about(quote_if_needed(name)))
}

/// Opens a range of an operand, or gives `None` if it can only be read from its start.
pub(crate) fn ranged(files: &Files, name: &[u8], range: Range) -> Result<Option<Input>> {
    if name == b"-" {
        return Ok(None);
    }
    match files.reader(name, range) {
        Ok(reader) => Ok(Some(reader.into())),
        Err(error) => match error.errno() {
            Some(Errno::IllegalSeek | Errno::Unsupported) => Ok(None),
            _ => Err(error),
        },
    }
}

/// The subject of the message about an operand that would not open.
pub(crate) fn cannot_open(name: &[u8]) -> String {
    format!("cannot open {} for reading", quote_always(name))
}

/// Refuses operands past the first `most`.
pub(crate) fn at_most(operands: &[&[u8]], most: usize) -> Result<()> {
    match operands.get(most) {
        Some(extra) => Err(Error::fatal(format_args!("extra operand {}", quote_value(extra)))),
        None => Ok(()),
    }
}

/// Takes exactly two operands.
pub(crate) fn exactly_two<'a>(operands: &[&'a [u8]]) -> Result<[&'a [u8]; 2]> {
    at_most(operands, 2)?;
    match *operands {
        [first, second] => Ok([first, second]),
        [only] => Err(Error::fatal(format_args!("missing operand after {}", quote_value(only)))),
        _ => Err(Error::fatal("missing operand")),
    }
}

/// The names that `--files0-from=list` gives in place of `operands`, and whether `list` is a file.
pub(crate) fn listed_in(
    cx: &Context<'_>,
    list: &[u8],
    operands: &[&[u8]],
) -> Result<(Vec<Vec<u8>>, bool)> {
    at_most(operands, 0)?;
    let mut input = cx.input(list).map_err(|error| error.about(cannot_open(list)))?;
    let names: Vec<_> = lines(&input.read_all()?, 0).map(Vec::from).collect();
    if let Some(index) = names.iter().position(Vec::is_empty) {
        let list = list.as_bstr();
        let line = index + 1;
        return Err(Error::fatal(format_args!("{list}:{line}: invalid zero-length file name")));
    }
    Ok((names, input.stat().is_file()))
}

/// How to write `output`. If it is one of `inputs`, this is an edit in place of the version it has now.
pub(crate) fn output_options(files: &Files, output: &[u8], inputs: &[&[u8]]) -> CreateOptions {
    // A failure is reported by the read or the write that follows.
    let Ok(old) = files.stat(output, Follow::Yes) else { return CreateOptions::default() };
    for &name in inputs {
        if name != b"-"
            && let Ok(input) = files.stat(name, Follow::Yes)
            && is_same_file(&input, &old)
        {
            return CreateOptions { made_from: old.version, ..CreateOptions::default() };
        }
    }
    CreateOptions::default()
}

/// Runs `work` on standard output, or on a file that changes only once `work` has succeeded.
pub(crate) fn with_output(
    cx: &mut Context<'_>,
    file: Option<&[u8]>,
    inputs: &[&[u8]],
    work: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<()> {
    let Some(name) = file else { return work(&mut cx.stdout) };
    let about = |error: Error| error.about(quote_if_needed(name));
    let mut out = cx.files.create(name, output_options(cx.files, name, inputs)).map_err(about)?;
    work(&mut out)?;
    out.close().map_err(about)
}

/// Whether copying `input` to `output` would feed on itself.
pub(crate) fn is_same_file(input: &Stat, output: &Stat) -> bool {
    input.is_file() && output.is_file() && input.id != 0 && input.id == output.id
}

/// The next line, without its `end` byte.
#[inline]
pub(crate) fn next_line(input: &mut Input, end: u8) -> Result<Option<Bytes>> {
    let Some(mut line) = input.line(end)? else { return Ok(None) };
    if line.last() == Some(&end) {
        line.truncate(line.len() - 1);
    }
    Ok(Some(line))
}

/// The seed that the start of a `--random-source` gives.
pub(crate) fn random_seed(cx: &Context<'_>, name: &[u8]) -> Result<u64> {
    let mut start = Vec::new();
    cx.input(name)?.take(16).read_to_end(&mut start)?;
    Ok(FixedState::default().hash_one(start))
}
