//! Parses what operators work on: constants, places, calls and `getline`.

use super::expression::Level;
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{
    ArrayPath, Builtin, Channel, Comparison, DEFAULT_PREFIX, Element, Expr, Place, RegexLiteral,
    StreamName,
};
use crate::data::Text;

/// The one expression in a pair of brackets, or else all of them joined by `SUBSEP`.
fn subscript(mut parts: Vec<Expr>) -> Expr {
    if parts.len() == 1 { parts.remove(0) } else { Expr::Subscripts(parts) }
}

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Parsed<Expr> {
        self.apply_shadowing();
        let token = self.peek().clone();
        match token {
            Token::Name(_) | Token::Word("$") => return self.place().map(Expr::Place),
            Token::Word("(") => return self.group(),
            _ => self.at += 1,
        }
        match token {
            Token::Number(number) => Ok(Expr::Number(number)),
            Token::Text(text) => Ok(Expr::Text(text)),
            Token::Regex(source) => Ok(Expr::Regex(self.add_regex(source))),
            Token::Word("@") => self.typed_regex_or_indirect_call(),
            Token::Word("getline") => self.getline(),
            Token::Builtin(builtin) => self.builtin(builtin),
            Token::Call(name) => self.call(name),
            _ => {
                self.at -= 1;
                Err(self.unexpected())
            }
        }
    }

    fn add_regex(&mut self, source: Text) -> usize {
        self.program.regexes.push(RegexLiteral { source, offset: self.offset() });
        self.program.regexes.len() - 1
    }

    /// What follows an `@`.
    fn typed_regex_or_indirect_call(&mut self) -> Parsed<Expr> {
        if let Token::Regex(source) = self.peek().clone() {
            self.at += 1;
            return Ok(Expr::TypedRegex(self.add_regex(source)));
        }
        self.calls += 1;
        let name = self.name()?;
        let variable = self.variable(name)?;
        Ok(Expr::CallByName(variable, self.arguments()?))
    }

    fn call(&mut self, name: &str) -> Parsed<Expr> {
        if let Some(builtin) = name.strip_prefix(DEFAULT_PREFIX).and_then(Builtin::named) {
            return self.builtin(builtin);
        }
        self.calls += 1;
        let function = self.function_index(name)?;
        self.program.functions[function].is_called = true;
        Ok(Expr::Call(function, self.arguments()?))
    }

    /// `(expression)`, or `(i, j) in array`.
    fn group(&mut self) -> Parsed<Expr> {
        let inner = subscript(self.enclosed("(", ")")?);
        if !matches!(inner, Expr::Subscripts(_)) {
            return Ok(inner);
        }
        self.expect("in")?;
        self.membership(inner)
    }

    /// What follows `key in`.
    pub(super) fn membership(&mut self, key: Expr) -> Parsed<Expr> {
        let array = self.array_path()?;
        Ok(Expr::In(Box::new(Element { array, key })))
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        if self.sees("(") && *self.ahead(1) == Token::Word(")") {
            self.at += 2;
            return Ok(Vec::new());
        }
        self.enclosed("(", ")")
    }

    fn builtin(&mut self, builtin: Builtin) -> Parsed<Expr> {
        let is_bare_length = builtin == Builtin::Length && !self.sees("(");
        let mut arguments = if is_bare_length { Vec::new() } else { self.arguments()? };
        let name = builtin.name();
        let count = arguments.len();
        if !builtin.arity().contains(&count) {
            return Err(self.error(format!("{count} is invalid as number of arguments for {name}")));
        }
        match (builtin, arguments.as_slice()) {
            (Builtin::Length, [])
            | (Builtin::Sub | Builtin::Gsub, [_, _])
            | (Builtin::Gensub, [_, _, _]) => arguments.push(Expr::whole_record()),
            (Builtin::Sub | Builtin::Gsub, [_, _, target])
                if !matches!(target, Expr::Place(_) | Expr::Text(_) | Expr::Number(_)) =>
            {
                return Err(
                    self.error(format!("{name} third parameter is not a changeable object"))
                );
            }
            (Builtin::Sub | Builtin::Gsub, [_, _, Expr::Place(target)]) => {
                self.note_assignment(target)
            }
            (Builtin::Match, [_, _, _]) => self.require_extensions("match: third argument")?,
            (Builtin::Split, [_, _, _, _]) => self.require_extensions("split: fourth argument")?,
            (Builtin::Close, [_, _]) => self.require_extensions("close: second argument")?,
            _ => {}
        }
        Ok(Expr::Builtin(builtin, arguments))
    }

    fn getline(&mut self) -> Parsed<Expr> {
        let target = self.getline_target()?;
        if *self.peek() != Token::Compare(Comparison::Less) {
            return Ok(Expr::Getline(None, target));
        }
        self.at += 1;
        let file = StreamName { channel: Channel::File, name: self.binary(Level::Sum)? };
        Ok(Expr::Getline(Some(Box::new(file)), target))
    }

    /// What follows `command |` or `command |&`.
    pub(super) fn piped_getline(&mut self, command: Expr, channel: Channel) -> Parsed<Expr> {
        self.expect("getline")?;
        let stream = StreamName { channel, name: command };
        Ok(Expr::Getline(Some(Box::new(stream)), self.getline_target()?))
    }

    fn getline_target(&mut self) -> Parsed<Option<Place>> {
        self.apply_shadowing();
        if !matches!(self.peek(), Token::Name(_) | Token::Word("$")) {
            return Ok(None);
        }
        let target = self.place()?;
        self.note_assignment(&target);
        Ok(Some(target))
    }

    pub(super) fn place(&mut self) -> Parsed<Place> {
        if !self.eat("$") {
            return self.named_place();
        }
        Ok(Place::Field(Box::new(self.field_number()?)))
    }

    /// What follows a `$`, which binds more tightly than any suffix.
    fn field_number(&mut self) -> Parsed<Expr> {
        let number = self.nested(|parser| {
            if let Some(prefixed) = parser.prefixed(Self::field_number)? {
                return Ok(prefixed);
            }
            if !parser.sees("$") {
                return parser.primary();
            }
            // A field that gives another's number takes one suffix, so `$$0++` is `$($0++)`.
            let inner = parser.place()?;
            Ok(parser.with_optional_step(inner))
        })?;
        Ok(self.guarded(number))
    }

    pub(super) fn named_place(&mut self) -> Parsed<Place> {
        if *self.ahead(1) == Token::Word("[") {
            let mut array = self.array_path()?;
            let key = array.within.pop().ok_or_else(|| self.unexpected())?;
            return Ok(Place::Element(Box::new(Element { array, key })));
        }
        match self.name()? {
            "NF" | "awk::NF" => Ok(Place::FieldCount),
            name => self.variable(name).map(Place::Variable),
        }
    }

    /// The name of an array, with all the subscripts that follow it.
    pub(super) fn array_path(&mut self) -> Parsed<ArrayPath> {
        let name = self.name()?;
        let mut path = ArrayPath { variable: self.variable(name)?, within: Vec::new() };
        while self.sees("[") {
            if !path.within.is_empty() {
                self.require_extensions("an array of arrays")?;
            }
            let key = subscript(self.enclosed("[", "]")?);
            path.within.push(self.guarded(key));
        }
        Ok(path)
    }
}
