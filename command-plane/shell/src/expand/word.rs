//! The ways to expand a word.

use bstr::ByteSlice;
use bytes::Bytes;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Limit, user};

use super::buffer::{Buffer, Mark, Purpose};
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Element, Parser, Part, Problem, SyntaxError, Word};
use crate::variables::{DEFAULT_HOME, Item, decimal};

/// How the parts of a word stand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    /// In an unquoted `${name:-…}`, where even literal text is split.
    Operand,
    Double,
}

impl Shell {
    /// Adds the fields of a command's argument.
    pub fn expand_fields(&mut self, word: &Word, fields: &mut Vec<Vec<u8>>) -> Run<()> {
        self.with_braces(word, |shell, word| {
            match word.literal() {
                Some([]) => {}
                Some(text) if text == b"[" || !shell.may_glob(text) => fields.push(text.into()),
                _ => {
                    let mut buffer = Buffer::new(Purpose::Fields);
                    shell.expand_parts(&word.parts, &mut buffer, Quoting::None)?;
                    shell.split(buffer, fields)?;
                }
            }
            Ok(())
        })
    }

    pub fn expand_words(&mut self, words: &[Word]) -> Run<Vec<Vec<u8>>> {
        let mut fields = Vec::with_capacity(words.len());
        for word in words {
            self.expand_fields(word, &mut fields)?;
        }
        Ok(fields)
    }

    /// Expands text that holds any number of words, with no globbing.
    pub fn expand_list(&mut self, text: &[u8]) -> Run<Vec<Vec<u8>>> {
        let word =
            self.parser(text.to_vec().into()).whole_key().map_err(|error| self.misread(&error))?;
        let mut buffer = Buffer::new(Purpose::Fields);
        let mut fields = Vec::new();
        let options = self.options;
        self.nest(|shell| shell.expand_parts(&word.parts, &mut buffer, Quoting::Operand))?;
        self.options.set(Opt::NOGLOB, true);
        let result = self.split(buffer, &mut fields);
        self.options = options;
        result?;
        Ok(fields)
    }

    pub(super) fn expand_for(
        &mut self,
        purpose: Purpose,
        parts: &[Part],
        quoting: Quoting,
    ) -> Run<Vec<u8>> {
        let mut buffer = Buffer::new(purpose);
        self.expand_parts(parts, &mut buffer, quoting)?;
        Ok(buffer.text)
    }

    /// Expands with no splitting and no globbing.
    pub fn expand_text(&mut self, word: &Word) -> Run<Vec<u8>> {
        self.expand_for(Purpose::Text, &word.parts, Quoting::None)
    }

    /// The text of some parts of a word, which may stand within double quotes.
    pub fn text_of_parts(&mut self, parts: &[Part], is_quoted: bool) -> Run<Vec<u8>> {
        self.expand_for(
            Purpose::Text,
            parts,
            if is_quoted { Quoting::Double } else { Quoting::None },
        )
    }

    pub fn expand_pattern(&mut self, word: &Word) -> Run<Vec<u8>> {
        self.expand_for(Purpose::Pattern, &word.parts, Quoting::None)
    }

    pub fn expand_regex(&mut self, word: &Word) -> Run<Vec<u8>> {
        self.expand_for(Purpose::Regex, &word.parts, Quoting::None)
    }

    /// Compiles a pattern that `nocasematch` applies to.
    pub fn wildcard(&self, pattern: &[u8], extglob: bool) -> Run<Wildcard> {
        let ignore_case = self.has(Opt::NOCASEMATCH);
        self.compile_wildcard(
            pattern,
            WildcardOptions { extglob, ignore_case, ..Default::default() },
        )
    }

    pub(super) fn compile_wildcard(
        &self,
        pattern: &[u8],
        options: WildcardOptions,
    ) -> Run<Wildcard> {
        self.budget.reserve(pattern.len().saturating_mul(64))?;
        Ok(Wildcard::new(pattern, options))
    }

    /// Expands text as the body of a here-document.
    pub fn expand_document(&mut self, text: Bytes) -> Run<Vec<u8>> {
        let parts = self.parser(text).whole_here_document();
        let parts = parts.map_err(|error| self.misread(&error))?;
        self.nest(|shell| shell.expand_for(Purpose::Document, &parts, Quoting::Double))
    }

    /// A parser for text that turns up while the script runs.
    pub fn parser(&self, text: Bytes) -> Parser {
        let mut parser = Parser::new(text, self.budget.limits().nesting);
        parser.extglob = self.has(Opt::EXTGLOB);
        parser.start_at_line(self.line);
        parser
    }

    #[must_use]
    pub fn misread(&self, error: &SyntaxError) -> Flow {
        match error.problem {
            Problem::Stopped(why) => why.into(),
            Problem::TooDeep => self.budget.exceeded(Limit::Nesting).into(),
            _ => self.raise(Flow::Discard, &error.message),
        }
    }

    /// Expands an expression. What an expansion puts into a subscript is not expanded again.
    pub fn expand_subscripted(&mut self, word: &Word) -> Run<Vec<u8>> {
        let mut buffer = Buffer::new(Purpose::Text);
        let mut brackets = 0usize;
        for part in word.parts.iter() {
            self.expand_parts(std::slice::from_ref(part), &mut buffer, Quoting::Double)?;
            if let Part::Literal(text) = part {
                let count = |bracket| memchr::memchr_iter(bracket, text).count();
                brackets = (brackets + count(b'[')).saturating_sub(count(b']'));
                buffer.purpose = if brackets > 0 { Purpose::Subscript } else { Purpose::Text };
            }
        }
        Ok(buffer.text)
    }

    /// Expands the inside of `name=(…)`.
    pub fn expand_items(&mut self, elements: &[Element], associative: bool) -> Run<Vec<Item>> {
        let mut items = Vec::new();
        for Element { key, append, value } in elements {
            if key.is_some() || associative {
                let key = match key {
                    Some(key) => Some(self.expand_text(&key.word)?),
                    None => None,
                };
                items.push(Item { key, append: *append, value: self.expand_text(value)? });
            } else {
                items.extend(
                    self.expand_words(std::slice::from_ref(value))?.into_iter().map(Item::from),
                );
            }
        }
        Ok(items)
    }

    pub(super) fn expand_parts(
        &mut self,
        parts: &[Part],
        out: &mut Buffer,
        quoting: Quoting,
    ) -> Run<()> {
        let quoted = quoting == Quoting::Double;
        for part in parts {
            match part {
                Part::Literal(text) if quoting == Quoting::Operand => out.push(text, Mark::Open),
                Part::Literal(text) => out.push(text, Mark::Literal),
                Part::Quoted(text) => out.push(text, Mark::Quoted),
                Part::Double(parts) => self.expand_double(parts, out)?,
                Part::Tilde(user) => match self.tilde(user) {
                    Some(directory) => out.push(&directory, Mark::Quoted),
                    None => out.push(&[b"~", &user[..]].concat(), Mark::Literal),
                },
                Part::Parameter(parameter) => self.expand_parameter(parameter, out, quoted)?,
                Part::Command(list) => {
                    let text = self.substitute(list)?;
                    self.add(out, &text, quoted)?;
                }
                Part::Backquoted(script) => {
                    let text = self.substitute_text(script)?;
                    self.add(out, &text, quoted)?;
                }
                Part::Arithmetic(expression) => {
                    let value = self.grow(|shell| shell.arithmetic(expression));
                    let value = value.map_err(|flow| flow.or_if_failed(self.expansion_error()))?;
                    out.push(&decimal(value), Mark::of(quoted));
                }
                Part::Process { writes, body } => {
                    out.push(self.substitute_process(*writes, body)?.as_bytes(), Mark::Quoted);
                }
                Part::Array(elements) => out.push(&self.array_as_text(elements)?, Mark::Quoted),
                Part::Bad(text) => return Err(self.bad_substitution(text.as_bstr())),
            }
        }
        Ok(())
    }

    fn expand_double(&mut self, parts: &[Part], out: &mut Buffer) -> Run<()> {
        let length = out.text.len();
        let marks = out.marks.len();
        let outer = std::mem::take(&mut out.vanished);
        self.expand_parts(parts, out, Quoting::Double)?;
        let broken = || out.marks[marks..].iter().any(|(_, mark)| *mark == Mark::Break);
        if out.vanished && out.text.len() == length && !broken() {
            out.marks.truncate(marks);
        } else {
            out.push(b"", Mark::Quoted);
        }
        out.vanished = outer;
        Ok(())
    }

    /// Adds the result of an expansion, if there is room for it.
    #[inline]
    pub(super) fn add(&self, out: &mut Buffer, text: &[u8], quoted: bool) -> Run<()> {
        self.budget.check()?;
        self.budget.reserve(text.len())?;
        out.push(text, Mark::of(quoted));
        Ok(())
    }

    /// `(…)` where it is only text, as in an argument of `eval`.
    fn array_as_text(&mut self, elements: &[Element]) -> Run<Vec<u8>> {
        let mut words = Vec::new();
        for Element { key, append, value } in elements {
            let mut text = Vec::new();
            if let Some(key) = key {
                text.push(b'[');
                text.extend(self.expand_text(&key.word)?);
                text.extend_from_slice(if *append { b"]+=" } else { b"]=" });
            }
            text.extend(self.expand_text(value)?);
            words.push(text);
        }
        Ok([b"(", &words.join(&b' ')[..], b")"].concat())
    }

    /// The directory that `~prefix` stands for.
    fn tilde(&self, prefix: &[u8]) -> Option<Vec<u8>> {
        match prefix {
            b"" => Some(self.text("HOME").unwrap_or(DEFAULT_HOME.as_bytes().into()).into()),
            b"+" => self.text("PWD").map(Vec::from),
            b"-" => self.text("OLDPWD").map(Vec::from),
            _ if prefix == user::NAME.as_bytes() => Some(DEFAULT_HOME.into()),
            _ => {
                let place = self.stack_place(prefix)??;
                self.directory_stack().nth(place).map(|path| path.as_bytes().into())
            }
        }
    }
}
