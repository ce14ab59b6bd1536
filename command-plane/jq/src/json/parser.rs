//! Builds values from tokens, with a stack of its own.

use super::lexer::{RECORD_SEPARATOR, Token};
use super::{Chunks, Lexer, whole};
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Text, Value, push};

const DEEPEST: usize = 10_000;
const NO_SEPARATOR: &str = "Expected separator between values";

/// A container that has not been closed yet.
enum Open {
    /// The elements, and how many there have been.
    Array(Vec<Value>, usize),
    /// The members, the last key, and whether that key still waits for its value.
    Object(Map, Option<Text>, bool),
}

pub(crate) struct Parser<C> {
    pub lexer: Lexer<C>,
    /// `--stream`: gives each leaf with its path, and keeps nothing.
    pub streaming: bool,
    /// Whether the first record separator of `--seq` has been looked for.
    is_in_records: bool,
    open: Vec<Open>,
    /// A value that waits for the mark after it.
    held: Option<Value>,
}

impl<C: Chunks> Parser<C> {
    pub(crate) fn new(lexer: Lexer<C>) -> Self {
        Self { lexer, streaming: false, is_in_records: false, open: Vec::new(), held: None }
    }

    /// The next value. A fault in the text is an [`Unwind::Error`].
    pub(crate) fn next(&mut self) -> Outcome<Option<Value>> {
        self.next_with(None)
    }

    /// As [`Parser::next`]. If the value is an object, members that are not `wanted` may be left out.
    pub(crate) fn next_with(&mut self, wanted: Option<&[Text]>) -> Outcome<Option<Value>> {
        loop {
            let (value, last_key) = match self.lexer.token()? {
                Token::End if self.open.is_empty() => return Ok(None),
                Token::End => return Err(self.lexer.error("Unfinished JSON term")),
                Token::Scalar(_) | Token::Mark(b'[' | b'{') if self.held.is_some() => {
                    return Err(self.lexer.error(NO_SEPARATOR));
                }
                Token::Scalar(value) => (value, None),
                Token::Mark(mark @ (b']' | b'}')) => self.close(mark)?,
                Token::Mark(mark @ (b'[' | b'{'))
                    if !self.streaming
                        && self.open.len() + whole::DEEPEST < DEEPEST
                        && let Some(value) =
                            self.lexer.whole(mark, wanted.filter(|_| self.open.is_empty())) =>
                {
                    (value, None)
                }
                Token::Mark(mark) => {
                    self.punctuate(mark)?;
                    continue;
                }
            };
            let is_key = matches!(self.open.last(), Some(Open::Object(_, _, false)));
            let event = (self.streaming && !is_key).then(|| self.event(&value, last_key));
            if self.open.is_empty() {
                return Ok(Some(event.unwrap_or(value)));
            }
            self.held = Some(value);
            if event.is_some() {
                return Ok(event);
            }
        }
    }

    /// As [`Parser::next`], under `--seq`. After a fault, it can be called again for the next value.
    pub(crate) fn next_record(&mut self) -> Outcome<Option<Value>> {
        if !self.is_in_records {
            self.is_in_records = true;
            self.lexer.skip_to_first_record()?;
        }
        let next = self.next();
        match &next {
            Ok(Some(value))
                if self.open.is_empty()
                    && self.lexer.may_be_truncated(value.number().is_some()) =>
            {
                return Err(self.lexer.error("Potentially truncated top-level value"));
            }
            Ok(_) => {}
            Err(_) => {
                self.open.clear();
                self.held = None;
            }
        }
        next
    }

    /// The keys that lead to where the parser is.
    pub(crate) fn path(&self) -> impl Iterator<Item = Value> {
        self.open.iter().map(|open| match open {
            Open::Array(_, count) => (*count).into(),
            Open::Object(_, key, _) => key.clone().map(Value::from).unwrap_or_default(),
        })
    }

    /// `[path, leaf]`, or `[path]` for the end of a container that had `last_key`.
    fn event(&self, value: &Value, last_key: Option<Value>) -> Value {
        let leaf = last_key.is_none().then(|| value.clone());
        [self.path().chain(last_key).collect::<Value>()].into_iter().chain(leaf).collect()
    }

    #[inline]
    fn punctuate(&mut self, mark: u8) -> Outcome<()> {
        let fault = match (mark, self.open.last_mut()) {
            (b'[' | b'{', _) => {
                let array = Open::Array(Vec::new(), 0);
                let object = Open::Object(Map::default(), None, false);
                self.open.push(if mark == b'[' { array } else { object });
                if self.open.len() <= DEEPEST {
                    return Ok(());
                }
                "Exceeds depth limit for parsing"
            }
            (RECORD_SEPARATOR, None) => return Ok(()),
            (RECORD_SEPARATOR, Some(_)) => "Truncated value",
            (b',', _) if self.held.is_none() => "Expected value before ','",
            (b',', _) => return self.store(),
            (_, Some(Open::Object(_, key, waiting @ false))) => match self.held.take() {
                Some(Value::String(text)) => {
                    *key = Some(text);
                    *waiting = true;
                    return Ok(());
                }
                Some(_) => "Object keys must be strings",
                None => "Expected string key before ':'",
            },
            _ if self.held.is_none() => "Expected string key before ':'",
            _ => "':' not as part of an object",
        };
        Err(self.lexer.error(fault))
    }

    /// Puts the held value in its container.
    #[inline]
    fn store(&mut self) -> Outcome<()> {
        let kept = self.held.take().filter(|_| !self.streaming);
        match self.open.last_mut() {
            Some(Open::Array(items, count)) => {
                kept.map(|value| push(items, value)).transpose()?;
                *count += 1;
            }
            Some(Open::Object(map, Some(key), waiting @ true)) => {
                kept.into_iter().for_each(|value| map.insert(key.clone(), value));
                *waiting = false;
            }
            _ => return Err(self.lexer.error("Objects must consist of key:value pairs")),
        }
        Ok(())
    }

    /// The container that `mark` ends, and its last key.
    fn close(&mut self, mark: u8) -> Outcome<(Value, Option<Value>)> {
        let filled = self.held.is_some();
        if filled
            && matches!(
                (mark, self.open.last()),
                (b']', Some(Open::Array(..))) | (b'}', Some(Open::Object(..)))
            )
        {
            self.store()?;
        }
        let fault = match (mark, self.open.pop()) {
            (b']', Some(Open::Array(items, count))) if filled || count == 0 => {
                return Ok((items.into(), count.checked_sub(1).map(Value::from)));
            }
            (b'}', Some(Open::Object(map, key, false))) if filled || key.is_none() => {
                return Ok((map.into(), key.map(Value::from)));
            }
            (b']', Some(Open::Array(..))) => "Expected another array element",
            (b'}', Some(Open::Object(_, _, false))) => "Expected another key-value pair",
            (b'}', Some(_)) if filled => "Objects must consist of key:value pairs",
            (b']', _) => "Unmatched ']'",
            _ => "Unmatched '}'",
        };
        Err(self.lexer.error(fault))
    }
}

/// Every value in `text`.
pub(crate) fn parse_all(text: Vec<u8>) -> Outcome<Vec<Value>> {
    let mut parser = Parser::new(Lexer::new(Some(text.into())));
    std::iter::from_fn(|| parser.next().transpose()).collect()
}

/// The only value in `text`.
pub(crate) fn parse_one(text: &[u8]) -> Outcome {
    let fault = match parse_all(text.to_vec()).map(<[Value; 1]>::try_from) {
        Ok(Ok([only])) => return Ok(only),
        Ok(Err(all)) if all.is_empty() => "Expected JSON value".into(),
        Ok(Err(_)) => "Unexpected extra JSON values".into(),
        Err(Unwind::Error(Value::String(fault))) => fault,
        Err(other) => return Err(other),
    };
    Err(Unwind::message(format!("{} (while parsing '{}')", &*fault, String::from_utf8_lossy(text))))
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    impl Chunks for std::slice::Chunks<'static, u8> {
        fn next_chunk(&mut self) -> Outcome<Option<Bytes>> {
            Ok(self.next().map(Bytes::from))
        }
    }

    #[test]
    fn values_do_not_depend_on_where_chunks_end() {
        let text = r#"{"kéy":["a\\\"b\u00e9",-12.50,true,{}]} 345"#;
        for size in 1..12 {
            let mut parser = Parser::new(Lexer::new(text.as_bytes().chunks(size)).sharing());
            let values: Value = std::iter::from_fn(|| parser.next().unwrap()).collect();
            assert_eq!(&*values.to_text().unwrap(), r#"[{"kéy":["a\\\"bé",-12.50,true,{}]},345]"#);
        }
    }
}
