//! The compiler's state, and the operators.

use mirage_runtime::{Budget, Stop};

use super::lexer::{Kind, Lexer};
use super::library::ModuleFile;
use super::modules::Module;
use super::names::Scope;
use super::usage::Usage;
use super::{Id, Library, Node, Program};
use crate::value::{Operator, Value};

/// Why a program is refused.
pub(crate) enum Fault {
    /// A message of several lines, which shows the place.
    Invalid(String),
    Stop(Stop),
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

pub(super) type Parsed<T = Id> = Result<T, Fault>;

pub(super) struct Parser<'a> {
    pub lexer: Lexer,
    pub program: Program,
    pub scope: Scope,
    /// The functions of the prelude that have been compiled, by name and arity.
    pub prelude: foldhash::HashMap<&'static str, usize>,
    /// The modules that have been imported, by path.
    pub modules: foldhash::HashMap<String, Module>,
    pub usage: Usage,
    pub library: &'a Library<'a>,
    budget: &'a Budget,
    depth: usize,
}

/// Compiles a program, and returns it with its first node.
pub(crate) fn compile(
    source: &str,
    library: &Library<'_>,
    budget: &Budget,
) -> Parsed<(Program, Id)> {
    let new_parser = || Parser::new(Lexer::new(source), library, budget);
    let compiled = new_parser().main_program(None);
    // Looking for `~/.jq` costs a call, which a program that compiles without it is spared.
    if matches!(compiled, Err(Fault::Invalid(_)))
        && let Some(definitions) = library.home_definitions()?
    {
        return new_parser().main_program(Some(definitions));
    }
    compiled
}

/// How a run of operators of one level is grouped.
#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    Left,
    Right,
    /// One operator may not follow another.
    Forbidden,
}

/// The binary operators below the comma, loosest first.
const LEVELS: [(Grouping, &[&str]); 7] = [
    (Grouping::Right, &["//"]),
    (Grouping::Forbidden, &["=", "|=", "+=", "-=", "*=", "/=", "%=", "//="]),
    (Grouping::Left, &["or"]),
    (Grouping::Left, &["and"]),
    (Grouping::Forbidden, &["==", "!=", "<", "<=", ">", ">="]),
    (Grouping::Left, &["+", "-"]),
    (Grouping::Left, &["*", "/", "%"]),
];

/// What a comma means in a pipeline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commas {
    JoinOutputs,
    /// The pipeline is the value of an object's member.
    End,
}

fn operator(mark: &str) -> Option<Operator> {
    Some(match mark {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        "==" => Operator::Equal,
        "!=" => Operator::Unequal,
        "<" => Operator::Less,
        "<=" => Operator::AtMost,
        ">" => Operator::Greater,
        ">=" => Operator::AtLeast,
        "//" => Operator::Default,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn new(lexer: Lexer, library: &'a Library<'a>, budget: &'a Budget) -> Self {
        Self {
            lexer,
            program: Program::default(),
            scope: Scope::default(),
            prelude: Default::default(),
            modules: Default::default(),
            usage: Usage::default(),
            library,
            budget,
            depth: 0,
        }
    }

    fn main_program(mut self, home_definitions: Option<ModuleFile>) -> Parsed<(Program, Id)> {
        if let Some(file) = home_definitions {
            self.import_module(&file, None)?;
        }
        self.imports()?;
        self.definitions()?;
        if self.lexer.kind == Kind::End {
            return Err(Fault::Invalid("Top-level program not given (try \".\")".to_owned()));
        }
        let main = self.query()?;
        self.expect_end()?;
        self.usage.check()?;
        Ok((self.program, main))
    }

    pub(super) fn expect_end(&self) -> Parsed<()> {
        if self.lexer.kind == Kind::End { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn add(&mut self, node: Node) -> Id {
        self.program.add(node)
    }

    pub(super) fn constant(&mut self, value: impl Into<Value>) -> Id {
        self.add(Node::Constant(value.into()))
    }

    pub(super) fn sees(&self, text: &str) -> bool {
        self.lexer.text() == text
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        if !self.sees(text) {
            return false;
        }
        self.lexer.advance();
        true
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// The text of the next token, which must be of this kind.
    pub(super) fn take(&mut self, kind: Kind) -> Parsed<String> {
        if self.lexer.kind != kind {
            return Err(self.unexpected());
        }
        let text = self.lexer.text().to_owned();
        self.lexer.advance();
        Ok(text)
    }

    pub(super) fn unexpected(&self) -> Fault {
        self.lexer.fault(&match self.lexer.kind {
            Kind::End => "syntax error, unexpected end of file".to_owned(),
            _ => format!("syntax error, unexpected '{}'", self.lexer.text()),
        })
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.budget.check()?;
        self.depth += 1;
        let parsed = self.budget.nest(self.depth, || parse(self));
        self.depth -= 1;
        parsed
    }

    /// Items with `separator` between them, up to and including `end`.
    pub(super) fn list<T>(
        &mut self,
        separator: &str,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            // Only an object may have a trailing separator.
            if end == "}" && self.sees(end) {
                break;
            }
            items.push(item(self)?);
        }
        self.expect(end)?;
        Ok(items)
    }

    /// A whole filter.
    pub(super) fn query(&mut self) -> Parsed {
        self.pipeline(Commas::JoinOutputs)
    }

    pub(super) fn query_until(&mut self, end: &str) -> Parsed {
        let query = self.query()?;
        self.expect(end)?;
        Ok(query)
    }

    /// Stages with `|` between them.
    pub(super) fn pipeline(&mut self, commas: Commas) -> Parsed {
        self.nested(|this| {
            let left = this.comma_list(commas)?;
            if !this.eat("|") {
                return Ok(left);
            }
            let right = this.pipeline(commas)?;
            Ok(this.add(Node::Pipe(left, right)))
        })
    }

    /// The list nests to the right, so that the evaluator can step through it in a loop.
    fn comma_list(&mut self, commas: Commas) -> Parsed {
        let mut earlier = Vec::new();
        let mut list = self.stage(commas)?;
        while commas == Commas::JoinOutputs && self.eat(",") {
            earlier.push(list);
            list = self.stage(commas)?;
        }
        while let Some(first) = earlier.pop() {
            list = self.add(Node::Comma(first, list));
        }
        Ok(list)
    }

    /// An expression, or something that opens a scope over all that follows.
    fn stage(&mut self, commas: Commas) -> Parsed {
        let outer = self.scope.mark();
        let node = if self.sees("def") {
            self.definitions()?;
            self.pipeline(commas)?
        } else if self.eat("label") {
            let name = self.take(Kind::Variable)?;
            self.expect("|")?;
            self.scope.bind(format!("*{name}"));
            let body = self.pipeline(commas)?;
            self.add(Node::Label(body))
        } else {
            let source = self.expression()?;
            if !self.eat("as") {
                return Ok(source);
            }
            let (binder, names) = self.binder()?;
            self.expect("|")?;
            for name in names {
                self.scope.bind(name);
            }
            let body = self.pipeline(commas)?;
            self.add(Node::Bind { source, binder, body })
        };
        self.scope.restore(outer);
        Ok(node)
    }

    pub(super) fn expression(&mut self) -> Parsed {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(&(grouping, marks)) = LEVELS.get(level) else { return self.term() };
        let right_level = if grouping == Grouping::Right { level } else { level + 1 };
        let mut left = self.binary(level + 1)?;
        while let Some(&mark) = marks.iter().find(|mark| self.sees(mark)) {
            self.lexer.advance();
            let right = self.nested(|this| this.binary(right_level))?;
            left = self.operation(left, mark, right);
            if grouping == Grouping::Forbidden {
                break;
            }
        }
        Ok(left)
    }

    fn operation(&mut self, left: Id, mark: &str, right: Id) -> Id {
        let node = match (mark, operator(mark)) {
            ("//", _) => Node::Alternative(left, right),
            ("|=", _) => Node::Modify { paths: left, update: right },
            ("and" | "or", _) => {
                let yes = self.constant(true);
                let no = self.constant(false);
                let rest = self.add(Node::If(right, yes, no));
                if mark == "or" { Node::If(left, yes, rest) } else { Node::If(left, rest, no) }
            }
            (_, Some(operator)) => Node::Binary(operator, left, right),
            (_, None) => {
                let operator = operator(mark.trim_end_matches('='));
                Node::Assign { paths: left, operator, value: right }
            }
        };
        self.add(node)
    }
}

impl Lexer {
    /// A fault at this token, in jq's layout.
    pub(super) fn fault(&self, message: &str) -> Fault {
        let before = &self.source[..self.start];
        let from = before.rfind('\n').map_or(0, |at| at + 1);
        let text = self.source[from..].lines().next().unwrap_or_default();
        let file = self.file_name();
        let line = self.line();
        let column = self.start - from;
        let marks = " ".repeat(column) + &"^".repeat(self.text().len().max(1));
        Fault::Invalid(format!(
            "{message} at {file}, line {line}, column {}:\n    {text}\n    {marks}",
            column + 1
        ))
    }

    pub(super) fn line(&self) -> usize {
        1 + self.source[..self.start].matches('\n').count()
    }
}
