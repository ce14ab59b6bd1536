//! Parses statements.

use std::collections::HashSet;

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{
    Arithmetic, Case, Channel, Comparison, Expr, ForIn, Loop, Redirection, Statement, StreamName,
};

fn ends_statement(token: &Token<'_>) -> bool {
    matches!(token, Token::Word("\n" | ";" | "}") | Token::End)
}

fn output_channel(token: &Token<'_>) -> Option<Channel> {
    match token {
        Token::Compare(Comparison::Greater) => Some(Channel::File),
        Token::Word(">>") => Some(Channel::Append),
        Token::Word("|") => Some(Channel::Pipe),
        Token::Word("|&") => Some(Channel::Coprocess),
        _ => None,
    }
}

/// A `)` ends a `print` that is the step of a `for`.
fn ends_arguments(token: &Token<'_>) -> bool {
    ends_statement(token) || output_channel(token).is_some() || *token == Token::Word(")")
}

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<Statement> {
        self.expect("{")?;
        let body = self.statements()?;
        self.expect("}")?;
        Ok(body)
    }

    fn statements(&mut self) -> Parsed<Statement> {
        let mut statements = Vec::new();
        loop {
            while self.eat("\n") || self.eat(";") {}
            if matches!(self.peek(), Token::Word("}" | "case" | "default")) {
                return Ok(Statement::Block(statements));
            }
            statements.push((self.offset(), self.statement()?));
        }
    }

    fn statement(&mut self) -> Parsed<Statement> {
        self.skip_newlines();
        let statement = self.nested(|parser| match parser.peek() {
            Token::Word("{") => parser.block(),
            Token::Word(";") => {
                parser.at += 1;
                Ok(Statement::Block(Vec::new()))
            }
            Token::Word("if") => parser.conditional(),
            Token::Word("while") => parser.while_loop(),
            Token::Word("do") => parser.do_loop(),
            Token::Word("for") => parser.for_loop(),
            Token::Word("switch") => parser.switch(),
            _ => parser.terminated(),
        })?;
        Ok(if self.is_deep() { Statement::Deep(Box::new(statement)) } else { statement })
    }

    /// A keyword and the expression in parentheses after it.
    fn header(&mut self, keyword: &'static str) -> Parsed<Expr> {
        self.expect(keyword)?;
        self.expect("(")?;
        let test = self.expression()?;
        self.expect(")")?;
        Ok(test)
    }

    fn conditional(&mut self) -> Parsed<Statement> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.header("if")?, self.statement()?));
            self.skip_newlines();
            if !self.eat("else") {
                return Ok(Statement::If(arms, None));
            }
            if !self.sees("if") {
                return Ok(Statement::If(arms, Some(Box::new(self.statement()?))));
            }
        }
    }

    fn loop_body(&mut self) -> Parsed<Statement> {
        self.loops += 1;
        let body = self.statement();
        self.loops -= 1;
        body
    }

    fn while_loop(&mut self) -> Parsed<Statement> {
        let test = Some(self.header("while")?);
        let body = self.loop_body()?;
        Ok(Statement::Loop(Box::new(Loop { test_first: true, test, step: None, body })))
    }

    fn do_loop(&mut self) -> Parsed<Statement> {
        self.expect("do")?;
        let body = self.loop_body()?;
        self.skip_newlines();
        let test = Some(self.header("while")?);
        self.eat(";");
        Ok(Statement::Loop(Box::new(Loop { test_first: false, test, step: None, body })))
    }

    fn for_loop(&mut self) -> Parsed<Statement> {
        let offset = self.offset();
        self.at += 1;
        self.expect("(")?;
        self.apply_shadowing();
        if matches!((self.peek(), self.ahead(1)), (Token::Name(_), Token::Word("in"))) {
            let key = self.named_place()?;
            self.at += 1;
            let array = self.array_path()?;
            self.expect(")")?;
            let body = self.loop_body()?;
            return Ok(Statement::ForIn(Box::new(ForIn { key, array, body })));
        }
        let start = self.clause(";", Self::simple)?;
        let test = self.clause(";", Self::expression)?;
        let step = self.clause(")", Self::simple)?;
        let body = self.loop_body()?;
        let repeat = Statement::Loop(Box::new(Loop { test_first: true, test, step, body }));
        let mut statements = Vec::new();
        if let Some(start) = start {
            statements.push((offset, start));
        }
        statements.push((offset, repeat));
        Ok(Statement::Block(statements))
    }

    /// One of the three parts in the head of a `for`, with the mark that ends it.
    fn clause<T>(
        &mut self,
        end: &'static str,
        parse: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.skip_newlines();
        let clause = if self.sees(end) { None } else { Some(parse(self)?) };
        self.expect(end)?;
        Ok(clause)
    }

    fn switch(&mut self) -> Parsed<Statement> {
        let subject = self.header("switch")?;
        self.skip_newlines();
        self.expect("{")?;
        let mut cases = Vec::new();
        let mut seen = HashSet::new();
        self.switches += 1;
        while !self.eat("}") {
            let label = if self.eat("default") { None } else { Some(self.label()?) };
            let spelling = self.label_spelling(label.as_ref());
            if !seen.insert(spelling) {
                return Err(self.error("duplicate case values in switch body"));
            }
            self.expect(":")?;
            cases.push(Case { label, body: self.statements()? });
        }
        self.switches -= 1;
        Ok(Statement::Switch(subject, cases))
    }

    /// A text that two labels share only if they are duplicates.
    fn label_spelling(&self, label: Option<&Expr>) -> String {
        match label {
            Some(Expr::Number(number)) => format!("{:?}", number.to_string()),
            Some(Expr::Text(text)) => format!("{text:?}"),
            Some(Expr::Regex(index)) => format!("/{:?}/", self.program.regexes[*index].source),
            _ => "default".to_owned(),
        }
    }

    fn label(&mut self) -> Parsed<Expr> {
        self.expect("case")?;
        if *self.peek() == Token::Arithmetic(Arithmetic::Add) {
            self.at += 1;
        }
        match self.expression()? {
            Expr::TypedRegex(index) => Ok(Expr::Regex(index)),
            label @ (Expr::Number(_) | Expr::Text(_) | Expr::Regex(_)) => Ok(label),
            _ => Err(self.unexpected()),
        }
    }

    /// A statement that needs a `;`, a newline or a `}` after it.
    fn terminated(&mut self) -> Parsed<Statement> {
        let statement = match *self.peek() {
            Token::Word(
                word @ ("break" | "continue" | "next" | "nextfile" | "exit" | "return"),
            ) => self.jump(word)?,
            _ => self.simple()?,
        };
        if !ends_statement(self.peek()) {
            return Err(self.unexpected());
        }
        self.eat(";");
        Ok(statement)
    }

    fn jump(&mut self, word: &str) -> Parsed<Statement> {
        let allowed = match word {
            "break" => self.loops + self.switches > 0,
            "continue" => self.loops > 0,
            "next" => self.section.is_empty(),
            "nextfile" => ["", "BEGINFILE"].contains(&self.section),
            "return" => self.function.is_some(),
            _ => true,
        };
        if !allowed {
            return Err(self.error(format!("`{word}' is not allowed here")));
        }
        self.at += 1;
        Ok(match word {
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "next" => Statement::Next,
            "nextfile" => Statement::NextFile,
            "return" => Statement::Return(self.optional_value()?),
            _ => Statement::Exit(self.optional_value()?),
        })
    }

    fn optional_value(&mut self) -> Parsed<Option<Expr>> {
        if ends_statement(self.peek()) {
            return Ok(None);
        }
        Ok(Some(self.expression()?))
    }

    fn simple(&mut self) -> Parsed<Statement> {
        if self.eat("print") {
            self.print(Statement::Print)
        } else if self.eat("printf") {
            self.print(Statement::Printf)
        } else if self.eat("delete") {
            let parenthesized = self.eat("(");
            let mut array = self.array_path()?;
            if parenthesized {
                self.expect(")")?;
            }
            let key = array.within.pop().map(Box::new);
            Ok(Statement::Delete(array, key))
        } else {
            self.expression().map(Statement::Expr)
        }
    }

    /// Whether one pair of parentheses holds all the arguments of a `print`.
    fn sees_whole_list(&self) -> bool {
        if !self.sees("(") {
            return false;
        }
        let mut open = 1;
        let mut ahead = 1;
        while open > 0 {
            match self.ahead(ahead) {
                Token::Word("(") => open += 1,
                Token::Word(")") => open -= 1,
                token if ends_statement(token) => return false,
                _ => {}
            }
            ahead += 1;
        }
        ends_arguments(self.ahead(ahead))
    }

    fn print(&mut self, make: fn(Vec<Expr>, Redirection) -> Statement) -> Parsed<Statement> {
        self.in_print = true;
        let arguments = if ends_arguments(self.peek()) {
            Vec::new()
        } else if self.sees_whole_list() {
            self.enclosed("(", ")")?
        } else {
            self.list()?
        };
        let mut redirection = None;
        if let Some(channel) = output_channel(self.peek()) {
            self.at += 1;
            redirection = Some(Box::new(StreamName { channel, name: self.expression()? }));
        }
        self.in_print = false;
        Ok(make(arguments, redirection))
    }
}
