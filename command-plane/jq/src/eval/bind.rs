//! Patterns, `reduce` and `foreach`.

use std::mem;

use super::Machine;
use super::frames::{Binding, Frames};
use super::machine::Sink;
use super::trail::Trail;
use crate::compile::{Binder, Id, Pattern};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;

/// Takes the variables of a pattern that has matched.
type Matched<'m> = &'m mut dyn FnMut(&mut [Value]) -> Outcome<()>;

impl Machine<'_> {
    /// Runs `body` with the variables bound. After an error, the next pattern is tried.
    pub(super) fn bind(
        &self,
        binder: &Binder,
        frames: &Frames,
        value: Value,
        body: &mut dyn FnMut(&Frames) -> Outcome<()>,
    ) -> Outcome<()> {
        if binder.is_plain() {
            return body(&frames.clone().with(Binding::Value(value)));
        }
        let mut result = Ok(());
        for pattern in &binder.patterns {
            let mut variables = vec![Value::Null; binder.variables];
            result = self.destructure(pattern, frames, &value, &mut variables, &mut |variables| {
                let bindings = variables.iter().cloned().map(Binding::Value);
                body(&bindings.fold(frames.clone(), Frames::with))
            });
            if !matches!(result, Err(Unwind::Error(_))) {
                break;
            }
        }
        result
    }

    fn destructure(
        &self,
        pattern: &Pattern,
        frames: &Frames,
        value: &Value,
        variables: &mut [Value],
        then: Matched<'_>,
    ) -> Outcome<()> {
        match pattern {
            Pattern::Variable(number) => {
                variables[*number] = value.clone();
                self.deeper(|| then(variables))
            }
            Pattern::Parts(parts) => self.destructure_parts(parts, frames, value, variables, then),
        }
    }

    fn destructure_parts(
        &self,
        parts: &[(Id, Pattern)],
        frames: &Frames,
        value: &Value,
        variables: &mut [Value],
        then: Matched<'_>,
    ) -> Outcome<()> {
        let Some(((key, pattern), rest)) = parts.split_first() else { return then(variables) };
        self.values(*key, frames, value, &mut |key| {
            self.destructure(pattern, frames, &value.index(&key)?, variables, &mut |variables| {
                self.destructure_parts(rest, frames, value, variables, then)
            })
        })
    }

    /// The state is taken out for each update, which can then change it in place.
    pub(super) fn fold<T: Trail>(
        &self,
        (source, binder, update, extract): (Id, &Binder, Id, Option<Id>),
        frames: &Frames,
        input: &Value,
        mut state: (Value, T),
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        self.each(source, frames, input.clone(), state.1.clone(), &mut |item, item_trail| {
            self.bind(binder, frames, item, &mut |frames| {
                // In `foreach`, the path goes on from the item, so that it can pass on a part of the input.
                let trail = if extract.is_some() { item_trail.clone() } else { state.1.clone() };
                self.each(update, frames, mem::take(&mut state.0), trail, &mut |value, trail| {
                    state = (value, trail);
                    extract.map_or(Ok(()), |it| {
                        self.each(it, frames, state.0.clone(), state.1.clone(), out)
                    })
                })
            })
        })?;
        if extract.is_some() { Ok(()) } else { self.emit(Ok(state.0), state.1, out) }
    }
}
