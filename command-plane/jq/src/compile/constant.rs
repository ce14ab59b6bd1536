//! The value of a constant expression, such as the metadata of a module.

use super::{Id, Node, Program};
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, descend};

impl Program {
    /// Fails unless the node is built of literals alone.
    pub(super) fn constant_value(&self, id: Id, depth: usize) -> Outcome {
        let value_of = |part| descend(depth, || self.constant_value(part, depth + 1));
        match *self.node(id) {
            Node::Constant(ref value) => Ok(value.clone()),
            Node::Binary(operator, left, right) => {
                operator.apply(value_of(left)?, &value_of(right)?)
            }
            Node::Collect(contents) => {
                let mut items = Vec::new();
                let mut pending = vec![contents];
                while let Some(next) = pending.pop() {
                    match *self.node(next) {
                        Node::Comma(first, others) => pending.extend([others, first]),
                        _ => items.push(value_of(next)?),
                    }
                }
                Ok(items.into())
            }
            Node::Object(ref members) => {
                let mut map = Map::default();
                for &(key, value) in members {
                    map.insert(value_of(key)?.to_key()?, value_of(value)?);
                }
                Ok(map.into())
            }
            _ => Err(Unwind::Empty),
        }
    }
}
