//! The main input, which runs through `ARGV`, and `getline`.

use bstr::ByteSlice;
use mirage_runtime::{CopyOptions, CreateOptions, Errno, Error, Input, Output, Result, Stat};

use super::{Invocation, Jump, Machine, Run, fatal, place::Target};
use crate::data::{Text, Value};
use crate::io::RecordReader;
use crate::syntax::{
    Channel, DEFAULT_PREFIX, Place, Redirection, Special, Statement, Variable, is_variable_name,
    unescape,
};

#[derive(Default)]
pub(super) struct MainInput {
    reader: Option<RecordReader>,
    /// The index in `ARGV` that was looked at last.
    argument: usize,
    has_opened_file: bool,
    /// Whether `BEGINFILE` or `ENDFILE` is running.
    between_files: bool,
    in_place: bool,
    /// The operands of the command line, which are all that `--sandbox` lets a program read.
    operands: Vec<Vec<u8>>,
    edit: Option<Edit>,
}

/// A file that is being edited in place. Standard output leads to its new content meanwhile.
struct Edit {
    name: Text,
    real_stdout: Output,
}

impl MainInput {
    pub(super) fn new(invocation: &Invocation<'_>) -> Self {
        let operands = invocation.operands.iter().map(|operand| operand.to_vec()).collect();
        Self { in_place: invocation.in_place, operands, ..Self::default() }
    }
}

/// Opening a directory must fail at once, not at the first read.
fn unless_directory(input: Input) -> Result<Input> {
    if input.stat().is_dir() { Err(Errno::IsADirectory.into()) } else { Ok(input) }
}

impl Machine<'_, '_> {
    /// The next record of the main input, counted in `NR` and `FNR`.
    #[inline]
    pub(super) fn next_record(&mut self) -> Run<Option<Text>> {
        loop {
            let Some(reader) = &mut self.input.reader else {
                if self.next_file()? {
                    continue;
                }
                return Ok(None);
            };
            let Some(text) = reader.next(&self.settings.terminator)? else {
                self.end_file()?;
                continue;
            };
            if self.program.specials.contains(&Special::Rt) {
                self.variables[Special::Rt as usize] = Value::Text(reader.ending());
            }
            self.count(Special::Nr);
            self.count(Special::Fnr);
            return Ok(Some(text));
        }
    }

    #[inline]
    fn count(&mut self, counter: Special) {
        match self.special(counter) {
            Value::Number(count) => *count += 1.0,
            other => *other = Value::Number(other.number() + 1.0),
        }
    }

    /// Moves on to the next file, and says whether there was one.
    #[cold]
    fn next_file(&mut self) -> Run<bool> {
        while ((self.input.argument + 1) as f64) < self.special(Special::Argc).number() {
            self.budget.check()?;
            self.input.argument += 1;
            let arguments = self.special_array(Special::Argv);
            let index = self.input.argument;
            let name = arguments.borrow().get(&index.into()).cloned().unwrap_or_default();
            let name = name.into_text(&self.settings.conversion);
            *self.special(Special::Argind) = index.into();
            let path = self.mode.encoding.encode(&name).into_owned();
            if path.is_empty() || self.assign_argument(&path)? {
                continue;
            }
            if self.mode.is_sandboxed && !self.input.operands.contains(&path) {
                return Err(fatal(format_args!(
                    "cannot add a new file ({name}) to ARGV in sandbox mode"
                )));
            }
            self.begin_file(name)?;
            return Ok(true);
        }
        if self.input.has_opened_file {
            return Ok(false);
        }
        self.begin_file("-".into())?;
        Ok(true)
    }

    fn begin_file(&mut self, name: Text) -> Run {
        self.input.has_opened_file = true;
        *self.special(Special::Filename) = Value::Input(name.clone());
        *self.special(Special::Fnr) = 0.into();
        self.set_errno("", 0);
        let path = Text::from(&*self.mode.encoding.encode(&name));
        let opened = self.cx.input(&path).and_then(unless_directory);
        match &opened {
            Ok(input) => self.begin_edit(&path, input.stat())?,
            Err(error) => self.note_failure(error)?,
        }
        match self.run_between_files(&self.program.begin_file) {
            Err(Jump::NextFile) if opened.is_ok() => return self.end_file(),
            Err(Jump::NextFile) => return Ok(()),
            other => other?,
        }
        self.offset = None;
        match opened {
            Ok(input) => self.input.reader = Some(RecordReader::new(input, self.mode.encoding)),
            Err(error) if error.errno() == Some(Errno::IsADirectory) => {
                let message = format!("command line argument `{name}' is a directory: skipped");
                self.report("warning", message)?;
            }
            Err(error) => {
                return Err(error
                    .about(format_args!("cannot open file `{name}' for reading"))
                    .into());
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn end_file(&mut self) -> Run {
        self.input.reader = None;
        self.run_between_files(&self.program.end_file)?;
        self.finish_edit()
    }

    fn run_between_files(&mut self, actions: &[Statement]) -> Run {
        self.input.between_files = true;
        let result = self.run_all(actions);
        self.input.between_files = false;
        result
    }

    fn begin_edit(&mut self, name: &Text, stat: &Stat) -> Run {
        if self.input.in_place && stat.is_file() && self.special(Special::InplaceEnable).is_true() {
            let options = CreateOptions { made_from: stat.version.clone(), ..Default::default() };
            let file = self.cx.files.create(name, options)?;
            let real_stdout = std::mem::replace(&mut self.cx.stdout, file);
            self.input.edit = Some(Edit { name: name.clone(), real_stdout });
        }
        Ok(())
    }

    pub(super) fn finish_edit(&mut self) -> Run {
        let Some(Edit { name, real_stdout }) = self.input.edit.take() else { return Ok(()) };
        let file = std::mem::replace(&mut self.cx.stdout, real_stdout);
        let cannot_edit = |error: Error| error.about(format_args!("cannot edit `{name}'"));
        let mut suffix = self.special_text(Special::InplaceSuffix);
        if suffix.is_empty() {
            suffix = self.special_text(Special::OldInplaceSuffix);
        }
        if !suffix.is_empty() {
            let backup = [&name[..], &self.mode.encoding.encode(&suffix)].concat();
            self.cx.files.copy(&name, &backup, CopyOptions::default()).map_err(cannot_edit)?;
        }
        file.close().map_err(cannot_edit)?;
        Ok(())
    }

    /// Leaves a file whose edit is not complete as it was.
    pub(super) fn abandon_edit(&mut self) {
        if let Some(edit) = self.input.edit.take() {
            self.cx.stdout = edit.real_stdout;
        }
    }

    /// Carries out `NAME=VALUE`, and says whether `argument` had that form.
    pub(super) fn assign_argument(&mut self, argument: &[u8]) -> Run<bool> {
        let Some((name, value)) = argument.split_once_str("=") else { return Ok(false) };
        if !is_variable_name(name) {
            return Ok(false);
        }
        let mut unknown = Vec::new();
        let value = match value.strip_prefix(b"@/").and_then(|rest| rest.strip_suffix(b"/")) {
            Some(source) => Value::Regex(self.mode.encoding.decode(source).into()),
            None => Value::Input(unescape(value, self.mode, &mut unknown).into()),
        };
        self.warn_of_escapes(&unknown)?;
        let name = name.to_str_lossy();
        let name = name.strip_prefix(DEFAULT_PREFIX).unwrap_or(&name);
        if name == "NF" {
            self.assign(&Place::FieldCount, value)?;
        } else if let Some(slot) = self.program.globals.get_index_of(name) {
            self.assign(&Place::Variable(Variable::Global(slot)), value)?;
        }
        Ok(true)
    }

    pub(super) fn warn_of_escapes(&mut self, letters: &[u8]) -> Run {
        for letter in letters.iter().map(|&letter| char::from(letter)) {
            let message = format!("escape sequence `\\{letter}' treated as plain `{letter}'");
            self.report("warning", message)?;
        }
        Ok(())
    }

    /// Returns 1 for a record, 0 at the end of the input, and -1 after an error.
    pub(super) fn getline(&mut self, from: &Redirection, into: Option<&Place>) -> Run<f64> {
        let stream = match from {
            Some(stream) => Some((stream.channel, self.text(&stream.name)?)),
            None => None,
        };
        let target = match into {
            Some(place) => Some(self.target(place)?),
            None => None,
        };
        // A subscript is evaluated, and its element made, even if nothing is left to read.
        if let Some(element @ Target::Element(..)) = &target {
            self.load(element)?;
        }
        let record = match stream {
            None if self.input.between_files => {
                return Err(fatal(
                    "non-redirected `getline' invalid inside `BEGINFILE' or `ENDFILE'",
                ));
            }
            None => self.next_record()?,
            Some((channel, name)) => {
                self.refuse_in_sandbox("redirection")?;
                match self.read_stream(channel, name) {
                    Ok(record) => record,
                    Err(error) => {
                        self.note_failure(&error)?;
                        return Ok(-1.0);
                    }
                }
            }
        };
        let Some(record) = record else { return Ok(0.0) };
        match target {
            Some(target) => self.store(target, Value::Input(record))?,
            None => self.record.set(record),
        }
        Ok(1.0)
    }

    /// The next record of a file or a command. Sets `RT`.
    fn read_stream(&mut self, channel: Channel, name: Text) -> Result<Option<Text>> {
        let environment = self.environment();
        let reader = self.streams.reader(self.cx, channel, name, environment)?;
        let record = reader.next(&self.settings.terminator)?;
        self.variables[Special::Rt as usize] = Value::Text(reader.ending());
        Ok(record)
    }
}
