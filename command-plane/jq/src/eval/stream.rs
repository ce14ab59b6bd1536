//! Evaluates any node, and hands each output to a callback.

use super::Machine;
use super::frames::{Binding, Frames};
use super::machine::Sink;
use super::single::index;
use super::trail::Trail;
use crate::compile::{Id, Node};
use crate::unwind::{Outcome, Unwind, optional};
use crate::value::{Value, not_iterable};

impl Machine<'_> {
    /// Hands each output of the node `id` to `out`, along with the trail that leads to it.
    pub(super) fn each<T: Trail>(
        &self,
        id: Id,
        frames: &Frames,
        input: Value,
        trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        if !T::FOLLOWED && self.program.is_single(id) {
            return self.emit(self.one(id, frames, input), trail, out);
        }
        let calls = self.calls.get();
        let result = self.deeper(|| self.follow(id, frames.clone(), input, trail, out));
        self.calls.set(calls);
        result
    }

    /// The outputs of a node that is not on the path.
    pub(super) fn values(
        &self,
        id: Id,
        frames: &Frames,
        input: &Value,
        out: &mut dyn FnMut(Value) -> Outcome<()>,
    ) -> Outcome<()> {
        self.each(id, frames, input.clone(), (), &mut |value, ()| out(value))
    }

    /// Passes on an output, if there is one.
    #[inline]
    pub(super) fn emit<T>(&self, output: Outcome, trail: T, out: Sink<'_, T>) -> Outcome<()> {
        match optional(output)? {
            Some(value) => self.deeper(|| out(value, trail)),
            None => Ok(()),
        }
    }

    /// Evaluates what comes first in a node and moves on to its last part, in a loop. So a function
    /// that calls itself last uses no stack.
    fn follow<T: Trail>(
        &self,
        mut id: Id,
        mut frames: Frames,
        mut input: Value,
        trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        let calls = self.calls.get();
        let is_single = |id, frames: &Frames| {
            let (resolved, _) = self.resolve(id, frames);
            self.program.is_single(resolved)
        };
        loop {
            id = match *self.program.node(id) {
                _ if !T::FOLLOWED && self.program.is_single(id) => {
                    return self.emit(self.one(id, &frames, input), trail, out);
                }
                Node::Pipe(left, right) if !T::FOLLOWED && is_single(left, &frames) => {
                    let Some(value) = optional(self.first(left, &frames, input))? else {
                        return Ok(());
                    };
                    input = value;
                    right
                }
                Node::If(test, yes, no) if is_single(test, &frames) => {
                    let Some(truth) = optional(self.first(test, &frames, input.clone()))? else {
                        return Ok(());
                    };
                    if truth.is_true() { yes } else { no }
                }
                Node::Bind { source, ref binder, body }
                    if binder.is_plain() && is_single(source, &frames) =>
                {
                    let Some(value) = optional(self.first(source, &frames, input.clone()))? else {
                        return Ok(());
                    };
                    frames = frames.with(Binding::Value(value));
                    body
                }
                Node::Comma(left, right) => {
                    self.each(left, &frames, input.clone(), trail.clone(), out)?;
                    right
                }
                Node::Parameter(_) => {
                    let (argument, outer) = self.resolve(id, &frames);
                    frames = outer.clone();
                    argument
                }
                Node::Call { function, skip, ref arguments } => {
                    self.budget.check()?;
                    self.calls.set(calls + 1);
                    frames = self.enter(&frames, skip, arguments);
                    self.program.body(function)
                }
                _ => return self.branch(id, &frames, input, trail, out),
            };
        }
    }

    /// Evaluates a node that [`Machine::follow`] cannot step through.
    pub(super) fn branch<T: Trail>(
        &self,
        id: Id,
        frames: &Frames,
        input: Value,
        trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        match *self.program.node(id) {
            Node::Pipe(left, right) => {
                self.each(left, frames, input, trail, &mut |value, trail| {
                    self.each(right, frames, value, trail, out)
                })
            }
            Node::If(test, yes, no) => self.values(test, frames, &input, &mut |truth| {
                let chosen = if truth.is_true() { yes } else { no };
                self.each(chosen, frames, input.clone(), trail.clone(), out)
            }),
            Node::Index { target, key, optional } => self.values(key, frames, &input, &mut |key| {
                self.each(target, frames, input.clone(), trail.clone(), &mut |target, trail| {
                    trail.check(&target, Some(&key))?;
                    let part = index(&target, &key, optional);
                    let trail = trail.step(|| key.clone(), part.as_ref().unwrap_or(&Value::Null));
                    self.emit(part, trail, out)
                })
            }),
            Node::Iterate { target, optional } => {
                self.each(target, frames, input, trail, &mut |target, trail| {
                    trail.check(&target, None)?;
                    if target.width().is_none() && !optional {
                        return Err(not_iterable(&target));
                    }
                    for (part, trail) in parts(&target, &trail) {
                        self.emit(Ok(part), trail, out)?;
                    }
                    Ok(())
                })
            }
            Node::Descend => self.descend(input, trail, out),
            Node::GetPath(path) => self.values(path, frames, &input, &mut |path| {
                let mut part = input.clone();
                let mut trail = trail.clone();
                for key in path.as_path()? {
                    trail.check(&part, Some(key))?;
                    part = part.index(key)?;
                    trail = trail.step(|| key.clone(), &part);
                }
                self.emit(Ok(part), trail, out)
            }),
            Node::Alternative(left, right) => {
                self.alternative(left, right, frames, input, trail, out)
            }
            Node::Try { body, handler } => self.try_catch(body, handler, frames, input, trail, out),
            Node::Label(body) => self.labelled(|label| {
                self.each(body, &frames.clone().with(Binding::Label(label)), input, trail, out)
            }),
            Node::First(source) => self.labelled(|label| {
                self.each(source, frames, input, trail, &mut |value, trail| {
                    self.emit(Ok(value), trail, out)?;
                    Err(Unwind::Break(label))
                })
            }),
            Node::Bind { source, ref binder, body } => {
                self.values(source, frames, &input, &mut |value| {
                    self.bind(binder, frames, value, &mut |frames| {
                        self.each(body, frames, input.clone(), trail.clone(), out)
                    })
                })
            }
            Node::Fold(ref fold) => {
                self.each(fold.start, frames, input.clone(), trail, &mut |state, trail| {
                    self.fold(fold, frames, &input, state, trail, out)
                })
            }
            _ => self.compute_each(id, frames, input, &mut |output| {
                self.emit(output, trail.clone(), out)
            }),
        }
    }

    /// `left // right`.
    fn alternative<T: Trail>(
        &self,
        left: Id,
        right: Id,
        frames: &Frames,
        input: Value,
        trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        let mut has_output = false;
        self.each(left, frames, input.clone(), trail.clone(), &mut |value, trail| {
            if !value.is_true() {
                return Ok(());
            }
            has_output = true;
            self.emit(Ok(value), trail, out)
        })?;
        if has_output {
            return Ok(());
        }
        self.each(right, frames, input, trail, out)
    }

    /// An error in the filters that take the outputs of `body` passes through here too, and must
    /// not be caught.
    fn try_catch<T: Trail>(
        &self,
        body: Id,
        handler: Id,
        frames: &Frames,
        input: Value,
        trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        let mut failed_downstream = false;
        let result = self.each(body, frames, input, trail.clone(), &mut |value, trail| {
            let emitted = self.emit(Ok(value), trail, out);
            failed_downstream |= emitted.is_err();
            emitted
        });
        match result {
            Err(why) if !failed_downstream => self.each(handler, frames, why.caught()?, trail, out),
            other => other,
        }
    }

    /// `..`.
    fn descend<T: Trail>(&self, value: Value, trail: T, out: Sink<'_, T>) -> Outcome<()> {
        self.emit(Ok(value.clone()), trail.clone(), out)?;
        trail.check(&value, None)?;
        for (part, trail) in parts(&value, &trail) {
            self.deeper(|| self.descend(part, trail, out))?;
        }
        Ok(())
    }
}

/// The elements or members of a value, if it has any.
fn parts<T: Trail>(value: &Value, trail: &T) -> impl Iterator<Item = (Value, T)> {
    (0..).map_while(|index| {
        let part = value.child(index)?;
        Some((part.clone(), trail.step(|| value.key_at(index), part)))
    })
}
