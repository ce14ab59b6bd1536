//! The interpreter's state, and how it reports and writes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_runtime::{Budget, Error, Files};

use super::{Flow, Job, Machine, Opt, Options, PIPE, Process, Run, Traps};
use crate::execute::Remembered;
use crate::syntax::{AMPLE_STACK, Aliases, Command};
use crate::variables::{Attributes, Item, Variables};

#[derive(Clone)]
pub(crate) struct Function {
    pub body: Arc<Command>,
    /// The file that defined it.
    pub source: Bytes,
    pub attributes: Attributes,
}

/// A function or a sourced file that is running.
#[derive(Clone)]
pub(crate) struct Call {
    /// The function's name, `source` or `main`.
    pub name: Bytes,
    pub source: Bytes,
    /// The line of the caller.
    pub line: u32,
    /// What `local -` has saved.
    pub options: Option<Options>,
}

/// Where a shell's script comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Argument,
    File,
    Input,
}

#[derive(Clone)]
pub(crate) struct Shell {
    pub machine: Arc<Machine>,
    pub process: Arc<Process>,
    pub budget: Budget,
    pub files: Files,

    pub variables: Variables,
    pub functions: Arc<BTreeMap<Vec<u8>, Function>>,
    pub aliases: Aliases,
    pub options: Options,
    pub traps: Traps,
    pub jobs: Arc<Vec<Job>>,
    pub remembered: Arc<Remembered>,
    /// The directories below the current one, the top last.
    pub directories: Vec<Arc<str>>,

    /// The builtins that `enable -n` has turned off.
    pub disabled: Vec<&'static str>,

    /// It is a shell, not just the process of another program.
    pub started: bool,
    /// It is a subshell of some kind.
    pub forked: bool,
    pub parent_id: u32,
    /// The process of the command that it is running, if that has one.
    pub program_id: Option<u32>,
    pub origin: Origin,
    /// `$0`
    pub name: Bytes,
    pub args: Arc<Vec<Vec<u8>>>,
    /// `set` has replaced the arguments at some time.
    pub args_were_set: bool,
    /// `$$`
    pub id: u32,
    /// `$!`
    pub last_job: Option<u32>,
    pub status: u8,
    pub pipe_status: Vec<u8>,
    pub last_argument: Vec<u8>,
    /// The generator behind `$RANDOM`, and what it last gave.
    pub random: Cell<(u32, u32)>,
    /// When `$SECONDS` had which value.
    pub clock: (Instant, i64),
    /// How far `getopts` is into a group of letters.
    pub option_offset: usize,

    pub line: u32,
    pub command: Option<Arc<Command>>,
    /// What goes in front of a message about a wrong argument.
    pub builtin: &'static str,
    pub calls: Arc<Vec<Call>>,
    pub depth: usize,
    /// How many variables deep an arithmetic expression is.
    pub formulas: usize,
    pub loops: usize,
    pub subshells: usize,
    /// How many `eval`s and command substitutions deep a trace is.
    pub indirection: usize,
    /// The status of what is running is being tested, so `set -e` does not apply.
    pub tested: bool,
    /// The next command follows `!`, which shields it but not the commands of a function that it calls.
    pub inverted: bool,
    /// The status of the last command substitution in this command.
    pub substituted: Option<u8>,
    /// The descriptors of process substitutions, which close when their command ends. That of a
    /// `>(…)` comes with its process.
    pub substitutions: Vec<(u32, Option<Arc<Process>>)>,
    /// The elements of the `name=(…)` that `declare` is about to get.
    pub array_argument: Option<Vec<Item>>,
    /// A pipe or a redirection has replaced standard input, so background jobs may read it.
    pub input_redirected: bool,
    /// Set by `exec`: the redirections of this command stay.
    pub keep_redirections: bool,
}

impl Shell {
    /// A shell in a new process, with no variables.
    pub fn new(machine: Arc<Machine>, files: Files, parent: &Budget, parent_id: u32) -> Self {
        let process = machine.start(parent, parent_id);
        Self {
            budget: process.budget.clone(),
            id: process.id,
            machine,
            process,
            files,
            variables: Variables::default(),
            functions: Arc::default(),
            aliases: Arc::default(),
            options: Options::DEFAULT,
            traps: Traps::default(),
            jobs: Arc::default(),
            remembered: Arc::default(),
            directories: Vec::new(),
            disabled: Vec::new(),
            started: false,
            forked: false,
            parent_id,
            program_id: None,
            origin: Origin::Argument,
            name: "bash".into(),
            args: Arc::default(),
            args_were_set: false,
            last_job: None,
            status: 0,
            pipe_status: Vec::new(),
            last_argument: b"bash".into(),
            random: Cell::new((fastrand::u32(..), 0)),
            clock: (Instant::now(), 0),
            option_offset: 0,
            line: 0,
            command: None,
            builtin: "",
            calls: Arc::default(),
            depth: 0,
            formulas: 0,
            loops: 0,
            subshells: 0,
            indirection: 0,
            tested: false,
            inverted: false,
            substituted: None,
            substitutions: Vec::new(),
            array_argument: None,
            input_redirected: false,
            keep_redirections: false,
        }
    }

    #[inline]
    pub fn has(&self, option: Opt) -> bool {
        self.options.has(option)
    }

    /// Runs a step of a recursion that the parser has bounded, on more stack if need be.
    #[inline]
    pub fn grow<T>(&mut self, step: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        if stacker::remaining_stack().is_some_and(|left| left > AMPLE_STACK) {
            return step(self);
        }
        self.budget.clone().nest(0, || step(self))
    }

    /// Runs a step of a recursion that only the limit on nesting bounds.
    pub fn nest<T>(&mut self, step: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        if self.depth as u64 >= self.budget.limits().nesting {
            return Err(self.budget.exceeded(mirage_runtime::Limit::Nesting).into());
        }
        self.depth += 1;
        let result = self.grow(step);
        self.depth -= 1;
        result
    }

    /// The name of the file that is running.
    pub fn source_name(&self) -> &[u8] {
        self.calls.last().map_or(&self.name, |call| &call.source)
    }

    pub(super) fn located(&self, message: impl Display) -> String {
        let name = self.source_name().as_bstr();
        match self.line {
            0 => format!("{name}: {message}\n"),
            line => format!("{name}: line {line}: {message}\n"),
        }
    }

    /// Writes to standard error. A failure is dropped: a stop shows again at the next check.
    pub fn print_error(&self, text: impl Into<Bytes>) {
        let _ = self.files.descriptors.writer(2).write(text);
    }

    /// Prints a message after the script's name and the line.
    pub fn warn(&self, message: impl Display) {
        self.print_error(self.located(message));
    }

    #[must_use]
    pub fn fail(&self, message: impl Display) -> Flow {
        self.raise(Flow::Fail(1), message)
    }

    #[must_use]
    pub fn raise(&self, jump: Flow, message: impl Display) -> Flow {
        self.warn(message);
        jump
    }

    /// The jump after an error that ends the shell.
    #[must_use]
    pub fn fatal(&self) -> Flow {
        if self.has(Opt::ERREXIT) { Flow::Exit(1) } else { Flow::Fatal }
    }

    /// The exit status after [`Flow::Fatal`].
    pub fn fatal_status(&self) -> u8 {
        if self.origin == Origin::Argument && !self.forked { 127 } else { 1 }
    }

    /// The jump after an error in arithmetic that a word needs.
    #[must_use]
    pub fn expansion_error(&self) -> Flow {
        if self.has(Opt::POSIX) { self.fatal() } else { Flow::Discard }
    }

    /// The jump after an error that ends the line, or under `set -e` the shell, even in a test.
    #[must_use]
    pub fn reported(&self) -> Flow {
        if self.has(Opt::ERREXIT) { Flow::Exit(1) } else { Flow::Discard }
    }

    #[must_use]
    pub fn report(&self, message: impl Display) -> Flow {
        self.raise(self.reported(), message)
    }

    /// Runs `work` as the builtin that messages name.
    #[inline]
    pub fn named<T>(&mut self, builtin: &'static str, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.builtin, builtin);
        let result = work(self);
        self.builtin = outer;
        result
    }

    /// Like [`Shell::warn`], naming the builtin that is running.
    pub fn complain(&self, message: impl Display) {
        match self.builtin {
            "" => self.warn(message),
            name => self.warn(format_args!("{name}: {message}")),
        }
    }

    #[must_use]
    pub fn refuse(&self, status: u8, message: impl Display) -> Flow {
        self.complain(message);
        Flow::Fail(status)
    }

    /// Reports a failed file operation on `subject`.
    #[must_use]
    pub fn file_failure(&self, subject: impl Display, error: Error) -> Flow {
        match error {
            Error::Stop(why) => why.into(),
            error => self.refuse(1, format_args!("{subject}: {error}")),
        }
    }

    /// Writes a builtin's output, and gives its status.
    pub fn print(&mut self, text: impl Into<Bytes>) -> Run<u8> {
        match self.files.descriptors.writer(1).write(text) {
            Ok(()) => Ok(0),
            Err(Error::Stop(why)) => Err(why.into()),
            Err(error) => {
                if error.is_broken_pipe() {
                    self.process.signal(PIPE);
                    self.budget.check()?;
                }
                Err(self.refuse(1, error))
            }
        }
    }
}
