//! The forms that bind names: patterns, folds and definitions.

use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use super::{Binder, Fold, Id, Node, Pattern};

impl Parser<'_> {
    /// What follows `as`, and the names of its variables.
    pub(super) fn binder(&mut self) -> Parsed<(Binder, Vec<String>)> {
        let mut names = Vec::new();
        let mut patterns = vec![self.pattern(&mut names, 0)?];
        while self.eat("?") {
            self.expect("//")?;
            patterns.push(self.pattern(&mut names, 0)?);
        }
        Ok((Binder { variables: names.len(), patterns }, names))
    }

    fn pattern(&mut self, names: &mut Vec<String>, depth: usize) -> Parsed<Pattern> {
        /// Dropping a pattern recurses.
        const MAX_DEPTH: usize = 100;
        if depth > MAX_DEPTH {
            return Err(self.lexer.fault("pattern is nested too deeply"));
        }
        if self.eat("[") {
            let items = self.list(",", "]", |this| this.pattern(names, depth + 1))?;
            let mut parts = Vec::new();
            // jq takes the last element first, which shows in the error for a value of another type.
            for (index, item) in items.into_iter().enumerate().rev() {
                parts.push((self.constant(index), item));
            }
            return Ok(Pattern::Parts(parts));
        }
        if self.eat("{") {
            let members = self.list(",", "}", |this| this.member_pattern(names, depth + 1))?;
            return Ok(Pattern::Parts(members.into_iter().flatten().collect()));
        }
        let name = self.take(Kind::Variable)?;
        if let Some(known) = names.iter().position(|known| *known == name) {
            return Ok(Pattern::Variable(known));
        }
        names.push(name);
        Ok(Pattern::Variable(names.len() - 1))
    }

    /// `$name: pattern` matches the member twice.
    fn member_pattern(
        &mut self,
        names: &mut Vec<String>,
        depth: usize,
    ) -> Parsed<Vec<(Id, Pattern)>> {
        let token = self.lexer.clone();
        let mut parts = Vec::new();
        let key = if token.kind == Kind::Variable {
            let key = self.constant(&token.text()[1..]);
            parts.push((key, self.pattern(names, depth)?));
            key
        } else {
            self.key()?
        };
        if parts.is_empty() || self.sees(":") {
            self.expect(":")?;
            parts.push((key, self.pattern(names, depth)?));
        }
        Ok(parts)
    }

    /// What follows `reduce` or `foreach`.
    pub(super) fn fold(&mut self, keyword: &str) -> Parsed<Node> {
        let source = self.expression()?;
        self.expect("as")?;
        let (binder, names) = self.binder()?;
        self.expect("(")?;
        let start = self.query_until(";")?;
        let outer = self.scope.mark();
        for name in names {
            self.scope.bind(name);
        }
        let update = self.query()?;
        let extract = if keyword == "reduce" {
            None
        } else if self.eat(";") {
            Some(self.query()?)
        } else {
            Some(self.add(Node::Identity))
        };
        self.scope.restore(outer);
        self.expect(")")?;
        Ok(Node::Fold(Fold { source, binder, start, update, extract }))
    }

    /// Any number of `def`s, which stay in scope.
    pub(super) fn definitions(&mut self) -> Parsed<()> {
        while self.eat("def") {
            self.definition()?;
        }
        Ok(())
    }

    /// What follows `def`. Returns the function's number.
    pub(super) fn definition(&mut self) -> Parsed<usize> {
        let name = self.take(Kind::Word)?;
        let mut parameters = Vec::new();
        if self.eat("(") {
            parameters = self.list(";", ")", Self::variable_or_word)?;
        }
        self.expect(":")?;
        let function = self.program.functions.len();
        self.program.functions.push(None);
        self.scope.define(format!("{name}/{}", parameters.len()), function);
        let outer_scope = self.scope.mark();
        let enclosing = self.usage.current.replace(function);
        let body = self.function_body(&parameters)?;
        self.usage.current = enclosing;
        self.scope.restore(outer_scope);
        self.program.functions[function] = Some(body);
        Ok(function)
    }

    /// Every parameter is a filter. One that is written `$name` is also bound to a variable, as if
    /// the body started with `name as $name |`.
    fn function_body(&mut self, parameters: &[String]) -> Parsed {
        for parameter in parameters {
            self.scope.bind(format!("{}/0", parameter.trim_start_matches('$')));
        }
        let mut sources = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            if parameter.starts_with('$') {
                let later_parameters = parameters.len() - 1 - index;
                let frames_above = later_parameters + sources.len();
                sources.push(self.add(Node::Parameter(frames_above)));
                self.scope.bind(parameter.clone());
            }
        }
        let mut body = self.query_until(";")?;
        for source in sources.into_iter().rev() {
            let binder = Binder { variables: 1, patterns: vec![Pattern::Variable(0)] };
            body = self.add(Node::Bind { source, binder, body });
        }
        Ok(body)
    }
}
