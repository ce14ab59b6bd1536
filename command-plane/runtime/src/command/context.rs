//! Everything that one run of a command has.

use std::fmt::Display;

use super::args::Refusal;
use super::{Args, Command, FlagSet, Launch, Program, Shell};
use crate::{Budget, Error, Files, Input, Output, Result, Writer};

/// A running command's arguments, streams and files.
pub struct Context<'a> {
    /// Its definition.
    pub command: &'static Command,
    /// Its arguments, without its name, until [`Context::parse`] takes them.
    pub args: Vec<Vec<u8>>,
    /// Standard output. It is flushed when the command returns.
    pub stdout: Output,
    /// Standard error, unbuffered. Prefer [`Context::warn`].
    pub stderr: Writer,
    /// Its files and descriptors.
    pub files: &'a Files,
    /// Its limits.
    pub budget: &'a Budget,
    /// Its environment, and the way to run other commands.
    pub shell: &'a dyn Shell,
    failed: bool,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        command: &'static Command,
        args: Vec<Vec<u8>>,
        files: &'a Files,
        budget: &'a Budget,
        shell: &'a dyn Shell,
    ) -> Self {
        let stdout = files.descriptors.writer(1).into();
        let stderr = files.descriptors.writer(2);
        Self { command, args, stdout, stderr, files, budget, shell, failed: false }
    }

    /// Parses the arguments. After `--help`, `--version` or a usage error, it has printed what there
    /// was to say and the error ends the command.
    pub fn parse<F: FlagSet>(&mut self) -> Result<Args<F>> {
        let text = match Args::parse(std::mem::take(&mut self.args), self.command.order) {
            Ok(args) => return Ok(args),
            Err(Refusal::Usage(message)) => return Err(Error::fatal(message)),
            Err(Refusal::Help) => self.command.help(),
            Err(Refusal::Version) => {
                format!("{} (Mirage) {}\n", self.command.name, env!("CARGO_PKG_VERSION"))
            }
        };
        self.stdout.put(text.as_bytes())?;
        Err(Error::Exit(0))
    }

    /// Standard input.
    pub fn stdin(&self) -> Input {
        self.files.descriptors.reader(0).into()
    }

    /// Opens an operand for reading; `-` is standard input.
    pub fn input(&self, name: &[u8]) -> Result<Input> {
        if name == b"-" { Ok(self.stdin()) } else { self.files.read(name) }
    }

    /// Prints `name: message` on standard error, after what is waiting for standard output.
    pub fn warn(&mut self, message: impl Display) -> Result<()> {
        let flushed = self.stdout.flush();
        match self.stderr.write(format!("{}: {message}\n", self.command.name)) {
            // As on Linux, a closed standard error does not stop a command.
            Err(Error::Write(_)) | Ok(()) => flushed,
            Err(other) => Err(other),
        }
    }

    /// Warns, and makes [`Context::status`] a failure.
    pub fn fail(&mut self, message: impl Display) -> Result<()> {
        self.failed = true;
        self.warn(message)
    }

    /// Handles the result of work on one operand. A file error is reported as `name: subject: cause`
    /// and gives `None`, so that the command can go on to the next; any other error is passed up.
    pub fn attempt<T>(&mut self, subject: impl Display, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::File(error)) => {
                self.fail(error.about(subject))?;
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    /// 0, or the command's `failure` status if anything has failed.
    pub fn status(&self) -> u8 {
        if self.failed { self.command.failure } else { 0 }
    }

    /// A child that shares everything with this command. Change its fields, then [`Context::run`] it.
    pub fn child(&self, program: Program) -> Launch {
        Launch {
            program,
            files: self.files.clone(),
            environment: None,
            budget: self.budget.clone(),
        }
    }

    /// Runs a child on this thread, and returns its exit status.
    pub fn run(&mut self, launch: Launch) -> Result<u8> {
        self.stdout.flush()?;
        let job = self.shell.prepare(launch);
        Ok(job()?)
    }
}
