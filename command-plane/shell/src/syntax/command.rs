//! Lists, pipelines, simple commands and assignments.

use std::sync::Arc;

use super::parser::{Parsed, is_delimiter};
use super::word::Context;
use super::*;

/// The commands whose arguments may be assignments, which are not split into words.
const DECLARERS: [&[u8]; 6] = [b"declare", b"typeset", b"local", b"export", b"readonly", b"alias"];

impl Parser {
    /// The commands up to the end of a line, or `None` at the end of the text.
    pub fn next_line(&mut self) -> Parsed<Option<List>> {
        if self.skip_lines().is_none() {
            return Ok(None);
        }
        let mut items = Vec::new();
        let mut separated = true;
        loop {
            if separated && self.keyword().is_none() {
                self.expand_alias()?;
            }
            if matches!(self.skip_blanks(), None | Some(b'\n')) {
                self.take();
                self.read_here_documents();
                return Ok(Some(items.into()));
            }
            if !separated {
                return Err(self.unexpected());
            }
            separated = self.item(&mut items)?;
        }
    }

    /// Commands up to whatever closes them, perhaps none.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut items = Vec::new();
        loop {
            self.skip_lines();
            if self.keyword().is_none() && self.expand_alias()? {
                self.skip_lines();
            }
            let closed = matches!(self.peek(), None | Some(b')' | b';'))
                || matches!(
                    self.keyword(),
                    Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
                );
            if closed || !(self.item(&mut items)? || self.peek() == Some(b'\n')) {
                return Ok(items.into());
            }
        }
    }

    /// At least one command.
    pub(super) fn body(&mut self) -> Parsed<List> {
        let list = self.list()?;
        if list.is_empty() { Err(self.unexpected()) } else { Ok(list) }
    }

    /// Adds one item of a list, and says whether `;` or `&` ended it.
    fn item(&mut self, items: &mut Vec<Arc<AndOr>>) -> Parsed<bool> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        loop {
            let on_success = self.eat("&&");
            if !on_success && !self.eat("||") {
                break;
            }
            self.skip_lines();
            rest.push((on_success, self.pipeline()?));
        }
        let background = self.eat("&");
        items.push(Arc::new(AndOr { first, rest, background }));
        Ok(background || (!self.sees(";;") && !self.sees(";&") && self.eat(";")))
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut pipeline = Pipeline::default();
        let mut prefixed = false;
        loop {
            self.skip_blanks();
            if self.keyword().is_none() {
                self.expand_alias()?;
            }
            if self.eat_word("!") {
                pipeline.negated ^= true;
            } else if self.eat_word("time") {
                self.skip_blanks();
                let posix = self.eat_word("-p");
                self.skip_blanks();
                let posix = self.eat_word("--") || posix;
                pipeline.timing = Some(if posix { Timing::Posix } else { Timing::Formatted });
            } else {
                break;
            }
            prefixed = true;
        }
        if prefixed && matches!(self.peek(), None | Some(b'\n' | b';')) {
            return Ok(pipeline);
        }
        loop {
            let mut command = self.command()?;
            self.skip_blanks();
            let piped = !self.sees("||") && self.eat("|");
            if piped && self.eat("&") {
                let parts = vec![Part::Literal(b"1".into())].into();
                let source = Word { parts, raw: "1".into(), ..Word::default() };
                let action = Action::Duplicate { output: true, source };
                command.redirects.push(Redirect { subject: Subject::Number(2), action });
            }
            pipeline.commands.push(Arc::new(command));
            if !piped {
                return Ok(pipeline);
            }
            self.skip_lines();
            if self.keyword().is_none() {
                self.expand_alias()?;
            }
        }
    }

    fn command(&mut self) -> Parsed<Command> {
        match self.compound_command()? {
            Some(command) => Ok(command),
            None if self.keyword().is_some_and(|word| word != "time") => Err(self.unexpected()),
            None => self.simple_command(),
        }
    }

    /// Whether a word starts here.
    pub(super) fn at_word(&mut self) -> bool {
        self.skip_blanks().is_some_and(|byte| !is_delimiter(byte))
            || self.sees("<(")
            || self.sees(">(")
    }

    fn simple_command(&mut self) -> Parsed<Command> {
        let mut simple = Simple::default();
        let mut redirects = Vec::new();
        let mut line = None;
        let mut declares = false;
        let mut takes_arrays = false;
        loop {
            self.skip_blanks();
            if self.follows_chained_alias() || (simple.words.is_empty() && line.is_some()) {
                self.expand_alias()?;
            }
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.at_word() {
                break;
            } else if !simple.words.is_empty() {
                let mut word =
                    self.word(if takes_arrays { Context::Declared } else { Context::Plain })?;
                word.declares &= declares;
                simple.words.push(word);
            } else if let Some(assignment) = self.assignment()? {
                simple.assignments.push(assignment);
            } else {
                let name = self.word(Context::Plain)?;
                if line.is_none() && self.empty_parentheses() {
                    return self.function(name);
                }
                declares = name.literal().is_some_and(|name| DECLARERS.contains(&name));
                takes_arrays = declares || matches!(name.literal(), Some(b"eval" | b"let"));
                simple.words.push(Word { declares: false, ..name });
            }
            // Bash has looked one word ahead when it notes the line.
            if line.is_none()
                || (simple.words.len() == 2 && simple.assignments.len() + redirects.len() == 0)
            {
                line = Some(self.line());
            }
        }
        match line {
            Some(line) => Ok(Command { form: Form::Simple(simple), redirects, line }),
            None => Err(self.unexpected()),
        }
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let start = self.at;
        let Some(name) = self.name() else { return Ok(None) };
        let Some(mut element) = self.keyed_element()? else {
            self.rewind(start)?;
            return Ok(None);
        };
        if element.value.raw.is_empty() && self.sees("(") {
            let open = self.at;
            let parts = vec![self.array()?].into();
            element.value = Word { parts, raw: self.since(open), ..Word::default() };
            if self.peek().is_some_and(|byte| !is_delimiter(byte)) {
                // With more text after it, `(…)` is a string.
                let mut parts = vec![Part::Quoted(self.since(open).into())];
                parts.push(Part::Double(self.word(Context::Plain)?.parts));
                element.value =
                    Word { parts: parts.into(), raw: self.since(open), ..Word::default() };
            }
        }
        Ok(Some(Assignment { name, element, raw: self.since(start) }))
    }

    /// `[key]+=value`, of which only `=` is needed. The caller rewinds if there is none.
    fn keyed_element(&mut self) -> Parsed<Option<Element>> {
        let key = if self.eat("[") { Some(self.subscript()?) } else { None };
        let append = self.eat("+=");
        if !append && !self.eat("=") {
            return Ok(None);
        }
        Ok(Some(Element { key, append, value: self.word(Context::Assigned)? }))
    }

    /// `(…)` on the right of an assignment.
    pub(super) fn array(&mut self) -> Parsed<Part> {
        self.eat("(");
        let mut elements = Vec::new();
        loop {
            match self.skip_lines() {
                None => return Err(self.unclosed(')')),
                Some(b')') => break,
                Some(_) if !self.at_word() => return Err(self.unexpected()),
                Some(_) => {}
            }
            let start = self.at;
            let keyed = if self.sees("[") { self.keyed_element()? } else { None };
            elements.push(match keyed {
                Some(element) => element,
                None => {
                    self.rewind(start)?;
                    let value = self.word(Context::Item)?;
                    Element { key: None, append: false, value }
                }
            });
        }
        self.at += 1;
        Ok(Part::Array(elements))
    }

    /// The whole text as `(…)`, for `declare -a 'name=(…)'`.
    pub fn whole_array(&mut self) -> Parsed<Vec<Element>> {
        match self.array()? {
            Part::Array(elements) if self.rest().is_empty() => Ok(elements),
            _ => Err(self.unexpected()),
        }
    }
}
