//! The parser's state, and the top level of a program: rules and functions.

use indexmap::IndexSet;

use super::lexer::{Located, Token, tokens};
use super::{Function, Pattern, Program, Rule, Special, Statement, SyntaxError, Variable};
use crate::mode::Mode;
use crate::source::Source;

/// How tall a tree may be. Dropping one recurses, and must fit any thread's stack.
const MAX_HEIGHT: usize = 500;
/// Below this depth, nodes are marked so that running them makes sure of the stack first.
const SHALLOW: usize = 16;

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// A piece of the source that is being parsed, or that waits for its turn.
struct OpenPiece {
    piece: usize,
    /// The index of the token to go on from.
    at: usize,
    namespace: Option<String>,
}

#[derive(Default)]
pub(super) struct Parser<'s> {
    pub mode: Mode,
    tokens: Vec<Located<'s>>,
    /// The index of the next token.
    pub at: usize,
    pub program: Program,
    pub function_names: IndexSet<String>,
    /// `None` is the default one, `awk`.
    pub namespace: Option<String>,
    /// The function being parsed.
    pub function: Option<usize>,
    pub parameters: IndexSet<&'s str>,
    /// The keyword of the special rule being parsed, such as `BEGIN`.
    pub section: &'static str,
    pub loops: usize,
    pub switches: usize,
    /// Whether `>` would start a redirection.
    pub in_print: bool,
    /// How many calls of functions have been parsed.
    pub calls: usize,
    /// The variable of each assignment that has been parsed.
    pub assigned: Vec<Variable>,
    depth: usize,
    /// The depth of the lowest node in the piece of syntax being parsed.
    lowest: usize,
}

/// Parses a whole program. A library is parsed at the place where it is first included.
pub(crate) fn parse(source: &Source, mode: Mode) -> Result<Program, SyntaxError> {
    let mut parser = Parser { mode, ..Parser::default() };
    parser.program.globals.extend(Special::NAMES.iter().map(|&name| name.to_owned()));
    parser.tokens = tokens(&source.text, mode, &mut parser.program.unknown_escapes)?;
    let mut is_started = vec![false; source.pieces.len()];
    for &root in &source.roots {
        parser.piece_with_libraries(source, root, &mut is_started)?;
    }
    parser.finish()
}

impl<'s> Parser<'s> {
    pub(super) fn peek(&self) -> &Token<'s> {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, count: usize) -> &Token<'s> {
        match self.tokens.get(self.at + count) {
            Some(located) => &located.token,
            None => &Token::End,
        }
    }

    pub(super) fn sees(&self, word: &'static str) -> bool {
        *self.peek() == Token::Word(word)
    }

    pub(super) fn eat(&mut self, word: &'static str) -> bool {
        if !self.sees(word) {
            return false;
        }
        self.at += 1;
        true
    }

    pub(super) fn expect(&mut self, word: &'static str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn skip_newlines(&mut self) {
        while self.eat("\n") {}
    }

    pub(super) fn replace_token(&mut self, token: Token<'s>) {
        self.tokens[self.at].token = token;
    }

    pub(super) fn name(&mut self) -> Parsed<&'s str> {
        self.apply_shadowing();
        let (Token::Name(name) | Token::Call(name)) = *self.peek() else {
            return Err(self.unexpected());
        };
        self.at += 1;
        Ok(name)
    }

    /// Where the next token lies in the source.
    pub(super) fn offset(&self) -> usize {
        let next = self.tokens.get(self.at).or(self.tokens.last());
        next.map_or(0, |located| located.offset)
    }

    pub(super) fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { message: message.into(), offset: self.offset() }
    }

    pub(super) fn unexpected(&self) -> SyntaxError {
        self.error(match self.peek() {
            Token::End | Token::Word("\n") => "unexpected newline or end of string",
            _ => "syntax error",
        })
    }

    /// Parses something one level further down the tree.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        const STACK_NEEDED: usize = 128 << 10;
        const STACK_GROWTH: usize = 1 << 20;
        let outer_lowest = self.lowest;
        self.lowest = self.depth;
        self.depth += 1;
        self.push_down()?;
        let parsed = stacker::maybe_grow(STACK_NEEDED, STACK_GROWTH, || parse(self));
        self.depth -= 1;
        self.lowest = self.lowest.max(outer_lowest);
        parsed
    }

    /// Notes that what has been parsed at this level becomes the child of a new node.
    pub(super) fn push_down(&mut self) -> Parsed<()> {
        self.lowest += 1;
        if self.lowest > MAX_HEIGHT { Err(self.error("nested too deeply")) } else { Ok(()) }
    }

    pub(super) fn is_deep(&self) -> bool {
        self.depth > SHALLOW
    }

    /// Whether what has been parsed at this level is tall, wherever it lies.
    pub(super) fn is_tall(&self) -> bool {
        self.lowest > self.depth + SHALLOW
    }

    pub(super) fn variable(&mut self, name: &str) -> Parsed<Variable> {
        if let Some(index) = self.parameters.get_index_of(name) {
            return Ok(Variable::Local(index));
        }
        let name = self.full_name(name)?;
        let (slot, _) = self.program.globals.insert_full(name);
        if let Some(special) = Special::ALL.get(slot)
            && !self.program.specials.contains(special)
        {
            self.program.specials.push(*special);
        }
        Ok(Variable::Global(slot))
    }

    pub(super) fn function_index(&mut self, name: &str) -> Parsed<usize> {
        let name = self.full_name(name)?;
        let (index, is_new) = self.function_names.insert_full(name.clone());
        if is_new {
            self.program.functions.push(Function { name, ..Function::default() });
        }
        Ok(index)
    }

    /// Refuses `what` unless gawk's extensions are on.
    pub(super) fn require_extensions(&self, what: &str) -> Parsed<()> {
        if self.mode.has_extensions() {
            return Ok(());
        }
        Err(self.error(format!("{what} is a gawk extension")))
    }

    fn open_piece(&self, source: &Source, piece: usize) -> OpenPiece {
        let start = source.pieces[piece].range.start;
        let at = self.tokens.partition_point(|located| located.offset < start);
        OpenPiece { piece, at, namespace: None }
    }

    fn piece_with_libraries(
        &mut self,
        source: &Source,
        root: usize,
        is_started: &mut [bool],
    ) -> Parsed<()> {
        if is_started[root] {
            return Ok(());
        }
        is_started[root] = true;
        let mut stack = vec![self.open_piece(source, root)];
        while let Some(OpenPiece { piece, at, namespace }) = stack.pop() {
            self.at = at;
            self.namespace = namespace;
            let Some(name) = self.items_until_include(source.pieces[piece].range.end)? else {
                continue;
            };
            stack.push(OpenPiece { piece, at: self.at, namespace: self.namespace.take() });
            match source.libraries.get(&name) {
                None => self.program.missing_libraries.push(name),
                Some(&library) if is_started[library] => {}
                Some(&library) => {
                    is_started[library] = true;
                    stack.push(self.open_piece(source, library));
                }
            }
        }
        Ok(())
    }

    /// Parses up to the offset `end`, or up to an `@include`, whose file it returns.
    fn items_until_include(&mut self, end: usize) -> Parsed<Option<Vec<u8>>> {
        loop {
            while self.eat("\n") || self.eat(";") {}
            if self.offset() >= end {
                return Ok(None);
            }
            if let (Token::Word("@"), Token::Name("include"), Token::Text(file)) =
                (self.peek(), self.ahead(1), self.ahead(2))
            {
                let file = self.mode.encoding.encode(file).into_owned();
                self.at += 3;
                return Ok(Some(file));
            }
            self.item()?;
        }
    }

    fn item(&mut self) -> Parsed<()> {
        match *self.peek() {
            Token::Word("function" | "func") => self.definition(),
            Token::Word(section @ ("BEGIN" | "BEGINFILE" | "ENDFILE" | "END")) => {
                self.special_rule(section)
            }
            Token::Word("@") if matches!(self.ahead(1), Token::Name(_)) => self.directive(),
            _ => self.rule(),
        }
    }

    fn special_rule(&mut self, section: &'static str) -> Parsed<()> {
        self.at += 1;
        self.section = section;
        let action = self.block()?;
        self.section = "";
        match section {
            "BEGIN" => self.program.begin.push(action),
            "BEGINFILE" => self.program.begin_file.push(action),
            "ENDFILE" => self.program.end_file.push(action),
            _ => self.program.end.push(action),
        }
        Ok(())
    }

    fn directive(&mut self) -> Parsed<()> {
        self.at += 1;
        match (self.name()?, self.peek().clone()) {
            ("namespace", Token::Text(name)) => self.enter_namespace(name.to_string())?,
            (name, _) => return Err(self.error(format!("`@{name}' is not supported"))),
        }
        self.at += 1;
        Ok(())
    }

    fn rule(&mut self) -> Parsed<()> {
        let pattern = if self.sees("{") {
            Pattern::Always
        } else {
            let first = self.expression()?;
            if self.eat(",") {
                Pattern::Range(first, self.expression()?)
            } else {
                Pattern::When(first)
            }
        };
        let action = match self.peek() {
            Token::Word("{") => self.block()?,
            Token::Word("\n" | ";") | Token::End => Statement::Print(Vec::new(), None),
            _ => return Err(self.unexpected()),
        };
        self.program.rules.push(Rule { pattern, action });
        Ok(())
    }

    fn definition(&mut self) -> Parsed<()> {
        self.at += 1;
        if self.namespace.is_some() {
            self.allow_extension_name();
        }
        let name = self.name()?;
        let index = self.function_index(name)?;
        if self.program.functions[index].body.is_some() {
            return Err(self.error(format!("function name `{name}' previously defined")));
        }
        self.parameter_list(name)?;
        self.skip_newlines();
        self.function = Some(index);
        let body = self.block()?;
        self.function = None;
        let function = &mut self.program.functions[index];
        function.parameters = self.parameters.drain(..).map(str::to_owned).collect();
        function.body = Some(body);
        Ok(())
    }

    fn parameter_list(&mut self, function: &str) -> Parsed<()> {
        self.expect("(")?;
        while !self.eat(")") {
            if !self.parameters.is_empty() {
                self.expect(",")?;
            }
            self.allow_extension_name();
            let parameter = self.name()?;
            let is_special = parameter == "NF" || Special::NAMES.contains(&parameter);
            let is_taken = parameter == function || self.parameters.contains(parameter);
            if is_special || is_taken || parameter.contains("::") {
                return Err(self.error(format!(
                    "function `{function}': cannot use `{parameter}' as a parameter name"
                )));
            }
            self.parameters.insert(parameter);
        }
        Ok(())
    }

    fn finish(mut self) -> Parsed<Program> {
        let globals = &self.program.globals;
        if let Some(name) = self.function_names.iter().find(|&name| globals.contains(name)) {
            return Err(self.error(format!(
                "function `{name}' called with space between name and `(', or used as a variable"
            )));
        }
        if self.program.specials.contains(&Special::Symtab) {
            // The program can reach every special variable without naming it.
            let reachable = Special::ALL.iter().filter(|special| special.is_in_symtab());
            self.program.specials.extend(reachable);
        }
        Ok(self.program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(text: &str) -> Parsed<Program> {
        parse(&Source::from_argument(text.as_bytes()), Mode::default())
    }

    #[test]
    fn tall_trees_are_refused_and_long_chains_are_not() {
        for piece in ["(", "!", "$", "a[", "{", "if (1) ", "1 ? 1 : ", "1 ~ ", "a = ", "2 ^ "] {
            let error = parse_text(&format!("{{ {} 1", piece.repeat(100_000))).unwrap_err();
            assert_eq!(error.message, "nested too deeply", "{piece}");
        }
        for piece in ["1 + ", "1 ", "1 || ", "if (1) 1; else "] {
            assert!(parse_text(&format!("{{ {} 1 }}", piece.repeat(10_000))).is_ok(), "{piece}");
        }
    }
}
