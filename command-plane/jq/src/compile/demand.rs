//! Which members of its input a program can look at, so that the others need not be built.

use super::{Id, Node, Program};
use crate::value::{Text, Value};

/// A program with more nodes than this on the way to its input is taken to need all of it.
const EFFORT: u32 = 200;

/// What is needed of a value if it is an object: these members, or with `None` all.
type Demand = Option<Vec<Text>>;

impl Program {
    /// The only members of an object that the outputs and the errors of `main` depend on.
    pub(crate) fn members_read(&self, main: Id) -> Demand {
        self.demand(main, &None, &mut { EFFORT })
    }

    /// What a node needs of its input, given what is `wanted` of its outputs.
    fn demand(&self, id: Id, wanted: &Demand, effort: &mut u32) -> Demand {
        *effort = effort.checked_sub(1)?;
        let mut all_of = |parts: &[(Id, &Demand)]| {
            let each = parts.iter().map(|&(part, wanted)| self.demand(part, wanted, effort));
            each.collect::<Option<Vec<_>>>().map(|members| members.concat())
        };
        let whole = &None;
        let nothing = &Some(Vec::new());
        match *self.node(id) {
            Node::Identity => wanted.clone(),
            Node::Empty | Node::Constant(_) | Node::Variable(_) => Some(Vec::new()),
            Node::Index { target, key, .. } => match self.node(key) {
                Node::Constant(Value::String(key)) => all_of(&[(target, &Some(vec![key.clone()]))]),
                _ => all_of(&[(target, whole), (key, whole)]),
            },
            Node::Iterate { target: only, .. } | Node::Collect(only) => all_of(&[(only, whole)]),
            Node::Pipe(left, right) => {
                let between = all_of(&[(right, wanted)]);
                all_of(&[(left, &between)])
            }
            Node::Comma(left, right) | Node::Alternative(left, right) => {
                all_of(&[(left, wanted), (right, wanted)])
            }
            Node::Binary(_, left, right) => all_of(&[(left, whole), (right, whole)]),
            // An object is true whatever it holds.
            Node::If(test, yes, no) => all_of(&[(test, nothing), (yes, wanted), (no, wanted)]),
            // The handler's input is the error.
            Node::Try { body, .. } => all_of(&[(body, wanted)]),
            Node::Object(ref members) => {
                let parts = members.iter().flat_map(|&(key, value)| [(key, whole), (value, whole)]);
                all_of(&parts.collect::<Vec<_>>())
            }
            Node::Bind { source, ref binder, body } if binder.is_plain() => {
                all_of(&[(source, whole), (body, wanted)])
            }
            _ => None,
        }
    }
}
