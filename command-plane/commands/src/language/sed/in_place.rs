//! `sed -i`. A file changes only if all goes well with it.

use std::collections::HashSet;

use bstr::ByteSlice;
use mirage_runtime::{
    Capture, CopyOptions, CreateOptions, Entry, Errno, Error, Files, Follow, Input, Kind, Mutation,
    OnFailure, Result, Stat, Wanted,
};

use super::lines::{Lines, report};
use super::machine::Machine;
use crate::files::batch::{Batch, MAX_FILE};
use crate::files::lookup::Lookup;

/// How many files are read in one call.
const FILES_PER_BATCH: usize = 1000;

pub(super) struct Editing<'a> {
    pub(super) follows_links: bool,
    /// Gives the name of each file's backup.
    pub(super) suffix: Option<&'a [u8]>,
    /// The script sees no file but the one that it edits.
    pub(super) is_self_contained: bool,
}

fn cannot_edit(name: &[u8], error: Error) -> Error {
    error.about(format_args!("couldn't edit {}", name.as_bstr()))
}

/// Copies a file to its name with `suffix` added, or to `suffix` with the name in place of each `*`.
fn back_up(files: &Files, name: &[u8], suffix: &[u8], stat: &Stat) -> Result<()> {
    let backup =
        if suffix.contains(&b'*') { suffix.replace("*", name) } else { [name, suffix].concat() };
    let options = CopyOptions { mode: Some(stat.mode), modified: stat.modified };
    let copied = files.copy(name, &backup, options);
    copied.map_err(|error| error.about(format_args!("cannot rename {}", name.as_bstr())))
}

/// Runs the script on one file, and gives the status of a `q` or `Q`.
fn run_on(machine: &mut Machine<'_, '_>, name: &[u8], input: Input) -> Result<Option<u8>> {
    machine.run(&mut Lines::new([(name, Ok(input))].into_iter(), machine.streams.end))
}

impl Editing<'_> {
    /// Edits files in turn, and gives the status of a `q` or `Q`.
    pub(super) fn all(&self, machine: &mut Machine<'_, '_>, names: &[&[u8]]) -> Result<Option<u8>> {
        let mut lookup = Lookup::default();
        if self.is_self_contained && self.suffix.is_none() {
            lookup = Lookup::new(machine.streams.cx.files, names)?;
        }
        let mut seen = HashSet::new();
        let mut small = Vec::new();
        for &name in names {
            // A file that is named twice must see its first edit, so it joins a batch only once.
            if let Some(entry) = lookup.take(name)
                && entry.stat.size.is_some_and(|size| size <= MAX_FILE)
                && seen.insert(entry.stat.id)
            {
                small.push((name, entry));
                if small.len() == FILES_PER_BATCH
                    && let Some(status) = edit_batch(machine, std::mem::take(&mut small))?
                {
                    return Ok(Some(status));
                }
                continue;
            }
            if let Some(status) = edit_batch(machine, std::mem::take(&mut small))? {
                return Ok(Some(status));
            }
            if let Some(status) = self.one(machine, name)? {
                return Ok(Some(status));
            }
        }
        edit_batch(machine, small)
    }

    /// Edits one file of any kind and size.
    fn one(&self, machine: &mut Machine<'_, '_>, given: &[u8]) -> Result<Option<u8>> {
        let files = machine.streams.cx.files;
        let cannot_edit = |error| cannot_edit(given, error);
        let opened =
            files.resolve(given, if self.follows_links { Follow::Yes } else { Follow::No });
        let (entry, input) = match opened.and_then(|entry| Ok((entry, files.read(given)?))) {
            Ok((entry, input)) if input.stat().is_file() => (entry, input),
            Err(error) if error.errno() != Some(Errno::IsADirectory) => {
                report(machine.streams.cx, given, error)?;
                return Ok(None);
            }
            _ => return Err(cannot_edit(Errno::Invalid.because("not a regular file").into())),
        };
        let name = if self.follows_links { entry.path.as_bytes() } else { given };
        let stat = input.stat().clone();
        // A link gives way to a regular file, which is written beside it first.
        let beside = (entry.stat.kind == Kind::Symlink).then(|| [name, b".sed"].concat());
        let options = match beside {
            Some(_) => {
                CreateOptions { mode: Some(stat.mode), exclusive: true, ..CreateOptions::default() }
            }
            None => CreateOptions { made_from: stat.version.clone(), ..CreateOptions::default() },
        };
        let output = files.create(beside.as_deref().unwrap_or(name), options);
        machine.streams.divert(Some(output.map_err(cannot_edit)?));
        let quit = run_on(machine, given, input)?;
        if let Some(suffix) = self.suffix {
            back_up(files, name, suffix, &stat)?;
        }
        if let Some(output) = machine.streams.divert(None) {
            output.close().map_err(cannot_edit)?;
        }
        if let Some(beside) = beside {
            files.rename(&beside, name).map_err(cannot_edit)?;
        }
        Ok(quit)
    }
}

/// Edits small regular files, with one call to read them and few to write them.
fn edit_batch(machine: &mut Machine<'_, '_>, small: Vec<(&[u8], Entry)>) -> Result<Option<u8>> {
    if small.is_empty() {
        return Ok(None);
    }
    let files = machine.streams.cx.files;
    let wanted = |(_, entry): &(_, Entry)| Wanted {
        path: entry.path.clone(),
        seen: Some(entry.stat.clone()),
    };
    let inputs = files.read_many(small.iter().map(wanted).collect())?;
    let mut batch = Batch::new(OnFailure::Stop);
    let mut ending = Ok(None);
    for ((name, entry), input) in small.into_iter().zip(inputs) {
        ending = edit_into(machine, name, entry.path, input, &mut batch);
        if batch.has_failed() || !matches!(ending, Ok(None)) {
            break;
        }
    }
    match batch.finish(files)?.pop() {
        Some((name, error)) => Err(cannot_edit(name, error.into())),
        None => ending,
    }
}

/// Edits one file of a batch, and gives the status of a `q` or `Q`. A result that has grown too large
/// for the batch is written by itself.
fn edit_into<'a>(
    machine: &mut Machine<'_, '_>,
    name: &'a [u8],
    path: String,
    input: Result<Input>,
    batch: &mut Batch<&'a [u8]>,
) -> Result<Option<u8>> {
    let input = match input {
        Ok(input) => input,
        Err(error) => {
            report(machine.streams.cx, name, error)?;
            return Ok(None);
        }
    };
    let files = machine.streams.cx.files;
    let options = CreateOptions { made_from: input.stat().version.clone(), ..Default::default() };
    let edited = Capture::default();
    machine.streams.divert(Some(edited.writer().into()));
    let quit = run_on(machine, name, input)?;
    if let Some(output) = machine.streams.divert(None) {
        output.close()?;
    }
    let bytes = edited.take();
    if bytes.len() as u64 <= 4 * MAX_FILE {
        batch.add(files, Mutation::Write { path, bytes: bytes.into(), options }, name)?;
        return Ok(quit);
    }
    batch.send(files)?;
    if !batch.has_failed() {
        let write = || {
            let mut output = files.create(path.as_bytes(), options)?;
            output.send(bytes.into())?;
            output.close()
        };
        write().map_err(|error| cannot_edit(name, error))?;
    }
    Ok(quit)
}
