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

impl Context {
    /// Whether the word is one of a command, which a blank or an operator ends.
    fn is_in_command(self) -> bool {
        matches!(self, Self::Plain | Self::Declared | Self::Item | Self::Assigned | Self::Regex)
    }

    /// Whether the word is an array's key, in which `~`, `<(` and `>(` are plain text.
    fn is_key(self) -> bool {
        matches!(self, Self::Subscript | Self::Whole)
    }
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

/// A word that is being read.
struct PartialWord {
    context: Context,
    /// Where it starts in the parser's text.
    start: usize,
    parts: Parts,
    /// The offsets of each `{`, `,` and `}` that may take part in a brace expansion.
    braces: Vec<usize>,
    /// How many brackets of a subscript, or parentheses of a pattern, are open.
    depth: usize,
    /// It is an assignment's value, or has turned out to look like an assignment.
    assigns: bool,
    /// An `=` outside a subscript has been passed, so no later one can make it an assignment.
    has_passed_equals: bool,
    /// A `~` is special if it comes next.
    allows_tilde: bool,
}

/// What a byte does to the word that is being read.
enum Effect {
    /// It is still to be taken, as plain text.
    Literal,
    /// It has been taken, with all that it introduces.
    Taken,
    /// The word is complete.
    End,
}

impl PartialWord {
    fn new(context: Context, start: usize) -> Self {
        Self {
            context,
            start,
            parts: Parts::default(),
            braces: Vec::new(),
            depth: 0,
            assigns: context == Context::Assigned,
            has_passed_equals: context == Context::Item,
            allows_tilde: !context.is_key(),
        }
    }
}

/// Acts on an unquoted byte in a subscript or in an operand of `${…}`, where a blank is plain text.
#[inline]
fn inner_word_byte(byte: u8, word: &mut PartialWord, in_value: bool) -> Effect {
    match (word.context, byte) {
        (Context::Operand | Context::Searched, b'}') | (Context::Searched, b'/') => {
            return Effect::End;
        }
        (Context::Subscript, b'[') => word.depth += 1,
        (Context::Subscript, b']') if word.depth == 0 => return Effect::End,
        (Context::Subscript, b']') => word.depth -= 1,
        (Context::Operand, b':') => word.allows_tilde = in_value,
        _ => {}
    }
    Effect::Literal
}

impl Parser {
    pub(super) fn word(&mut self, context: Context) -> Parsed<Word> {
        self.check_budget()?;
        // Joined lines in front of the word are not part of its text.
        self.peek();
        let mut word = PartialWord::new(context, self.at);
        let was_in_value = self.in_value;
        self.in_value = context == Context::Assigned || (was_in_value && !context.is_in_command());
        while let Some(byte) = self.peek() {
            match self.word_byte(byte, &mut word, was_in_value)? {
                Effect::Literal => {
                    self.at += 1;
                    word.parts.literal(&[byte]);
                }
                Effect::Taken => {}
                Effect::End => break,
            }
        }
        self.in_value = was_in_value;
        if word.depth > 0 && context.is_in_command() {
            return Err(self.unclosed(')'));
        }
        let braces = if word.braces.len() < 2 { Vec::new() } else { word.braces };
        let raw = self.since(word.start);
        Ok(Word { parts: word.parts.finish(), raw, braces, declares: word.assigns })
    }

    /// Acts on the next byte of a word. `in_value` says that the word lies in an assignment's value.
    #[inline]
    fn word_byte(&mut self, byte: u8, word: &mut PartialWord, in_value: bool) -> Parsed<Effect> {
        let allows_tilde = std::mem::take(&mut word.allows_tilde);
        match byte {
            b'\\' | b'\'' | b'"' | b'`' | b'$' => {
                self.quoting(byte, &mut word.parts)?;
                Ok(Effect::Taken)
            }
            b'~' if allows_tilde && self.tilde(word.context, &mut word.parts) => Ok(Effect::Taken),
            b'<' | b'>' if self.eat_process_opening(word) => {
                let body = Arc::new(self.substitution()?);
                word.parts.push(Part::Process { writes: byte == b'>', body });
                Ok(Effect::Taken)
            }
            _ if word.context.is_in_command() => self.command_word_byte(byte, word),
            _ => Ok(inner_word_byte(byte, word, in_value)),
        }
    }

    /// Takes `<(` or `>(`, if a process substitution may start here.
    fn eat_process_opening(&mut self, word: &PartialWord) -> bool {
        !word.context.is_key() && word.depth == 0 && (self.eat("<(") || self.eat(">("))
    }

    /// Acts on an unquoted byte in a word of a command.
    #[inline]
    fn command_word_byte(&mut self, byte: u8, word: &mut PartialWord) -> Parsed<Effect> {
        let is_regex = word.context == Context::Regex;
        match byte {
            b'(' if is_regex || word.depth > 0 || self.opens_extglob(&word.parts) => {
                word.depth += 1
            }
            b')' if word.depth > 0 => word.depth -= 1,
            b'|' if is_regex => {}
            _ if word.depth == 0 && is_delimiter(byte) => return Ok(Effect::End),
            b'{' => word.braces.push(self.at - word.start),
            b',' | b'}' if !word.braces.is_empty() => word.braces.push(self.at - word.start),
            b':' => word.allows_tilde = word.assigns,
            b'=' if !word.assigns && !word.has_passed_equals => return self.equals_sign(word),
            _ => {}
        }
        Ok(Effect::Literal)
    }

    /// Acts on an `=` that may make the word an assignment.
    fn equals_sign(&mut self, word: &mut PartialWord) -> Parsed<Effect> {
        let before = &self.text[word.start..self.at];
        let is_in_subscript = before.find_byte(b'[').is_some() && !before.ends_with(b"]");
        word.assigns = is_assignable(before);
        word.has_passed_equals = !is_in_subscript;
        word.allows_tilde = word.assigns;
        if word.assigns && word.context == Context::Declared && self.sees("=(") {
            self.at += 1;
            word.parts.literal(b"=");
            word.parts.push(self.array()?);
            word.braces.clear();
            return Ok(Effect::End);
        }
        if is_in_subscript {
            // The next `=` will look at the same text again.
            self.charge(self.at - word.start)?;
        }
        Ok(Effect::Literal)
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
