//! Evaluates any node, and hands each output to a callback.

use super::Machine;
use super::frames::{Binding, Frames};
use super::machine::Sink;
use super::single::index;
use super::trail::{Path, Trail};
use crate::compile::{Id, Node};
use crate::unwind::{Outcome, Unwind, optional};
use crate::value::{Map, Value, not_iterable};

impl Machine<'_> {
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
        optional(output)?.map_or(Ok(()), |value| self.deeper(|| out(value, trail)))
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
        let is_single = |id, frames: &Frames| self.program.is_single(self.resolve(id, frames).0);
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
                self.each(
                    if truth.is_true() { yes } else { no },
                    frames,
                    input.clone(),
                    trail.clone(),
                    out,
                )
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
                    parts(&target, &trail)
                        .try_for_each(|(part, trail)| self.emit(Ok(part), trail, out))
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
                let mut any = false;
                self.each(left, frames, input.clone(), trail.clone(), &mut |value, trail| {
                    any |= value.is_true();
                    if value.is_true() { self.emit(Ok(value), trail, out) } else { Ok(()) }
                })?;
                if any { Ok(()) } else { self.each(right, frames, input, trail, out) }
            }
            Node::Try { body, handler } => {
                // What goes wrong with an output, further on, is not caught here.
                let mut later = false;
                let result = self.each(body, frames, input, trail.clone(), &mut |value, trail| {
                    self.emit(Ok(value), trail, out).inspect_err(|_| later = true)
                });
                match result {
                    Err(why) if !later => self.each(handler, frames, why.caught()?, trail, out),
                    other => other,
                }
            }
            Node::Label(body) => self.labelled(|label| {
                self.each(body, &frames.clone().with(Binding::Label(label)), input, trail, out)
            }),
            Node::First(source) => self.labelled(|label| {
                self.each(source, frames, input, trail, &mut |value, trail| {
                    self.emit(Ok(value), trail, out).and(Err(Unwind::Break(label)))
                })
            }),
            Node::Bind { source, ref binder, body } => {
                self.values(source, frames, &input, &mut |value| {
                    self.bind(binder, frames, value, &mut |frames| {
                        self.each(body, frames, input.clone(), trail.clone(), out)
                    })
                })
            }
            Node::Fold { source, ref binder, start, update, extract } => {
                self.each(start, frames, input.clone(), trail, &mut |state, trail| {
                    self.fold(
                        (source, binder, update, extract),
                        frames,
                        &input,
                        (state, trail),
                        out,
                    )
                })
            }
            _ => self.compute_each(id, frames, input, &mut |output| {
                self.emit(output, trail.clone(), out)
            }),
        }
    }

    /// Evaluates a node that makes new values, to which no path leads.
    fn compute_each(
        &self,
        id: Id,
        frames: &Frames,
        input: Value,
        out: &mut dyn FnMut(Outcome) -> Outcome<()>,
    ) -> Outcome<()> {
        match *self.program.node(id) {
            Node::Binary(operator, left, right) => {
                self.values(right, frames, &input, &mut |right| {
                    self.values(left, frames, &input, &mut |left| out(operator.apply(left, &right)))
                })
            }
            Node::Object(ref members) => {
                let ids: Vec<_> = members.iter().flat_map(|&(key, value)| [key, value]).collect();
                self.combinations(&ids, frames, &input, &mut Vec::new(), &mut |chosen| {
                    let members = chosen
                        .as_chunks()
                        .0
                        .iter()
                        .map(|[key, value]| Ok((key.to_key()?, value.clone())));
                    out(members.collect::<Outcome<Map>>().map(Value::from))
                })
            }
            Node::Native(native, ref arguments) => {
                let ids: Vec<_> = arguments.iter().rev().copied().collect();
                self.combinations(&ids, frames, &input, &mut Vec::new(), &mut |chosen| {
                    let arguments: Vec<_> = chosen.iter().rev().cloned().collect();
                    out(native(self, input.clone(), &arguments))
                })
            }
            Node::Assign { paths, operator, value } => {
                self.values(value, frames, &input, &mut |value| {
                    out(self.assign(paths, frames, input.clone(), operator, &value))
                })
            }
            Node::Path(paths) => {
                let start = Path::start(&input);
                self.each(paths, frames, input, start, &mut |value, path| {
                    out(path.keys(&value).map(Value::from))
                })
            }
            Node::Range(ref bounds) => {
                self.combinations(bounds, frames, &input, &mut Vec::new(), &mut |bounds| {
                    let [Some(mut next), Some(end), Some(step)] =
                        [0, 1, 2].map(|at| bounds[at].number())
                    else {
                        return Err(Unwind::message("Range bounds must be numeric"));
                    };
                    while (step > 0.0 && next < end) || (step < 0.0 && next > end) {
                        out(Ok(next.into()))?;
                        next += step;
                    }
                    Ok(())
                })
            }
            Node::Inputs => {
                while let Some(value) = self.host.next_input()? {
                    out(Ok(value))?;
                }
                Ok(())
            }
            _ => out(self.one(id, frames, input)),
        }
    }

    /// Every choice of one output from each of `ids`. The last changes fastest.
    fn combinations(
        &self,
        ids: &[Id],
        frames: &Frames,
        input: &Value,
        chosen: &mut Vec<Value>,
        out: &mut dyn FnMut(&[Value]) -> Outcome<()>,
    ) -> Outcome<()> {
        let Some((&id, rest)) = ids.split_first() else { return out(chosen) };
        self.values(id, frames, input, &mut |value| {
            chosen.push(value);
            let result = self.combinations(rest, frames, input, chosen, out);
            chosen.pop();
            result
        })
    }

    fn descend<T: Trail>(&self, value: Value, trail: T, out: Sink<'_, T>) -> Outcome<()> {
        self.emit(Ok(value.clone()), trail.clone(), out)?;
        trail.check(&value, None)?;
        parts(&value, &trail)
            .try_for_each(|(part, trail)| self.deeper(|| self.descend(part, trail, out)))
    }
}

/// The elements or members of a value, if it has any.
fn parts<T: Trail>(value: &Value, trail: &T) -> impl Iterator<Item = (Value, T)> {
    (0..).map_while(|at| {
        value.child(at).map(|part| (part.clone(), trail.step(|| value.key_at(at), part)))
    })
}
