//! Reads an array or an object in one go, if it is plain JSON and lies within one chunk.
//!
//! It gives up at anything else, and the parser then reads the same text token by token. So faults
//! and their messages, jq's looser spellings and deep nesting are all left to the parser.

use super::escape::{Controls, find_special, unescape};
use super::lexer::{Strings, ends_word, word};
use crate::value::{Map, Text, Value};

pub(super) const MAX_DEPTH: usize = 32;

/// The inside of a string, as it is written.
#[derive(Clone, Copy)]
struct RawString<'a> {
    bytes: &'a [u8],
    has_escapes: bool,
}

impl RawString<'_> {
    /// Fails if an escape is not valid.
    #[inline]
    fn check(self) -> Option<()> {
        if self.has_escapes {
            unescape(self.bytes, Controls::Refused).ok()?;
        }
        Some(())
    }

    /// Whether it is sure to be none of `keys`. Only plain ASCII can be compared undecoded.
    #[inline]
    fn is_none_of(self, keys: &[Text]) -> bool {
        !keys.iter().any(|key| key.as_bytes() == self.bytes)
            && !self.has_escapes
            && self.bytes.is_ascii()
    }
}

/// Each of its methods returns `None` to give up.
pub(super) struct QuickReader<'a> {
    pub(super) text: &'a [u8],
    pub(super) at: usize,
    /// How many lines have ended, and where the last of them did.
    pub(super) lines: usize,
    pub(super) line_start: usize,
    pub(super) strings: &'a mut Strings,
}

impl<'a> QuickReader<'a> {
    /// Passes blanks, and the byte after them.
    #[inline]
    fn mark(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            self.at += 1;
            match byte {
                b' ' | b'\t' | b'\r' => {}
                b'\n' => {
                    self.lines += 1;
                    self.line_start = self.at;
                }
                _ => return Some(byte),
            }
        }
    }

    /// A string whose opening quote has been passed.
    #[inline]
    fn string(&mut self) -> Option<RawString<'a>> {
        let start = self.at;
        let mut has_escapes = false;
        loop {
            self.at += find_special(self.text.get(self.at..)?)? + 1;
            match self.text[self.at - 1] {
                b'"' => {
                    return Some(RawString { bytes: &self.text[start..self.at - 1], has_escapes });
                }
                b'\\' => {
                    self.at += 1;
                    has_escapes = true;
                }
                _ => return None,
            }
        }
    }

    #[inline]
    fn decode(&mut self, string: RawString<'_>) -> Option<Text> {
        if !string.has_escapes {
            return Some(self.strings.share(string.bytes));
        }
        let plain = unescape(string.bytes, Controls::Refused).ok()?;
        Some(Text::lossy(&plain))
    }

    /// A number or a literal, whose first byte has been passed.
    #[inline]
    fn word(&mut self) -> Option<&'a [u8]> {
        let rest = &self.text[self.at - 1..];
        let length = rest.iter().position(|&byte| ends_word(byte))?;
        if length == 0 {
            return None;
        }
        self.at += length - 1;
        Some(&rest[..length])
    }

    /// Calls `item` with the first byte of each item of a container that ends in `close`.
    #[inline]
    fn items(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self, u8) -> Option<()>,
    ) -> Option<()> {
        let mut first = self.mark()?;
        if first == close {
            return Some(());
        }
        loop {
            item(self, first)?;
            match self.mark()? {
                b',' => first = self.mark()?,
                mark if mark == close => return Some(()),
                _ => return None,
            }
        }
    }

    /// A key and its colon.
    #[inline]
    fn key(&mut self, first: u8) -> Option<RawString<'a>> {
        if first != b'"' {
            return None;
        }
        let key = self.string()?;
        if self.mark()? == b':' { Some(key) } else { None }
    }

    /// The value whose `first` byte has been passed. Of an object, members that are not `wanted` may
    /// be left out.
    pub(super) fn value(
        &mut self,
        first: u8,
        wanted: Option<&[Text]>,
        depth: usize,
    ) -> Option<Value> {
        match first {
            b'"' => {
                let string = self.string()?;
                Some(self.decode(string)?.into())
            }
            b'[' | b'{' if depth == MAX_DEPTH => None,
            b'[' => self.array(depth),
            b'{' => self.object(wanted, depth),
            _ => word(self.word()?).ok(),
        }
    }

    #[inline]
    fn array(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        self.items(b']', |this, first| {
            items.push(this.value(first, None, depth + 1)?);
            Some(())
        })?;
        Some(items.into())
    }

    #[inline]
    fn object(&mut self, wanted: Option<&[Text]>, depth: usize) -> Option<Value> {
        let mut map = Map::default();
        self.items(b'}', |this, first| {
            let key = this.key(first)?;
            let first = this.mark()?;
            if wanted.is_some_and(|wanted| key.is_none_of(wanted)) {
                return this.skip(first, depth + 1);
            }
            map.insert(this.decode(key)?, this.value(first, None, depth + 1)?);
            Some(())
        })?;
        Some(map.into())
    }

    /// Checks the value whose `first` byte has been passed, and builds nothing.
    fn skip(&mut self, first: u8, depth: usize) -> Option<()> {
        match first {
            b'"' => self.string()?.check(),
            b'[' | b'{' if depth == MAX_DEPTH => None,
            b'[' => self.items(b']', |this, first| this.skip(first, depth + 1)),
            b'{' => self.items(b'}', |this, first| {
                this.key(first)?.check()?;
                let first = this.mark()?;
                this.skip(first, depth + 1)
            }),
            _ => {
                let text = self.word()?;
                if !text.iter().all(u8::is_ascii_digit) {
                    word(text).ok()?;
                }
                Some(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::super::{Chunks, Lexer, Parser};
    use super::*;
    use crate::unwind::{Outcome, Unwind};

    impl Chunks for std::vec::IntoIter<Bytes> {
        fn next_chunk(&mut self) -> Outcome<Option<Bytes>> {
            Ok(self.next())
        }
    }

    /// Each value, or its member `a`, and then the fault.
    fn read(text: &[u8], chunk: usize, only_a: bool) -> Vec<String> {
        let chunks: Vec<_> = text.chunks(chunk).map(Bytes::copy_from_slice).collect();
        let mut parser = Parser::new(Lexer::new(chunks.into_iter()).sharing());
        let mut seen = vec![];
        let wanted = [Text::from("a")];
        loop {
            let value = match parser.next_with(only_a.then_some(&wanted)) {
                Ok(Some(value @ Value::Object(_))) if only_a => {
                    value.member("a").cloned().unwrap_or_default()
                }
                Ok(Some(value)) => value,
                Ok(None) => return seen,
                Err(Unwind::Error(fault)) => {
                    return [seen, vec![fault.text().unwrap().to_owned()]].concat();
                }
                Err(_) => unreachable!(),
            };
            seen.push(Value::from(vec![value]).to_text().unwrap().to_string());
        }
    }

    #[test]
    fn it_agrees_with_reading_token_by_token() {
        let sound = r#"{"b":[1,{"c":"x\n\u00e9"},-2.50e1],
            "a":{"k":null,"k":true},"\u0061":[],"é":007} [{},"s",1E400,nan]
            {"a":1,"b":"\ud83d\ude00"}"#;
        let mut rng = fastrand::Rng::with_seed(1);
        let noise = b"[]{},:\"\\\n a1-.eu\xff\x1e";
        for round in 0..3000 {
            let mut text = sound.as_bytes().to_vec();
            for _ in 0..round % 3 {
                let at = rng.usize(..text.len());
                text.splice(
                    at..at + rng.usize(..2),
                    rng.choice(noise).copied().filter(|_| rng.bool()),
                );
            }
            // No container fits in a chunk of one byte.
            for only_a in [false, true] {
                let whole = read(&text, 999, only_a);
                let plain = read(&text, 1, only_a);
                assert_eq!(whole, plain, "{}", text.escape_ascii());
            }
        }
    }
}
