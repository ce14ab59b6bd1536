//! Finds what a name means: something in scope, or a builtin.

use std::mem;

use super::lexer::{Kind, Lexer};
use super::parser::{Parsed, Parser};
use super::{Id, Node};
use crate::builtin::{defined, native};
use crate::value::Value;

#[derive(Clone)]
pub(super) enum Meaning {
    /// What the frame with this number holds.
    Frame(usize),
    /// A function, and how many frames there were at its definition.
    Function(usize, usize),
    Data(Value),
}

/// The names that can be seen, written as `$variable`, `*$label` or `function/arity`.
#[derive(Default)]
pub(super) struct Scope {
    pub names: Vec<(String, Meaning)>,
    frames: usize,
}

impl Scope {
    pub(super) fn mark(&self) -> (usize, usize) {
        (self.names.len(), self.frames)
    }

    pub(super) fn restore(&mut self, (names, frames): (usize, usize)) {
        self.names.truncate(names);
        self.frames = frames;
    }

    /// Gives a name to a new frame.
    pub(super) fn bind(&mut self, name: String) {
        self.names.push((name, Meaning::Frame(self.frames)));
        self.frames += 1;
    }

    pub(super) fn define(&mut self, name: String, function: usize) {
        self.names.push((name, Meaning::Function(function, self.frames)));
    }

    fn find(&self, name: &str) -> Option<Meaning> {
        self.names.iter().rfind(|(each, _)| each == name).map(|(_, meaning)| meaning.clone())
    }

    fn above(&self, frame: usize) -> usize {
        self.frames - 1 - frame
    }
}

impl Parser<'_> {
    pub(super) fn variable(&mut self) -> Parsed {
        let token = self.lexer.clone();
        let name = self.take(Kind::Variable)?;
        let node = match self.scope.find(&name) {
            Some(Meaning::Frame(frame)) => Node::Variable(self.scope.above(frame)),
            Some(Meaning::Data(value)) => Node::Constant(value),
            _ if name == "$__loc__" => {
                let place = [("file", "<top-level>".into()), ("line", token.line().into())];
                Node::Constant(Value::object(place))
            }
            _ => match self.library.variables.get(&name[1..]) {
                Some(value) => Node::Constant(value.clone()),
                None => return Err(token.fault(&format!("{name} is not defined"))),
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
            _ => Err(token.fault(&format!("$*label-{} is not defined", &name[1..]))),
        }
    }

    pub(super) fn call(&mut self, token: &Lexer, arguments: Vec<Id>) -> Parsed<Node> {
        let name = format!("{}/{}", token.text(), arguments.len());
        let (function, frames) = match self.scope.find(&name) {
            Some(Meaning::Frame(frame)) => return Ok(Node::Parameter(self.scope.above(frame))),
            Some(Meaning::Function(function, frames)) => (function, frames),
            _ => {
                if let Some(node) = self.primitive(token.text(), &arguments) {
                    return Ok(node);
                }
                if let Some(native) = native(&name) {
                    return Ok(Node::Native(native, arguments));
                }
                let undefined = || token.fault(&format!("{name} is not defined"));
                (self.prelude_function(defined(&name).ok_or_else(undefined)?)?, 0)
            }
        };
        Ok(Node::Call { function, skip: self.scope.frames - frames, arguments })
    }

    /// Compiles a function of the prelude on its first use.
    fn prelude_function(&mut self, source: &'static str) -> Parsed<usize> {
        if let Some(&function) = self.prelude.get(source) {
            return Ok(function);
        }
        let outer = (mem::replace(&mut self.lexer, Lexer::new(source)), mem::take(&mut self.scope));
        let function = self.definition()?;
        (self.lexer, self.scope) = outer;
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
