//! Terms: paths, literals, constructors and the forms that start with a keyword.

use super::lexer::Kind;
use super::parser::{Commas, Parsed, Parser};
use super::{Id, Node};
use crate::builtin::{concatenate, format, negate};
use crate::json::{Controls, unescape};
use crate::value::{Text, Value, parse_number};

const KEYWORDS: [&str; 13] = [
    "and", "as", "catch", "def", "elif", "else", "end", "import", "include", "label", "module",
    "or", "then",
];

impl Parser<'_> {
    pub(super) fn term(&mut self) -> Parsed {
        let mut term = self.nested(Self::primary)?;
        loop {
            term = if self.lexer.kind == Kind::Field {
                let name = self.take(Kind::Field)?;
                let key = self.constant(&name[1..]);
                self.index(term, key)
            } else if self.eat("?") {
                let handler = self.add(Node::Empty);
                self.add(Node::Try { body: term, handler })
            } else if self.eat(".") || self.sees("[") {
                self.subscript(term)?
            } else {
                return Ok(term);
            };
        }
    }

    fn index(&mut self, target: Id, key: Id) -> Id {
        let optional = self.eat("?");
        self.add(Node::Index { target, key, optional })
    }

    /// A string or brackets after a term.
    fn subscript(&mut self, target: Id) -> Parsed {
        if !self.eat("[") {
            let key = self.string()?;
            return Ok(self.index(target, key));
        }
        if self.eat("]") {
            let optional = self.eat("?");
            return Ok(self.add(Node::Iterate { target, optional }));
        }
        let mut key = if self.sees(":") { self.constant(Value::Null) } else { self.query()? };
        if self.eat(":") {
            let end = if self.sees("]") { self.constant(Value::Null) } else { self.query()? };
            let members = vec![(self.constant("start"), key), (self.constant("end"), end)];
            key = self.add(Node::Object(members));
        }
        self.expect("]")?;
        Ok(self.index(target, key))
    }

    fn primary(&mut self) -> Parsed {
        match (self.lexer.kind, self.lexer.text()) {
            (Kind::Field, _) => return Ok(self.add(Node::Identity)),
            (Kind::Format, _) | (_, "\"") => return self.string(),
            (Kind::Variable, _) => return self.variable(),
            (Kind::Word, word) if KEYWORDS.contains(&word) => return Err(self.unexpected()),
            _ => {}
        }
        let token = self.lexer.clone();
        self.lexer.advance();
        let node = match (token.kind, token.text()) {
            (Kind::Number, text) => {
                Node::Constant(parse_number(text.as_bytes()).unwrap_or_default())
            }
            (_, ".") if self.sees("\"") => {
                let target = self.add(Node::Identity);
                return self.subscript(target);
            }
            (_, ".") => Node::Identity,
            (_, "..") => Node::Descend,
            (_, "(") => return self.query_until(")"),
            (_, "[") if self.eat("]") => Node::Constant(Vec::new().into()),
            (_, "[") => Node::Collect(self.query_until("]")?),
            (_, "{") if self.eat("}") => Node::Object(Vec::new()),
            (_, "{") => Node::Object(self.list(",", "}", Self::member)?),
            (_, "-") => Node::Native(negate, vec![self.term()?]),
            (_, "if") => return self.conditional(),
            (_, "try") => {
                let body = self.term()?;
                let handler = if self.eat("catch") { self.term()? } else { self.add(Node::Empty) };
                Node::Try { body, handler }
            }
            (_, word @ ("reduce" | "foreach")) => self.fold(word)?,
            (_, "break") => self.jump()?,
            (Kind::Word, _) => {
                let arguments =
                    if self.eat("(") { self.list(";", ")", Self::query)? } else { Vec::new() };
                self.call(&token, arguments)?
            }
            _ => {
                self.lexer = token;
                return Err(self.unexpected());
            }
        };
        Ok(self.add(node))
    }

    /// What follows `if` or `elif`.
    fn conditional(&mut self) -> Parsed {
        let test = self.query_until("then")?;
        let yes = self.query()?;
        let no = if self.eat("elif") {
            self.nested(Self::conditional)?
        } else if self.eat("else") {
            self.query_until("end")?
        } else {
            self.expect("end")?;
            self.add(Node::Identity)
        };
        Ok(self.add(Node::If(test, yes, no)))
    }

    /// The key of a member or of a pattern, unless it is a variable.
    pub(super) fn key(&mut self) -> Parsed {
        if self.eat("(") {
            return self.query_until(")");
        }
        match self.lexer.kind {
            Kind::Word => {
                let name = self.take(Kind::Word)?;
                Ok(self.constant(name))
            }
            _ => self.string(),
        }
    }

    fn member(&mut self) -> Parsed<(Id, Id)> {
        let token = self.lexer.clone();
        let key = if token.kind == Kind::Variable { self.variable()? } else { self.key()? };
        if let Node::Constant(value) = self.program.node(key)
            && token.text() == "("
            && value.text().is_none()
        {
            return Err(token.fault(&format!("Cannot use {} as object key", value.describe())));
        }
        if self.eat(":") {
            return Ok((key, self.pipeline(Commas::End)?));
        }
        if token.text() == "(" {
            return Err(self.unexpected());
        }
        // `{$name}` is short for `{name: $name}`, and `{name}` for `{name: .name}`.
        if token.kind == Kind::Variable {
            return Ok((self.constant(&token.text()[1..]), key));
        }
        let target = self.add(Node::Identity);
        Ok((key, self.add(Node::Index { target, key, optional: false })))
    }

    /// A string, a format, or a string with a format for what it interpolates.
    pub(super) fn string(&mut self) -> Parsed {
        let has_format = self.lexer.kind == Kind::Format;
        let format_name = if has_format { self.take(Kind::Format)? } else { "@text".to_owned() };
        let format_name = self.constant(&format_name[1..]);
        let convert = self.add(Node::Native(format, vec![format_name]));
        if self.sees("\"") {
            self.quoted(convert)
        } else if has_format {
            Ok(convert)
        } else {
            Err(self.unexpected())
        }
    }

    /// A string in quotes. Each `\(…)` in it passes through the filter `convert`.
    fn quoted(&mut self, convert: Id) -> Parsed {
        let mut parts = Vec::new();
        loop {
            let written = self.lexer.string_part();
            let plain = unescape(self.lexer.source[written].as_bytes(), Controls::Allowed);
            let plain = plain.map_err(|message| self.lexer.fault(message))?;
            parts.push(self.constant(Text::lossy(&plain)));
            if self.eat("\"") {
                break;
            }
            self.expect("\\(")?;
            let interpolated = self.query()?;
            parts.push(self.add(Node::Pipe(interpolated, convert)));
            // The `)` is not eaten, since what follows it is no token but more of the string.
            if !self.sees(")") {
                return Err(self.unexpected());
            }
        }
        match parts[..] {
            [plain] => Ok(plain),
            _ => Ok(self.add(Node::Native(concatenate, parts))),
        }
    }
}
