//! Words: quotes, tildes, and where a word ends.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_format::{Dialect, unescape};

use super::parser::{Parsed, is_delimiter};
use super::*;

/// Where a word that is not inside double quotes stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Plain,
    /// An argument of `declare`, which may be `name=(…)`.
    Declared,
    /// Inside `( )` on the right of an assignment.
    Item,
    /// The right of an assignment.
    Assigned,
    /// The right of `=~`.
    Regex,
    /// After the operator in `${…}`.
    Operand,
    /// The pattern of `${name/pattern/…}`.
    Searched,
    Subscript,
    /// All of the text, as the key of an associative array.
    Whole,
}

/// Text that is read as between double quotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quotes {
    Double,
    /// After `-`, `=`, `?` or `+` in a quoted `${…}`.
    Operand,
    /// Between double quotes inside such an operand, where a backslash escapes anything.
    Inner,
    HereDocument,
}

/// The parts of a word, as they are gathered.
#[derive(Default)]
pub(super) struct Parts(Vec<Part>);

impl Parts {
    pub fn push(&mut self, part: Part) {
        self.0.push(part);
    }

    fn last(&self) -> Option<&Part> {
        self.0.last()
    }

    pub fn finish(self) -> Nodes<Part> {
        self.0.into()
    }

    pub fn literal(&mut self, text: &[u8]) {
        match self.0.last_mut() {
            Some(Part::Literal(last)) => last.extend_from_slice(text),
            _ => self.0.push(Part::Literal(text.into())),
        }
    }

    pub fn quoted(&mut self, text: &[u8]) {
        match self.0.last_mut() {
            Some(Part::Quoted(last)) => last.extend_from_slice(text),
            _ => self.0.push(Part::Quoted(text.into())),
        }
    }
}

/// Whether a word's text so far is `name`, `name[…]` or either with `+`.
fn is_assignable(text: &[u8]) -> bool {
    let text = text.strip_suffix(b"+").unwrap_or(text);
    let length = name_length(text);
    length > 0 && matches!(text[length..], [] | [b'[', .., b']'])
}

impl Parser {
    pub(super) fn word(&mut self, context: Context) -> Parsed<Word> {
        use Context::*;
        self.check_budget()?;
        self.peek();
        let start = self.at;
        let mut parts = Parts::default();
        let mut braces = Vec::new();
        let in_command = matches!(context, Plain | Declared | Item | Assigned | Regex);
        // How many brackets of a subscript, or parentheses of a pattern, are open.
        let mut depth = 0usize;
        // The word is an assignment's value, or has turned out to look like an assignment.
        let mut assigns = context == Assigned;
        // An `=` outside a subscript has been passed, so no later one can make it an assignment.
        let mut seen_equals = context == Item;
        let in_value = self.in_value;
        self.in_value = context == Assigned || (in_value && !in_command);
        let mut tilde_allowed = !matches!(context, Subscript | Whole);
        while let Some(byte) = self.peek() {
            let after_separator = std::mem::take(&mut tilde_allowed);
            match byte {
                b'\\' | b'\'' | b'"' | b'`' | b'$' => {
                    self.quoting(byte, &mut parts)?;
                    continue;
                }
                b'~' if after_separator && self.tilde(context, &mut parts) => continue,
                b'<' | b'>'
                    if !matches!(context, Subscript | Whole)
                        && depth == 0
                        && (self.eat("<(") || self.eat(">(")) =>
                {
                    let body = Arc::new(self.substitution()?);
                    parts.push(Part::Process { writes: byte == b'>', body });
                    continue;
                }
                b'}' if matches!(context, Operand | Searched) => break,
                b'/' if context == Searched => break,
                b'[' if context == Subscript => depth += 1,
                b']' if context == Subscript && depth == 0 => break,
                b']' if context == Subscript => depth -= 1,
                _ if !in_command => tilde_allowed = byte == b':' && context == Operand && in_value,
                b'(' if context == Regex || depth > 0 || self.opens_extglob(&parts) => depth += 1,
                b')' if depth > 0 => depth -= 1,
                b'|' if context == Regex => {}
                _ if depth == 0 && is_delimiter(byte) => break,
                b'{' => braces.push(self.at - start),
                b',' | b'}' if !braces.is_empty() => braces.push(self.at - start),
                b':' => tilde_allowed = assigns,
                b'=' if !assigns && !seen_equals => {
                    assigns = is_assignable(&self.text[start..self.at]);
                    seen_equals = self.text[start..self.at].find_byte(b'[').is_none()
                        || self.text[self.at - 1] == b']';
                    tilde_allowed = assigns;
                    if assigns && context == Declared && self.sees("=(") {
                        self.at += 1;
                        parts.literal(b"=");
                        parts.push(self.array()?);
                        braces.clear();
                        break;
                    }
                    if !seen_equals {
                        self.charge(self.at - start)?;
                    }
                }
                _ => {}
            }
            self.at += 1;
            parts.literal(&[byte]);
        }
        self.in_value = in_value;
        if depth > 0 && in_command {
            return Err(self.unclosed(')'));
        }
        if braces.len() < 2 {
            braces = Vec::new();
        }
        Ok(Word { parts: parts.finish(), raw: self.since(start), braces, declares: assigns })
    }

    fn opens_extglob(&self, parts: &Parts) -> bool {
        self.extglob
            && matches!(parts.last(), Some(Part::Literal(text))
                if matches!(text.last(), Some(b'?' | b'*' | b'+' | b'@' | b'!')))
    }

    /// Takes the quoted text or the expansion that `byte` starts.
    fn quoting(&mut self, byte: u8, parts: &mut Parts) -> Parsed<()> {
        self.check_budget()?;
        self.at += 1;
        match byte {
            b'\\' => {
                self.cut_short = self.rest().is_empty();
                parts.quoted(&[self.take().unwrap_or(b'\\')]);
            }
            b'\'' => {
                let length = self.rest().find_byte(b'\'').ok_or_else(|| self.unclosed('\''))?;
                parts.quoted(&self.rest()[..length]);
                self.at += length + 1;
            }
            b'"' => parts.push(self.double_quoted()?),
            b'`' => parts.push(self.backquoted(false)?),
            _ if self.eat("'") => parts.quoted(&self.ansi_quoted()?),
            _ if self.eat("\"") => parts.push(self.double_quoted()?),
            _ => self.dollar(parts, false)?,
        }
        Ok(())
    }

    fn tilde(&mut self, context: Context, parts: &mut Parts) -> bool {
        let plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-_.".contains(byte);
        let length = self.rest()[1..].iter().take_while(plain).count();
        let ends = match self.rest().get(1 + length) {
            None | Some(b'/' | b':') => true,
            Some(&next) if matches!(context, Context::Operand | Context::Searched) => next == b'}',
            Some(&next) => is_delimiter(next),
        };
        if ends {
            parts.push(Part::Tilde(self.rest()[1..=length].into()));
            self.at += 1 + length;
        }
        ends
    }

    /// After `"`.
    pub(super) fn double_quoted(&mut self) -> Parsed<Part> {
        self.closed_quotes(Quotes::Double)
    }

    fn closed_quotes(&mut self, quotes: Quotes) -> Parsed<Part> {
        let parts = self.quoted_text(quotes)?;
        if self.eat("\"") { Ok(Part::Double(parts)) } else { Err(self.unclosed('"')) }
    }

    pub(super) fn quoted_text(&mut self, quotes: Quotes) -> Parsed<Nodes<Part>> {
        let mut parts = Parts::default();
        let mut in_single = false;
        let escapable: &[u8] = match quotes {
            Quotes::Double | Quotes::Inner => b"$`\\\"",
            Quotes::Operand => b"$`\\\"}",
            Quotes::HereDocument => b"$`\\",
        };
        let operand = quotes == Quotes::Operand;
        while let Some(byte) = self.peek() {
            if (byte == b'"' && matches!(quotes, Quotes::Double | Quotes::Inner))
                || (byte == b'}' && operand && !in_single)
            {
                break;
            }
            self.at += 1;
            match byte {
                b'\\' => match self.take() {
                    Some(next) if escapable.contains(&next) || quotes == Quotes::Inner => {
                        parts.quoted(&[next])
                    }
                    Some(next) => parts.quoted(&[byte, next]),
                    None => parts.quoted(&[byte]),
                },
                b'"' if operand && in_single => {}
                b'"' if operand => parts.push(self.closed_quotes(Quotes::Inner)?),
                b'`' => parts.push(self.backquoted(quotes != Quotes::HereDocument)?),
                b'$' if operand
                    && !in_single
                    && (self.in_substitution || !self.in_document)
                    && self.eat("'") =>
                {
                    parts.quoted(&self.ansi_quoted()?)
                }
                b'$' if operand && self.sees("\"") => {}
                b'$' => self.dollar(&mut parts, true)?,
                _ => {
                    in_single ^= byte == b'\'';
                    parts.quoted(&[byte]);
                }
            }
        }
        Ok(parts.finish())
    }

    /// After `$'`.
    fn ansi_quoted(&mut self) -> Parsed<Vec<u8>> {
        let start = self.at;
        loop {
            match self.take() {
                None => return Err(self.unclosed('\'')),
                Some(b'\\') => drop(self.take()),
                Some(b'\'') => {
                    let mut text = Vec::new();
                    unescape(&mut text, &self.text[start..self.at - 1], Dialect::AnsiC);
                    return Ok(text);
                }
                Some(_) => {}
            }
        }
    }

    /// After a backquote.
    pub(super) fn backquoted(&mut self, in_double: bool) -> Parsed<Part> {
        let mut text = Vec::new();
        loop {
            self.peek();
            match self.take() {
                None => return Err(self.unclosed('`')),
                Some(b'`') => return Ok(Part::Backquoted(text.into())),
                Some(b'\\') => match self.take() {
                    Some(next @ (b'$' | b'`' | b'\\')) => text.push(next),
                    Some(b'"') if in_double => text.push(b'"'),
                    next => text.extend([b'\\'].into_iter().chain(next)),
                },
                Some(byte) => text.push(byte),
            }
        }
    }

    /// After `[`, up to and with the `]`.
    pub fn subscript(&mut self) -> Parsed<Arithmetic> {
        let word = self.word(Context::Subscript)?;
        if self.eat("]") { Ok(word.into()) } else { Err(self.unclosed(']')) }
    }

    /// The whole text as one word, such as a result of brace expansion.
    pub fn whole_word(&mut self) -> Parsed<Word> {
        self.extglob = true;
        let word = self.word(Context::Plain)?;
        if self.rest().is_empty() {
            return Ok(word);
        }
        self.at = 0;
        self.whole_key()
    }

    /// The whole text as a subscript.
    pub fn whole_key(&mut self) -> Parsed<Word> {
        self.word(Context::Whole)
    }

    /// The whole text as the body of a here-document.
    pub fn whole_here_document(&mut self) -> Parsed<Nodes<Part>> {
        self.in_document = true;
        self.quoted_text(Quotes::HereDocument)
    }
}
