//! Parses one line at a time, with whatever blocks start in it.

use mirage_runtime::{Budget, Error};

use super::number::{Fault, Outcome};
use super::scanner::{Scanner, Token};
use super::tree::{Expr, Function, Local, Loop, Names, Place, Statement, Unary};

/// Dropping a tree recurses, and must fit any thread's stack.
const MAX_DEPTH: usize = 500;

/// The binary operators, loosest first. `!` binds between the second and the third of these, and an
/// assignment between the third and the fourth.
const LEVELS: [&[&str]; 6] =
    [&["||"], &["&&"], &["<", "<=", "==", "!=", ">=", ">"], &["+", "-"], &["*", "/", "%"], &["^"]];
const COMPARISON: usize = 2;
const SUM: usize = 3;

pub(super) struct Parser<'a> {
    scanner: Scanner,
    next: Option<Token>,
    pub names: &'a mut Names,
    budget: &'a Budget,
    depth: usize,
    loops: usize,
    in_function: bool,
    /// How many braces are open.
    braces: usize,
}

fn syntax_error<T>() -> Outcome<T> {
    Err("syntax error".into())
}

/// Replaces the escapes of `print`. An unknown one is dropped.
fn unescape(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.iter();
    let mut plain = Vec::new();
    while let Some(&byte) = bytes.next() {
        if byte != b'\\' {
            plain.push(byte);
            continue;
        }
        plain.push(match bytes.next() {
            Some(b'a') => b'\x07',
            Some(b'b') => b'\x08',
            Some(b'f') => b'\x0c',
            Some(b'n') => b'\n',
            Some(b'q') => b'"',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'\\') => b'\\',
            _ => continue,
        });
    }
    plain
}

impl<'a> Parser<'a> {
    pub(super) fn new(scanner: Scanner, names: &'a mut Names, budget: &'a Budget) -> Self {
        Self {
            scanner,
            next: None,
            names,
            budget,
            depth: 0,
            loops: 0,
            in_function: false,
            braces: 0,
        }
    }

    fn peek(&mut self) -> Outcome<&Token> {
        let token = self.take()?;
        Ok(self.next.insert(token))
    }

    fn take(&mut self) -> Outcome<Token> {
        match self.next.take() {
            Some(token) => Ok(token),
            None => self.scanner.token(),
        }
    }

    fn eat_any(&mut self, marks: &[&str]) -> Outcome<Option<&'static str>> {
        let &Token::Mark(mark) = self.peek()? else { return Ok(None) };
        if !marks.contains(&mark) {
            return Ok(None);
        }
        self.next = None;
        Ok(Some(mark))
    }

    fn eat(&mut self, mark: &str) -> Outcome<bool> {
        Ok(self.eat_any(&[mark])?.is_some())
    }

    fn expect(&mut self, mark: &str) -> Outcome<()> {
        if self.eat(mark)? { Ok(()) } else { syntax_error() }
    }

    fn name(&mut self) -> Outcome<usize> {
        let Token::Name(name) = self.peek()?.clone() else { return syntax_error() };
        self.next = None;
        Ok(self.names.number(name))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            return Err("nested too deeply".into());
        }
        self.depth += 1;
        let parsed = self.budget.nest(0, || parse(self));
        self.depth -= 1;
        parsed
    }

    /// Skips the rest of a line that has an error, and of its open blocks. Returns its number.
    pub(super) fn recover(&mut self) -> Result<usize, Error> {
        let line = self.scanner.line;
        while self.braces > 0 {
            match self.take() {
                Ok(Token::Mark("{")) => self.braces += 1,
                Ok(Token::Mark("}")) => self.braces -= 1,
                Ok(Token::End) => self.braces = 0,
                Err(Fault::End(error)) => return Err(error),
                _ => {}
            }
        }
        self.scanner.skip_line();
        self.next = None;
        self.loops = 0;
        self.in_function = false;
        Ok(line)
    }

    /// The next line, or `None` at the end. As in GNU's, a line needs its newline.
    pub(super) fn line(&mut self) -> Outcome<Option<Statement>> {
        if *self.peek()? == Token::End {
            return Ok(None);
        }
        if self.eat("define")? {
            return self.definition().map(Some);
        }
        self.statements(&[";"], "\n").map(Some)
    }

    fn statements(&mut self, separators: &[&str], end: &'static str) -> Outcome<Statement> {
        let mut statements = Vec::new();
        loop {
            while self.eat_any(separators)?.is_some() {}
            if self.eat(end)? {
                if end == "}" {
                    self.braces -= 1;
                }
                return Ok(Statement::Block(statements));
            }
            statements.push(self.statement()?);
            if self.eat_any(separators)?.is_none() && *self.peek()? != Token::Mark(end) {
                return syntax_error();
            }
        }
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list that may be empty, and the `)` after it.
    fn enclosed<T>(&mut self, item: fn(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let items = if *self.peek()? == Token::Mark(")") { Vec::new() } else { self.list(item)? };
        self.expect(")")?;
        Ok(items)
    }

    fn local(&mut self) -> Outcome<Local> {
        let by_reference = self.eat("*")?;
        let name = self.name()?;
        if !self.eat("[")? {
            return if by_reference { syntax_error() } else { Ok(Local::Variable(name)) };
        }
        self.expect("]")?;
        Ok(if by_reference { Local::Reference(name) } else { Local::Array(name) })
    }

    fn definition(&mut self) -> Outcome<Statement> {
        let is_void = self.eat("void")?;
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.enclosed(Self::local)?;
        while self.eat("\n")? {}
        self.expect("{")?;
        self.braces = 1;
        self.in_function = true;
        while self.eat("\n")? {}
        let autos = if self.eat("auto")? { self.list(Self::local)? } else { Vec::new() };
        let body = self.statements(&[";", "\n"], "}")?;
        self.in_function = false;
        Ok(Statement::Define(name, Function { parameters, autos, body, is_void }.into()))
    }

    /// The statement that another one governs.
    fn body(&mut self) -> Outcome<Statement> {
        self.eat("\n")?;
        self.statement()
    }

    fn statement(&mut self) -> Outcome<Statement> {
        self.nested(|this| match this.take()? {
            Token::Text(text) => Ok(Statement::Text(text)),
            Token::Mark("{") => {
                this.braces += 1;
                this.statements(&[";", "\n"], "}")
            }
            Token::Mark("if") => {
                let test = this.parenthesized()?;
                let yes = this.body()?.into();
                let no = if this.eat("else")? { Some(this.body()?.into()) } else { None };
                Ok(Statement::If(test, yes, no))
            }
            Token::Mark("while") => {
                let test = this.parenthesized()?;
                let body = this.loop_body()?;
                Ok(Statement::Loop(Box::new(Loop {
                    start: None,
                    test: Some(test),
                    step: None,
                    body,
                })))
            }
            Token::Mark("for") => {
                this.expect("(")?;
                let start = this.clause(";")?;
                let test = this.clause(";")?;
                let step = this.clause(")")?;
                let body = this.loop_body()?;
                Ok(Statement::Loop(Box::new(Loop { start, test, step, body })))
            }
            Token::Mark("print") => this.list(Self::print_item).map(Statement::Block),
            Token::Mark("break") if this.loops > 0 => Ok(Statement::Break),
            Token::Mark("continue") if this.loops > 0 => Ok(Statement::Continue),
            Token::Mark("return") if this.in_function => match this.peek()? {
                Token::Mark(";" | "\n" | "}" | "else") => Ok(Statement::Return(None)),
                _ => this.expression().map(|value| Statement::Return(Some(value))),
            },
            Token::Mark("halt") => Ok(Statement::Halt),
            Token::Mark("quit") => Err(Error::Exit(0).into()),
            Token::Mark(word @ ("limits" | "warranty")) => {
                Err(Fault::Message(format!("{word} is not supported")))
            }
            other => {
                this.next = Some(other);
                this.expression().map(Statement::Expr)
            }
        })
    }

    fn print_item(&mut self) -> Outcome<Statement> {
        let Token::Text(text) = self.peek()?.clone() else {
            return self.expression().map(Statement::Print);
        };
        self.next = None;
        Ok(Statement::Text(unescape(&text)))
    }

    fn loop_body(&mut self) -> Outcome<Statement> {
        self.loops += 1;
        let body = self.body()?;
        self.loops -= 1;
        Ok(body)
    }

    /// An expression that may be missing, and the mark after it.
    fn clause(&mut self, end: &'static str) -> Outcome<Option<Expr>> {
        let clause =
            if *self.peek()? == Token::Mark(end) { None } else { Some(self.expression()?) };
        self.expect(end)?;
        Ok(clause)
    }

    fn parenthesized(&mut self) -> Outcome<Expr> {
        self.expect("(")?;
        match self.clause(")")? {
            Some(inner) => Ok(inner),
            None => syntax_error(),
        }
    }

    fn expression(&mut self) -> Outcome<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Outcome<Expr> {
        let Some(marks) = LEVELS.get(level) else { return self.nested(Self::operand) };
        let first = self.binary(level + 1)?;
        let mut rest = Vec::new();
        while let Some(mark) = self.eat_any(marks)? {
            // Only `^` groups to the right.
            let right_level = if mark == "^" { level } else { level + 1 };
            rest.push((mark, self.nested(|this| this.binary(right_level))?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(first.into(), rest) })
    }

    fn operand(&mut self) -> Outcome<Expr> {
        match self.take()? {
            Token::Number(digits) => Ok(Expr::Constant(digits)),
            Token::Name(name) => self.named_operand(name),
            Token::Mark("-") => Ok(Expr::Unary(Unary::Negate, self.nested(Self::operand)?.into())),
            Token::Mark("!") => Ok(Expr::Unary(Unary::Not, self.binary(COMPARISON)?.into())),
            Token::Mark("(") => self.group(),
            Token::Mark(mark @ ("++" | "--")) => {
                let Expr::Place(place) = self.nested(Self::operand)? else { return syntax_error() };
                Ok(Expr::Step { place, is_decrement: mark == "--", is_postfix: false })
            }
            Token::Mark("read") => {
                self.expect("(")?;
                self.expect(")")?;
                Ok(Expr::Read)
            }
            Token::Mark(name @ ("length" | "sqrt" | "scale"))
                if *self.peek()? == Token::Mark("(") =>
            {
                let function = match name {
                    "length" => Unary::Length,
                    "sqrt" => Unary::SquareRoot,
                    _ => Unary::Scale,
                };
                Ok(Expr::Unary(function, self.parenthesized()?.into()))
            }
            Token::Mark("scale") => self.with_suffix(Place::Scale),
            Token::Mark("ibase") => self.with_suffix(Place::InputBase),
            Token::Mark("obase") => self.with_suffix(Place::OutputBase),
            Token::Mark("last" | ".") => self.with_suffix(Place::Last),
            other => {
                self.next.get_or_insert(other);
                syntax_error()
            }
        }
    }

    /// What follows a `(`. In a function it may be empty, for the sake of `return ()`.
    fn group(&mut self) -> Outcome<Expr> {
        let inner = match self.clause(")")? {
            Some(inner) => inner,
            None if self.in_function => Expr::Constant("0".into()),
            None => return syntax_error(),
        };
        Ok(Expr::Unary(Unary::Parentheses, inner.into()))
    }

    /// A variable, a call, an element or a whole array.
    fn named_operand(&mut self, name: String) -> Outcome<Expr> {
        let name = self.names.number(name);
        if self.eat("(")? {
            return Ok(Expr::Call(name, self.enclosed(Self::expression)?));
        }
        if !self.eat("[")? {
            return self.with_suffix(Place::Variable(name));
        }
        match self.clause("]")? {
            Some(index) => self.with_suffix(Place::Element(name, index.into())),
            None => Ok(Expr::Array(name)),
        }
    }

    /// `place`, with the step or the assignment that may follow it.
    fn with_suffix(&mut self, place: Place) -> Outcome<Expr> {
        if let Some(mark) = self.eat_any(&["++", "--"])? {
            return Ok(Expr::Step { place, is_decrement: mark == "--", is_postfix: true });
        }
        let operator = match self.eat_any(&["=", "+=", "-=", "*=", "/=", "%=", "^="])? {
            None => return Ok(Expr::Place(place)),
            Some("=") => None,
            Some(mark) => Some(mark.trim_end_matches('=')),
        };
        Ok(Expr::Assign { place, operator, value: self.binary(SUM)?.into() })
    }
}
