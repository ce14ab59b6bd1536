//! The forms that bind names: patterns, folds and definitions.

use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use super::{Binder, Id, Node, Pattern};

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
        const DEEPEST: usize = 100;
        if depth > DEEPEST {
            return Err(self.lexer.fault("pattern is nested too deeply"));
        }
        if self.eat("[") {
            let items = self.list((",", "]"), |this| this.pattern(names, depth + 1))?;
            // jq takes the last element first, which shows in the error for a value of another type.
            let parts = items.into_iter().enumerate().rev();
            return Ok(Pattern::Parts(parts.map(|(at, item)| (self.constant(at), item)).collect()));
        }
        if self.eat("{") {
            let members = self.list((",", "}"), |this| this.member_pattern(names, depth + 1))?;
            return Ok(Pattern::Parts(members.into_iter().flatten().collect()));
        }
        let name = self.take(Kind::Variable)?;
        let known = names.iter().position(|each| *each == name);
        Ok(Pattern::Variable(known.unwrap_or_else(|| {
            names.push(name);
            names.len() - 1
        })))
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
    pub(super) fn fold(&mut self, each: bool) -> Parsed<Node> {
        let source = self.expression()?;
        self.expect("as")?;
        let (binder, names) = self.binder()?;
        self.expect("(")?;
        let start = self.query_until(";")?;
        let outer = self.scope.mark();
        names.into_iter().for_each(|name| self.scope.bind(name));
        let update = self.query()?;
        let extract = match each {
            true if self.eat(";") => Some(self.query()?),
            true => Some(self.add(Node::Identity)),
            false => None,
        };
        self.scope.restore(outer);
        self.expect(")")?;
        Ok(Node::Fold { source, binder, start, update, extract })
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
            parameters = self.list((";", ")"), Self::variable_or_word)?;
        }
        self.expect(":")?;
        let function = self.program.functions.len();
        self.program.functions.push(None);
        self.scope.define(format!("{name}/{}", parameters.len()), function);
        let outer = self.scope.mark();
        for parameter in &parameters {
            self.scope.bind(format!("{}/0", parameter.trim_start_matches('$')));
        }
        // `$name` is short for a filter whose outputs are bound in turn.
        let mut sources = Vec::new();
        for (index, name) in parameters.iter().enumerate().filter(|(_, it)| it.starts_with('$')) {
            sources.push(self.add(Node::Parameter(parameters.len() - 1 - index + sources.len())));
            self.scope.bind(name.clone());
        }
        let enclosing = self.usage.current.replace(function);
        let mut body = self.query_until(";")?;
        self.usage.current = enclosing;
        for source in sources.into_iter().rev() {
            let binder = Binder { variables: 1, patterns: vec![Pattern::Variable(0)] };
            body = self.add(Node::Bind { source, binder, body });
        }
        self.scope.restore(outer);
        self.program.functions[function] = Some(body);
        Ok(function)
    }
}
