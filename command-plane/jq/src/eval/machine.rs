//! The state of a running program.

use std::cell::Cell;

use mirage_runtime::Budget;

use super::frames::{Binding, Frames};
use crate::builtin::Regexes;
use crate::compile::{Id, Library, Node, Program};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;

/// Takes each output of a filter, with its trail.
pub(super) type Sink<'s, T = ()> = &'s mut dyn FnMut(Value, T) -> Outcome<()>;

/// How far the input has been read.
pub(crate) struct Position {
    /// The name of the file, or null before the first.
    pub file: Value,
    pub line: usize,
}

/// What a program may ask of the command that runs it.
pub(crate) trait Host {
    fn next_input(&self) -> Outcome<Option<Value>>;

    fn position(&self) -> Position;

    fn write_error(&self, bytes: Vec<u8>) -> Outcome<()>;

    /// `$ENV`.
    fn environment(&self) -> Value;

    fn library(&self) -> &Library<'_>;
}

pub(crate) struct Machine<'a> {
    pub(super) program: &'a Program,
    pub budget: &'a Budget,
    pub host: &'a dyn Host,
    pub regexes: Regexes,
    /// How many calls are waiting for another to return.
    pub(super) calls: Cell<usize>,
    labels: Cell<u64>,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(program: &'a Program, budget: &'a Budget, host: &'a dyn Host) -> Self {
        Self {
            program,
            budget,
            host,
            regexes: Regexes::default(),
            calls: 0.into(),
            labels: 0.into(),
        }
    }

    /// Runs the program on one input.
    pub(crate) fn run(
        &self,
        main: Id,
        input: Value,
        out: &mut dyn FnMut(Value) -> Outcome<()>,
    ) -> Outcome<()> {
        self.each(main, &Frames::default(), input, (), &mut |value, ()| out(value))
    }

    /// Runs `step` with room on the stack. Callbacks need it too: an output passes through as many
    /// of them as there are filters around the one that made it.
    #[inline]
    pub(super) fn deeper<R>(&self, step: impl FnOnce() -> Outcome<R>) -> Outcome<R> {
        self.budget.check()?;
        self.budget.nest(self.calls.get(), step)
    }

    /// Runs `body`, which ends quietly if it breaks to the label that it is given.
    pub(super) fn labelled(&self, body: impl FnOnce(u64) -> Outcome<()>) -> Outcome<()> {
        let label = self.labels.get();
        self.labels.set(label + 1);
        match body(label) {
            Err(Unwind::Break(target)) if target == label => Ok(()),
            other => other,
        }
    }

    /// The argument that `id` stands for, or else `id` itself.
    #[inline]
    pub(super) fn resolve<'f>(&self, id: Id, frames: &'f Frames) -> (Id, &'f Frames) {
        if let Node::Parameter(above) = self.program.node(id)
            && let Some(Binding::Filter(argument, frames)) = frames.get(*above)
        {
            return (*argument, frames);
        }
        (id, frames)
    }

    /// The frames in which a function's body runs.
    pub(super) fn enter(&self, frames: &Frames, skip: usize, arguments: &[Id]) -> Frames {
        let mut inner = frames.skip(skip).clone();
        for &argument in arguments {
            let (argument, argument_frames) = self.resolve(argument, frames);
            inner = inner.with(Binding::Filter(argument, argument_frames.clone()));
        }
        inner
    }
}
