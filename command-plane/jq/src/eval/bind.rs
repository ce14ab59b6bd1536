//! Patterns, `reduce` and `foreach`.

use std::mem;

use super::Machine;
use super::frames::{Binding, Frames};
use super::machine::Sink;
use super::trail::Trail;
use crate::compile::{Binder, Fold, Id, Pattern};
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
                let mut inner = frames.clone();
                for variable in variables.iter() {
                    inner = inner.with(Binding::Value(variable.clone()));
                }
                body(&inner)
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

    /// Runs `reduce` or `foreach` from one starting `state`. The state is taken out for each update,
    /// which can then change it in place.
    pub(super) fn fold<T: Trail>(
        &self,
        fold: &Fold,
        frames: &Frames,
        input: &Value,
        mut state: Value,
        mut state_trail: T,
        out: Sink<'_, T>,
    ) -> Outcome<()> {
        let start_trail = state_trail.clone();
        self.each(fold.source, frames, input.clone(), start_trail, &mut |item, item_trail| {
            self.bind(&fold.binder, frames, item, &mut |frames| {
                // In `foreach`, the path goes on from the item, so that it can pass on a part of the input.
                let trail =
                    if fold.extract.is_some() { item_trail.clone() } else { state_trail.clone() };
                let old_state = mem::take(&mut state);
                self.each(fold.update, frames, old_state, trail, &mut |value, trail| {
                    state = value;
                    state_trail = trail;
                    let Some(extract) = fold.extract else { return Ok(()) };
                    self.each(extract, frames, state.clone(), state_trail.clone(), out)
                })
            })
        })?;
        if fold.extract.is_some() {
            return Ok(());
        }
        self.emit(Ok(state), state_trail, out)
    }
}
