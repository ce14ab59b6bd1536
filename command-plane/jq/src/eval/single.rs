//! Evaluates the nodes that have at most one output.
//!
//! The input is handed on, not shared, for its last use. That is what lets `. + [x]` and `.a = x`
//! work in place.

use super::Machine;
use super::frames::{Binding, Frames};
use crate::builtin::Native;
use crate::compile::{Id, Node};
use crate::unwind::{Outcome, Unwind, optional};
use crate::value::{Map, Value, push};

/// `target[key]`, which with `?` has no output in place of an error.
#[inline]
pub(super) fn index(target: &Value, key: &Value, optional: bool) -> Outcome {
    match target.index(key) {
        Err(Unwind::Error(_)) if optional => Err(Unwind::Empty),
        other => other,
    }
}

impl Machine<'_> {
    /// The output of a single node, or [`Unwind::Empty`].
    #[inline]
    pub(super) fn one(&self, id: Id, frames: &Frames, input: Value) -> Outcome {
        match self.program.node(id) {
            Node::Identity => Ok(input),
            Node::Constant(_) | Node::Variable(_) | Node::Index { .. } => {
                self.peek(id, frames, &input)
            }
            _ => self.deeper(|| self.compute(id, frames, input)),
        }
    }

    /// As [`Machine::one`], for an input that is needed again.
    #[inline]
    pub(super) fn peek(&self, id: Id, frames: &Frames, input: &Value) -> Outcome {
        match self.program.node(id) {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(above) => match frames.get(*above) {
                Some(Binding::Value(value)) => Ok(value.clone()),
                _ => Err(Unwind::Empty),
            },
            &Node::Index { target, key, optional } => {
                match (self.program.node(target), self.program.node(key)) {
                    (Node::Identity, Node::Constant(key)) => index(input, key, optional),
                    _ => self.deeper(|| {
                        let key = self.peek(key, frames, input)?;
                        index(&self.peek(target, frames, input)?, &key, optional)
                    }),
                }
            }
            _ => self.one(id, frames, input.clone()),
        }
    }

    /// The first output of any node.
    pub(super) fn first(&self, id: Id, frames: &Frames, input: Value) -> Outcome {
        let (id, frames) = self.resolve(id, frames);
        if self.program.is_single(id) {
            return self.one(id, frames, input);
        }
        let mut found = None;
        self.labelled(|label| {
            self.each(id, frames, input, (), &mut |value, ()| {
                found = Some(value);
                Err(Unwind::Break(label))
            })
        })?;
        found.ok_or(Unwind::Empty)
    }

    fn compute(&self, id: Id, frames: &Frames, input: Value) -> Outcome {
        match *self.program.node(id) {
            Node::Pipe(left, right) => self.one(right, frames, self.one(left, frames, input)?),
            Node::Binary(operator, left, right) => {
                let right = self.peek(right, frames, &input)?;
                operator.apply(self.one(left, frames, input)?, &right)
            }
            Node::If(test, yes, no) => {
                let chosen = if self.peek(test, frames, &input)?.is_true() { yes } else { no };
                self.one(chosen, frames, input)
            }
            Node::Alternative(left, right) => match optional(self.peek(left, frames, &input))? {
                Some(value) if value.is_true() => Ok(value),
                _ => self.one(right, frames, input),
            },
            Node::Try { body, handler } => match self.one(body, frames, input) {
                Err(why) => self.one(handler, frames, why.caught()?),
                output => output,
            },
            Node::Collect(source) => {
                let mut items = Vec::new();
                self.each(source, frames, input, (), &mut |item, ()| {
                    push(&mut items, item).map_err(Unwind::from)
                })?;
                Ok(items.into())
            }
            Node::Object(ref members) => {
                let mut map = Map::with_capacity(members.len());
                for &(key, value) in members {
                    let key = self.peek(key, frames, &input)?;
                    let value = self.peek(value, frames, &input)?;
                    map.insert(key.to_key()?, value);
                }
                Ok(map.into())
            }
            Node::Bind { source, body, .. } => {
                let value = self.peek(source, frames, &input)?;
                self.one(body, &frames.clone().with(Binding::Value(value)), input)
            }
            Node::Call { function, skip, ref arguments } => {
                self.one(self.program.body(function), &self.enter(frames, skip, arguments), input)
            }
            Node::Native(native, ref arguments) => {
                self.call_native(native, arguments, frames, input)
            }
            Node::Assign { paths, operator, value } => {
                let value = self.peek(value, frames, &input)?;
                self.assign(paths, frames, input, operator, &value)
            }
            Node::Modify { paths, update } => self.modify(paths, update, frames, input),
            Node::First(source) => self.first(source, frames, input),
            Node::GetPath(path) => input.get_path(self.peek(path, frames, &input)?.as_path()?),
            Node::Break(above) => match frames.get(above) {
                Some(Binding::Label(label)) => Err(Unwind::Break(*label)),
                _ => Err(Unwind::Empty),
            },
            Node::Empty => Err(Unwind::Empty),
            _ => {
                let mut only = None;
                self.branch(id, frames, input, (), &mut |value, ()| {
                    only = Some(value);
                    Ok(())
                })?;
                only.ok_or(Unwind::Empty)
            }
        }
    }

    fn call_native(
        &self,
        native: Native,
        arguments: &[Id],
        frames: &Frames,
        input: Value,
    ) -> Outcome {
        let argument = |&id: &Id| self.peek(id, frames, &input);
        match arguments {
            [] => native(self, input, &[]),
            [only] => {
                let only = argument(only)?;
                native(self, input, &[only])
            }
            _ => {
                // jq evaluates the last argument first.
                let mut values =
                    arguments.iter().rev().map(argument).collect::<Outcome<Vec<_>>>()?;
                values.reverse();
                native(self, input, &values)
            }
        }
    }
}
