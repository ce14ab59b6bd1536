//! Redirections, and the bodies of here-documents.

use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;

use super::parser::Parsed;
use super::*;

/// Each comes before those that are its prefixes.
pub(super) const OPENINGS: [(&str, Opening); 7] = [
    ("&>>", Opening::AppendBoth),
    ("&>", Opening::WriteBoth),
    (">>", Opening::Append),
    (">|", Opening::Clobber),
    ("<>", Opening::ReadWrite),
    (">", Opening::Write),
    ("<", Opening::Read),
];

impl Parser {
    /// The redirection that starts here, if one does.
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        if self.sees("<(") || self.sees(">(") {
            return Ok(None);
        }
        let (subject, length) = subject(&self.text.slice(self.at..));
        match (self.rest().get(length..).unwrap_or_default(), &subject) {
            ([b'<' | b'>', b'(', ..], _) => return Ok(None),
            ([b'<' | b'>', ..], _) | ([b'&', b'>', ..], Subject::Default) => self.at += length,
            _ => return Ok(None),
        }
        let action = if self.eat("<<<") {
            Action::HereString(self.target()?)
        } else if self.eat("<<") {
            let strip_tabs = self.eat("-");
            let (delimiter, quoted) = unquote(&self.target()?.raw);
            let here = HereDocument { delimiter, quoted, strip_tabs, body: OnceLock::new() };
            let here = Arc::new(here);
            self.pending.push(Arc::clone(&here));
            Action::HereDocument(here)
        } else if self.eat("<&") {
            Action::Duplicate { output: false, source: self.required_word()? }
        } else if self.eat(">&") {
            Action::Duplicate { output: true, source: self.required_word()? }
        } else {
            let found = OPENINGS.into_iter().find(|(token, _)| self.eat(token));
            Action::Open(found.ok_or_else(|| self.unexpected())?.1, self.target()?)
        };
        Ok(Some(Redirect { subject, action }))
    }

    fn target(&mut self) -> Parsed<Word> {
        if self.skip_blanks().is_none() {
            return Err(self.invalid("syntax error near unexpected token `newline'"));
        }
        self.required_word()
    }

    /// Takes the bodies that start here, at the start of a line.
    pub(super) fn read_here_documents(&mut self) {
        for here in std::mem::take(&mut self.pending) {
            let body = self.here_body(&here);
            here.body.get_or_init(|| body.into());
        }
    }

    fn here_body(&mut self, here: &HereDocument) -> Vec<u8> {
        let mut body = Vec::new();
        while !self.rest().is_empty() {
            while here.strip_tabs && self.rest().starts_with(b"\t") {
                self.at += 1;
            }
            let after = self.rest().strip_prefix(&here.delimiter[..]);
            if self.in_substitution && after.is_some_and(|after| after.starts_with(b")")) {
                self.at += here.delimiter.len();
                return body;
            }
            let start = body.len();
            loop {
                let line =
                    &self.rest()[..self.rest().find_byte(b'\n').unwrap_or(self.rest().len())];
                let slashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
                body.extend_from_slice(line);
                self.at += line.len();
                if self.take().is_none() || here.quoted || slashes % 2 == 0 {
                    break;
                }
                body.pop();
            }
            if body[start..] == here.delimiter {
                body.truncate(start);
                return body;
            }
            body.push(b'\n');
        }
        self.open_here_document = Some(here.delimiter.clone());
        body
    }
}

/// The number or `{name}` at the start of `text`, and its length.
fn subject(text: &bytes::Bytes) -> (Subject, usize) {
    if let Some(inner) = text.strip_prefix(b"{") {
        let name = name_length(inner);
        let in_subscript = |byte: &&u8| byte.is_ascii_alphanumeric() || b"[]$_".contains(byte);
        let length = name + inner[name..].iter().take_while(in_subscript).count();
        if name > 0 && inner.get(length) == Some(&b'}') {
            return (Subject::Variable(text.slice(1..=length)), length + 2);
        }
    }
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match text[..digits].to_str().ok().and_then(|number| number.parse::<i32>().ok()) {
        Some(number) => (Subject::Number(number.unsigned_abs()), digits),
        None => (Subject::Default, 0),
    }
}

/// A delimiter without its quotes, and whether it had any.
fn unquote(raw: &[u8]) -> (Vec<u8>, bool) {
    let mut text = Vec::new();
    let mut quoted = false;
    let mut open = None;
    let mut bytes = raw.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, open) {
            (b'\\', None | Some(b'"')) if bytes.next_if_eq(&b'\n').is_some() => {}
            (b'\\', None) => {
                quoted = true;
                text.extend(bytes.next());
            }
            (b'\\', Some(b'"')) => {
                text.push(bytes.next_if(|next| b"$`\"\\".contains(next)).unwrap_or(byte));
            }
            (b'$', None) if matches!(bytes.peek(), Some(b'\'' | b'"')) => {}
            (b'\'' | b'"', None) => {
                quoted = true;
                open = Some(byte);
            }
            _ if open == Some(byte) => open = None,
            _ => text.push(byte),
        }
    }
    (text, quoted)
}
