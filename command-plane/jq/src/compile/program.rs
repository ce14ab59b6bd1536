//! A compiled program.
//!
//! Variables, labels and the arguments of functions live in a chain of frames, and a node names one
//! by how many frames lie above it.

use crate::builtin::Native;
use crate::value::{Operator, Value};

/// A node's place in its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id(usize);

pub(crate) enum Pattern {
    /// Binds the variable with this number in its [`Binder`].
    Variable(usize),
    /// Each key is computed from the value, and its part is matched in turn.
    Parts(Vec<(Id, Pattern)>),
}

/// What follows `as`.
pub(crate) struct Binder {
    pub variables: usize,
    /// The alternatives of `?//`.
    pub patterns: Vec<Pattern>,
}

impl Binder {
    /// Whether it is a single variable.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.patterns[..], [Pattern::Variable(_)])
    }
}

/// `reduce source as binder (start; update)`, or the same with `foreach`.
pub(crate) struct Fold {
    pub source: Id,
    pub binder: Binder,
    pub start: Id,
    pub update: Id,
    /// What `foreach` outputs at each step. `reduce` has none.
    pub extract: Option<Id>,
}

pub(crate) enum Node {
    Identity,
    Empty,
    Constant(Value),
    Variable(usize),
    /// A filter that was passed as an argument.
    Parameter(usize),
    Index {
        target: Id,
        key: Id,
        optional: bool,
    },
    Iterate {
        target: Id,
        optional: bool,
    },
    /// `..`.
    Descend,
    Pipe(Id, Id),
    Comma(Id, Id),
    Binary(Operator, Id, Id),
    /// `//`.
    Alternative(Id, Id),
    If(Id, Id, Id),
    Try {
        body: Id,
        handler: Id,
    },
    Collect(Id),
    Object(Vec<(Id, Id)>),
    Bind {
        source: Id,
        binder: Binder,
        body: Id,
    },
    Fold(Fold),
    Label(Id),
    Break(usize),
    /// `skip` frames lie between the caller and the definition.
    Call {
        function: usize,
        skip: usize,
        arguments: Vec<Id>,
    },
    Native(Native, Vec<Id>),
    /// `=`, or with an operator `+=` and its like.
    Assign {
        paths: Id,
        operator: Option<Operator>,
        value: Id,
    },
    /// `|=`.
    Modify {
        paths: Id,
        update: Id,
    },
    Path(Id),
    GetPath(Id),
    First(Id),
    Range([Id; 3]),
    Inputs,
}

struct Entry {
    node: Node,
    /// Whether it is sure to have at most one output.
    is_single: bool,
}

#[derive(Default)]
pub(crate) struct Program {
    nodes: Vec<Entry>,
    /// The body of each function, once it has been compiled.
    pub(super) functions: Vec<Option<Id>>,
}

impl Program {
    #[inline]
    pub(crate) fn node(&self, id: Id) -> &Node {
        &self.nodes[id.0].node
    }

    /// Whether a node has at most one output.
    #[inline]
    pub(crate) fn is_single(&self, id: Id) -> bool {
        self.nodes[id.0].is_single
    }

    #[inline]
    pub(crate) fn body(&self, function: usize) -> Id {
        self.functions[function].unwrap_or(Id(0))
    }

    pub(super) fn add(&mut self, node: Node) -> Id {
        let is_single = self.has_at_most_one_output(&node);
        self.nodes.push(Entry { node, is_single });
        Id(self.nodes.len() - 1)
    }

    fn has_at_most_one_output(&self, node: &Node) -> bool {
        let single = |ids: &[Id]| ids.iter().all(|&id| self.is_single(id));
        match node {
            Node::Identity | Node::Empty | Node::Constant(_) | Node::Variable(_) => true,
            Node::Collect(_) | Node::Modify { .. } | Node::First(_) | Node::Break(_) => true,
            Node::Parameter(_) | Node::Iterate { .. } | Node::Descend | Node::Comma(..) => false,
            Node::Label(_) | Node::Range(_) | Node::Inputs => false,
            Node::Index { target: a, key: b, .. }
            | Node::Pipe(a, b)
            | Node::Binary(_, a, b)
            | Node::Alternative(a, b)
            | Node::Try { body: a, handler: b } => single(&[*a, *b]),
            Node::If(a, b, c) => single(&[*a, *b, *c]),
            Node::Object(members) => members.iter().all(|&(key, value)| single(&[key, value])),
            Node::Bind { source, binder, body } => binder.is_plain() && single(&[*source, *body]),
            Node::Fold(fold) => fold.extract.is_none() && self.is_single(fold.start),
            Node::Call { function, .. } => {
                self.functions[*function].is_some_and(|body| self.is_single(body))
            }
            Node::Native(_, arguments) => single(arguments),
            Node::Assign { value: only, .. } | Node::Path(only) | Node::GetPath(only) => {
                single(&[*only])
            }
        }
    }
}
