//! Assignments. All paths are found first, so that nothing shares the input while it is changed.

use std::mem;

use super::Machine;
use super::frames::Frames;
use super::trail::Path;
use crate::compile::Id;
use crate::unwind::{Outcome, optional};
use crate::value::{Operator, Value};

impl Machine<'_> {
    fn paths(&self, paths: Id, frames: &Frames, input: &Value) -> Outcome<Vec<Vec<Value>>> {
        let mut found = Vec::new();
        self.each(paths, frames, input.clone(), Path::start(input), &mut |value, path| {
            found.push(path.keys(&value)?);
            Ok(())
        })?;
        Ok(found)
    }

    pub(super) fn assign(
        &self,
        paths: Id,
        frames: &Frames,
        mut input: Value,
        operator: Option<Operator>,
        value: &Value,
    ) -> Outcome {
        for path in self.paths(paths, frames, &input)? {
            input.update(&path, &mut |part| {
                *part = match operator {
                    Some(operator) => operator.apply(mem::take(part), value)?,
                    None => value.clone(),
                };
                Ok(())
            })?;
        }
        Ok(input)
    }

    /// `|=`. The parts for which `update` has no output are deleted at the end.
    pub(super) fn modify(
        &self,
        paths: Id,
        update: Id,
        frames: &Frames,
        mut input: Value,
    ) -> Outcome {
        let mut deleted = Vec::new();
        for path in self.paths(paths, frames, &input)? {
            let old = input.get_path(&path)?;
            if !old.is_null() && !matches!(path.last(), Some(Value::Object(_))) {
                // Leaves `old` as the only holder of the part.
                input.set_path(&path, Value::Null)?;
            }
            match optional(self.first(update, frames, old))? {
                Some(new) => input.set_path(&path, new)?,
                None => deleted.push(path.into()),
            }
        }
        input.delete_paths(&deleted)?;
        Ok(input)
    }
}
