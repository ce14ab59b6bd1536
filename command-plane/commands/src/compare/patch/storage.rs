//! Reading the files to patch, and writing the results, the backups and the rejected hunks.

use std::collections::{BTreeMap, HashSet};

use bstr::ByteSlice;
use mirage_runtime::{Args, CHUNK, CreateOptions, Error, Files, Follow, Output, Result, Stat};

use super::command::Opt;
use super::header::{FileHeader, FilePatch, Move};
use super::names::parents;

/// A file as it was before its patch.
#[derive(Default)]
pub(super) struct Original {
    pub name: Vec<u8>,
    /// `None` if there is no such file.
    pub stat: Option<Stat>,
    pub text: Vec<u8>,
}

/// What became of the hunks of one file.
#[derive(Default)]
pub(super) struct Outcome {
    /// The new text, unless the patch was skipped.
    pub text: Option<Vec<u8>>,
    /// How many hunks were not applied.
    pub failed: usize,
    /// Those hunks, in unified format.
    pub rejects: Vec<u8>,
    /// Whether the file was not quite what the patch expected.
    pub is_inexact: bool,
}

pub(super) struct Storage<'a> {
    pub files: Files,
    args: &'a Args<Opt>,
    /// The files written so far. Only the first patch of a file backs it up.
    written: HashSet<Vec<u8>>,
    /// Reject files and the file of `-o`, which several patches may add to.
    collected: BTreeMap<Vec<u8>, Vec<u8>>,
}

fn header_line(mark: &[u8], file: &FileHeader<'_>) -> Vec<u8> {
    let name = file.name.as_deref().unwrap_or(b"/dev/null");
    [mark, name, file.timestamp, b"\n"].concat()
}

impl<'a> Storage<'a> {
    pub fn new(files: Files, args: &'a Args<Opt>) -> Self {
        Self { files, args, written: HashSet::new(), collected: BTreeMap::new() }
    }

    pub fn load(&self, name: &[u8]) -> Result<Original> {
        self.read(name)
            .map_err(|error| error.about(format_args!("**** Can't open file {} ", name.as_bstr())))
    }

    fn read(&self, name: &[u8]) -> Result<Original> {
        let stat = self.files.find(name, Follow::No)?;
        if !stat.as_ref().is_some_and(Stat::is_file) {
            return Ok(Original { name: name.to_vec(), stat, text: Vec::new() });
        }
        // The input's own metadata names the version that is read.
        let mut input = self.files.read(name)?;
        let stat = Some(input.stat().clone());
        Ok(Original { name: name.to_vec(), stat, text: input.read_all()? })
    }

    fn write(&self, name: &[u8], text: &[u8], options: CreateOptions) -> Result<()> {
        let may_be_new = options.made_from.is_none();
        if may_be_new && let Some(parent) = parents(name).next() {
            self.files.mkdir(parent, None, true)?;
        }
        let mut output = self.files.create(name, options)?;
        for chunk in text.chunks(CHUNK) {
            output.put(chunk)?;
        }
        output.close()
    }

    /// Removes a file, and the directories that it leaves empty.
    fn remove(&self, name: &[u8]) -> Result<()> {
        self.files.remove(name, false)?;
        for parent in parents(name) {
            match self.files.remove(&[parent, b"/"].concat(), false) {
                Err(Error::File(_)) => break,
                other => other?,
            }
        }
        Ok(())
    }

    fn wants_backup(&self, outcome: &Outcome) -> bool {
        let last = self.args.last_of(&[Opt::BackupIfMismatch, Opt::NoBackupIfMismatch]);
        let backs_up_mismatch = last != Some(Opt::NoBackupIfMismatch);
        self.args.has(Opt::Backup) || (outcome.is_inexact && backs_up_mismatch)
    }

    fn back_up(&self, original: &Original, target: &[u8]) -> Result<()> {
        let name = match (self.args.value(Opt::Prefix), self.args.value(Opt::Suffix)) {
            (None, None) => [target, b".orig"].concat(),
            (prefix, suffix) => {
                [prefix.unwrap_or_default(), target, suffix.unwrap_or_default()].concat()
            }
        };
        let mode = original.stat.as_ref().map(|stat| stat.mode);
        self.write(&name, &original.text, CreateOptions { mode, ..CreateOptions::default() })
    }

    /// Puts the patched text in the file `target`, or removes the file.
    pub fn store(
        &mut self,
        patch: &FilePatch<'_>,
        original: &Original,
        target: &[u8],
        outcome: &Outcome,
    ) -> Result<()> {
        let Some(text) = &outcome.text else { return Ok(()) };
        if self.args.has(Opt::Output) {
            self.collected.entry(target.to_vec()).or_default().extend_from_slice(text);
            return Ok(());
        }
        let is_first_write = self.written.insert(target.to_vec());
        if is_first_write && self.wants_backup(outcome) {
            self.back_up(original, target)?;
        }
        if text.is_empty() && (patch.files.new.is_absent || self.args.has(Opt::RemoveEmpty)) {
            if original.stat.is_some() {
                self.remove(&original.name)?;
            }
            return Ok(());
        }
        let is_in_place = target == original.name;
        let all_failed = outcome.failed > 0 && outcome.failed == patch.hunks.len();
        if is_in_place && all_failed {
            return Ok(());
        }
        let mode = match patch.files.new.mode {
            Some(mode) => Some(mode & 0o777),
            None => original.stat.as_ref().map(|stat| stat.mode),
        };
        let mut options = CreateOptions { mode, ..CreateOptions::default() };
        if is_in_place && let Some(replaced) = &original.stat {
            options.made_from = replaced.version.clone();
            return self.write(target, text, options);
        }
        // This keeps a link with the new name from being written through.
        options.exclusive = true;
        self.write(target, text, options)?;
        if patch.moved == Some(Move::Rename) {
            self.remove(&original.name)?;
        }
        Ok(())
    }

    /// Adds the hunks of `patch` that failed to the reject file `name`.
    pub fn add_rejects(&mut self, name: Vec<u8>, patch: &FilePatch<'_>, hunks: &[u8]) {
        let text = self.collected.entry(name).or_default();
        text.extend(header_line(b"--- ", &patch.files.old));
        text.extend(header_line(b"+++ ", &patch.files.new));
        text.extend_from_slice(hunks);
    }

    /// As with GNU's `patch`, a file that `-o` makes is private.
    fn write_collected(&self, name: &[u8], text: &[u8]) -> Result<()> {
        let mut options = CreateOptions::default();
        if self.args.value(Opt::Output) == Some(name)
            && self.files.find(name, Follow::Yes)?.is_none()
        {
            options.mode = Some(0o600 & !self.files.umask);
        }
        self.write(name, text, options)
    }

    /// Writes the files that several patches may have added to.
    pub fn finish(self, stdout: &mut Output) -> Result<()> {
        for (name, text) in &self.collected {
            let written = match name.as_slice() {
                b"-" => stdout.put(text),
                _ => self.write_collected(name, text),
            };
            written.map_err(|error| {
                error.about(format_args!("**** Can't create file {} ", name.as_bstr()))
            })?;
        }
        Ok(())
    }
}
