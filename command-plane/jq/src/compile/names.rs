//! Finds what a name means: something in scope, or a builtin.

use super::lexer::{Kind, Lexer};
use super::parser::{Parsed, Parser};
use super::{Id, Node};
use crate::builtin::{defined, native};
use crate::value::Value;

#[derive(Clone)]
pub(super) enum Meaning {
    /// What the frame with this number holds.
    Frame(usize),
    Function {
        function: usize,
        /// How many frames there were at its definition.
        frames: usize,
    },
    Data(Value),
}

#[derive(Clone)]
pub(super) struct Name {
    /// `$variable`, `*$label` or `function/arity`.
    pub spelling: String,
    pub meaning: Meaning,
}

/// The names that can be seen, the innermost last.
#[derive(Default)]
pub(super) struct Scope {
    pub names: Vec<Name>,
    frames: usize,
}

/// A state of a [`Scope`] that it can return to.
pub(super) struct ScopeMark {
    names: usize,
    frames: usize,
}

impl Scope {
    pub(super) fn mark(&self) -> ScopeMark {
        ScopeMark { names: self.names.len(), frames: self.frames }
    }

    pub(super) fn restore(&mut self, mark: ScopeMark) {
        self.names.truncate(mark.names);
        self.frames = mark.frames;
    }

    pub(super) fn add(&mut self, spelling: String, meaning: Meaning) {
        self.names.push(Name { spelling, meaning });
    }

    /// Gives a name to a new frame.
    pub(super) fn bind(&mut self, name: String) {
        self.add(name, Meaning::Frame(self.frames));
        self.frames += 1;
    }

    pub(super) fn define(&mut self, name: String, function: usize) {
        self.add(name, Meaning::Function { function, frames: self.frames });
    }

    fn find(&self, spelling: &str) -> Option<Meaning> {
        let name = self.names.iter().rfind(|name| name.spelling == spelling)?;
        Some(name.meaning.clone())
    }

    /// How many frames lie above `frame`.
    fn above(&self, frame: usize) -> usize {
        self.frames - 1 - frame
    }
}

impl Parser<'_> {
    /// Notes an undefined name. The node stands in for it in a function that is never used.
    fn undefined(&mut self, token: &Lexer, name: &str) -> Node {
        self.usage.note_undefined(token, name);
        Node::Empty
    }

    pub(super) fn variable(&mut self) -> Parsed {
        let token = self.lexer.clone();
        let name = self.take(Kind::Variable)?;
        let node = match self.scope.find(&name) {
            Some(Meaning::Frame(frame)) => Node::Variable(self.scope.above(frame)),
            Some(Meaning::Data(value)) => Node::Constant(value),
            _ if name == "$__loc__" => {
                let place = [("file", token.file_name().into()), ("line", token.line().into())];
                Node::Constant(Value::object(place))
            }
            _ => match self.library.variables.get(&name[1..]) {
                Some(value) => Node::Constant(value.clone()),
                None => self.undefined(&token, &name),
            },
        };
        Ok(self.add(node))
    }

    /// What follows `break`.
    pub(super) fn jump(&mut self) -> Parsed<Node> {
        let token = self.lexer.clone();
        let name = self.take(Kind::Variable)?;
        match self.scope.find(&format!("*{name}")) {
            Some(Meaning::Frame(frame)) => Ok(Node::Break(self.scope.above(frame))),
            _ => Ok(self.undefined(&token, &format!("$*label-{}", &name[1..]))),
        }
    }

    pub(super) fn call(&mut self, token: &Lexer, arguments: Vec<Id>) -> Parsed<Node> {
        let name = format!("{}/{}", token.text(), arguments.len());
        match self.scope.find(&name) {
            Some(Meaning::Frame(frame)) => return Ok(Node::Parameter(self.scope.above(frame))),
            Some(Meaning::Function { function, frames }) => {
                self.usage.note_call(function);
                return Ok(Node::Call { function, skip: self.scope.frames - frames, arguments });
            }
            _ => {}
        }
        if let Some(node) = self.primitive(token.text(), &arguments) {
            return Ok(node);
        }
        if let Some(native) = native(&name) {
            return Ok(Node::Native(native, arguments));
        }
        let Some(source) = defined(&name) else { return Ok(self.undefined(token, &name)) };
        let function = self.prelude_function(source)?;
        Ok(Node::Call { function, skip: self.scope.frames, arguments })
    }

    /// Compiles a function of the prelude on its first use.
    fn prelude_function(&mut self, source: &'static str) -> Parsed<usize> {
        if let Some(&function) = self.prelude.get(source) {
            return Ok(function);
        }
        let function = self.in_other_source(Lexer::new(source), Self::definition)?;
        self.prelude.insert(source, function);
        Ok(function)
    }

    /// The builtins that are nodes. [`crate::builtin`] lists their names.
    fn primitive(&mut self, name: &str, arguments: &[Id]) -> Option<Node> {
        Some(match (name, arguments) {
            ("null", []) => Node::Constant(Value::Null),
            ("true" | "false", []) => Node::Constant((name == "true").into()),
            ("empty", []) => Node::Empty,
            ("recurse", []) => Node::Descend,
            ("inputs", []) => Node::Inputs,
            ("path", &[paths]) => Node::Path(paths),
            ("getpath", &[path]) => Node::GetPath(path),
            ("first", &[source]) => Node::First(source),
            ("range", &[end]) => Node::Range([self.constant(0), end, self.constant(1)]),
            ("range", &[start, end]) => Node::Range([start, end, self.constant(1)]),
            ("range", &[start, end, step]) => Node::Range([start, end, step]),
            ("select", &[test]) => Node::If(test, self.add(Node::Identity), self.add(Node::Empty)),
            ("map", &[each]) => {
                let target = self.add(Node::Identity);
                let items = self.add(Node::Iterate { target, optional: false });
                Node::Collect(self.add(Node::Pipe(items, each)))
            }
            _ => return None,
        })
    }
}
