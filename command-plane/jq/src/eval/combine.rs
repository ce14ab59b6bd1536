//! Evaluates the nodes that make new values, for every combination of the outputs of their parts.

use super::Machine;
use super::frames::Frames;
use super::trail::Path;
use crate::compile::{Id, Node};
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Value};

/// Takes each output, or the error that stands in its place.
type Outputs<'o> = &'o mut dyn FnMut(Outcome) -> Outcome<()>;

/// An object of keys and values in turn.
fn object(keys_and_values: &[Value]) -> Outcome {
    let (members, _) = keys_and_values.as_chunks();
    let mut map = Map::with_capacity(members.len());
    for [key, value] in members {
        map.insert(key.to_key()?, value.clone());
    }
    Ok(map.into())
}

fn range(start: &Value, end: &Value, step: &Value, out: Outputs<'_>) -> Outcome<()> {
    let (Some(mut next), Some(end), Some(step)) = (start.number(), end.number(), step.number())
    else {
        return Err(Unwind::message("Range bounds must be numeric"));
    };
    while (step > 0.0 && next < end) || (step < 0.0 && next > end) {
        out(Ok(next.into()))?;
        next += step;
    }
    Ok(())
}

impl Machine<'_> {
    /// Evaluates a node to whose outputs no path leads.
    pub(super) fn compute_each(
        &self,
        id: Id,
        frames: &Frames,
        input: Value,
        out: Outputs<'_>,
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
                    out(object(chosen))
                })
            }
            Node::Native(native, ref arguments) => {
                // In jq, the first argument changes fastest.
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
                    range(&bounds[0], &bounds[1], &bounds[2], out)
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
}
