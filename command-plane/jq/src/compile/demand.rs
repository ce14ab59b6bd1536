//! Which members of its input a program can look at, so that the others need not be built.

use super::{Id, Node, Program};
use crate::value::{Text, Value};

/// A program with more nodes than this on the way to its input is taken to need all of it.
const MAX_STEPS: u32 = 200;

/// What is needed of a value if it is an object: these members, or with `None` all.
type Demand = Option<Vec<Text>>;

const WHOLE: &Demand = &None;
const NO_MEMBERS: &Demand = &Some(Vec::new());

struct Analysis<'a> {
    program: &'a Program,
    steps_left: u32,
}

impl Program {
    /// The only members of an object that the outputs and the errors of `main` depend on.
    pub(crate) fn members_read(&self, main: Id) -> Demand {
        Analysis { program: self, steps_left: MAX_STEPS }.demand(main, WHOLE)
    }
}

impl Analysis<'_> {
    /// What a node needs of its input, given what is `wanted` of its outputs.
    fn demand(&mut self, id: Id, wanted: &Demand) -> Demand {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let program = self.program;
        match *program.node(id) {
            Node::Identity => wanted.clone(),
            Node::Empty | Node::Constant(_) | Node::Variable(_) => Some(Vec::new()),
            Node::Index { target, key, .. } => match program.node(key) {
                Node::Constant(Value::String(key)) => self.demand(target, &Some(vec![key.clone()])),
                _ => self.union(&[(target, WHOLE), (key, WHOLE)]),
            },
            Node::Iterate { target, .. } | Node::Collect(target) => self.demand(target, WHOLE),
            Node::Pipe(left, right) => {
                let between = self.demand(right, wanted);
                self.demand(left, &between)
            }
            Node::Comma(left, right) | Node::Alternative(left, right) => {
                self.union(&[(left, wanted), (right, wanted)])
            }
            Node::Binary(_, left, right) => self.union(&[(left, WHOLE), (right, WHOLE)]),
            // An object is true whatever it holds.
            Node::If(test, yes, no) => {
                self.union(&[(test, NO_MEMBERS), (yes, wanted), (no, wanted)])
            }
            // The handler's input is the error.
            Node::Try { body, .. } => self.demand(body, wanted),
            Node::Object(ref members) => {
                let mut needed = Vec::new();
                for &(key, value) in members {
                    needed.extend(self.union(&[(key, WHOLE), (value, WHOLE)])?);
                }
                Some(needed)
            }
            Node::Bind { source, ref binder, body } if binder.is_plain() => {
                self.union(&[(source, WHOLE), (body, wanted)])
            }
            _ => None,
        }
    }

    /// What several nodes need of an input that they share.
    fn union(&mut self, nodes: &[(Id, &Demand)]) -> Demand {
        let mut needed = Vec::new();
        for &(id, wanted) in nodes {
            needed.extend(self.demand(id, wanted)?);
        }
        Some(needed)
    }
}
