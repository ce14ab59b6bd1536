//! Splits the input of `xargs` into items.

use std::io::BufRead;

use mirage_runtime::{Error, Input, Result};

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    /// Blanks and newlines separate; quotes and backslashes protect.
    Words,
    /// The same, but only newlines separate.
    Lines,
    /// This byte separates, and nothing else is special.
    Delimited(u8),
}

pub(super) struct Item {
    pub text: Vec<u8>,
    /// Whether it is the last of a line. A line that ends in a blank goes on in the next.
    pub ends_line: bool,
}

pub(super) struct Items {
    pub input: Input,
    pub syntax: Syntax,
    /// An item that ends the input.
    pub end_marker: Option<Vec<u8>>,
}

impl Items {
    pub fn next(&mut self) -> Result<Option<Item>> {
        if let Syntax::Delimited(end) = self.syntax {
            let Some(line) = self.input.line(end)? else { return Ok(None) };
            let text = line.strip_suffix(&[end]).unwrap_or(&line).to_vec();
            return Ok(Some(Item { text, ends_line: true }));
        }
        match self.quoted()? {
            Some(item) if self.end_marker.as_ref() == Some(&item.text) => Ok(None),
            item => Ok(item),
        }
    }

    fn quoted(&mut self) -> Result<Option<Item>> {
        let splits = matches!(self.syntax, Syntax::Words);
        let mut text = Vec::new();
        let mut started = false;
        let mut quote = None;
        let mut escaped = false;
        loop {
            let bytes = self.input.peek()?;
            if bytes.is_empty() {
                return match quote {
                    Some(quote) => Err(unmatched(quote)),
                    None if text.is_empty() => Ok(None),
                    None => Ok(Some(Item { text, ends_line: true })),
                };
            }
            for (at, &byte) in bytes.iter().enumerate() {
                match (byte, quote) {
                    _ if escaped => {
                        text.push(byte);
                        escaped = false;
                    }
                    (b'\n', Some(quote)) => return Err(unmatched(quote)),
                    (_, Some(open)) if byte == open => quote = None,
                    (_, Some(_)) => text.push(byte),
                    (b' ' | b'\t'..=b'\r', None) if !started => continue,
                    (b' ' | b'\t' | b'\n', None) if splits || byte == b'\n' => {
                        self.input.consume(at + 1);
                        return Ok(Some(Item { text, ends_line: byte == b'\n' }));
                    }
                    (b'\\', None) => escaped = true,
                    (b'\'' | b'"', None) => quote = Some(byte),
                    _ => text.push(byte),
                }
                started = true;
            }
            let count = bytes.len();
            self.input.consume(count);
        }
    }
}

fn unmatched(quote: u8) -> Error {
    let kind = if quote == b'"' { "double" } else { "single" };
    Error::fatal(format!(
        "unmatched {kind} quote; by default quotes are special to xargs unless you use the -0 option"
    ))
}

#[cfg(test)]
mod tests {
    use mirage_runtime::Reader;

    use super::*;

    #[test]
    fn a_trailing_blank_continues_the_line() {
        let input = Reader::from_bytes("a 'b c' \n\n\"\" d\\ e\nf").into();
        let mut items = Items { input, syntax: Syntax::Words, end_marker: None };
        let all = std::iter::from_fn(|| items.next().unwrap());
        let shown = all.map(|item| format!("{}:{}", item.text.escape_ascii(), item.ends_line));
        assert_eq!(
            shown.collect::<Vec<_>>(),
            ["a:false", "b c:false", ":false", "d e:true", "f:true"]
        );
    }
}
