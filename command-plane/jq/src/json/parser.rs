//! Builds values from tokens, with a stack of its own.

use super::lexer::{RECORD_SEPARATOR, Token};
use super::{Chunks, Lexer, quick};
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Text, Value, push};

const MAX_DEPTH: usize = 10_000;
const NO_SEPARATOR: &str = "Expected separator between values";

/// A container that has not been closed yet.
enum Open {
    Array {
        /// Stays empty under `--stream`.
        items: Vec<Value>,
        count: usize,
    },
    Object {
        map: Map,
        last_key: Option<Text>,
        awaits_value: bool,
    },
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
                        && self.open.len() + quick::MAX_DEPTH < MAX_DEPTH
                        && let Some(value) = self
                            .lexer
                            .whole_container(mark, wanted.filter(|_| self.open.is_empty())) =>
                {
                    (value, None)
                }
                Token::Mark(mark) => {
                    self.punctuate(mark)?;
                    continue;
                }
            };
            let is_key = matches!(self.open.last(), Some(Open::Object { awaits_value: false, .. }));
            let event =
                if self.streaming && !is_key { Some(self.event(&value, last_key)) } else { None };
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
            Open::Array { count, .. } => (*count).into(),
            Open::Object { last_key: key, .. } => key.clone().map(Value::from).unwrap_or_default(),
        })
    }

    /// `[path, leaf]`, or `[path]` for the end of a container that had `last_key`.
    fn event(&self, value: &Value, last_key: Option<Value>) -> Value {
        let mut path: Vec<Value> = self.path().collect();
        let Some(last_key) = last_key else { return vec![path.into(), value.clone()].into() };
        path.push(last_key);
        vec![Value::from(path)].into()
    }

    #[inline]
    fn punctuate(&mut self, mark: u8) -> Outcome<()> {
        let fault = match (mark, self.open.last_mut()) {
            (b'[' | b'{', _) => {
                self.open.push(if mark == b'[' {
                    Open::Array { items: Vec::new(), count: 0 }
                } else {
                    Open::Object { map: Map::default(), last_key: None, awaits_value: false }
                });
                if self.open.len() <= MAX_DEPTH {
                    return Ok(());
                }
                "Exceeds depth limit for parsing"
            }
            (RECORD_SEPARATOR, None) => return Ok(()),
            (RECORD_SEPARATOR, Some(_)) => "Truncated value",
            (b',', _) if self.held.is_none() => "Expected value before ','",
            (b',', _) => return self.store(),
            (_, Some(Open::Object { last_key, awaits_value: awaits_value @ false, .. })) => {
                match self.held.take() {
                    Some(Value::String(text)) => {
                        *last_key = Some(text);
                        *awaits_value = true;
                        return Ok(());
                    }
                    Some(_) => "Object keys must be strings",
                    None => "Expected string key before ':'",
                }
            }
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
            Some(Open::Array { items, count }) => {
                if let Some(value) = kept {
                    push(items, value)?;
                }
                *count += 1;
            }
            Some(Open::Object { map, last_key: Some(key), awaits_value: awaits_value @ true }) => {
                if let Some(value) = kept {
                    map.insert(key.clone(), value);
                }
                *awaits_value = false;
            }
            _ => return Err(self.lexer.error("Objects must consist of key:value pairs")),
        }
        Ok(())
    }

    /// The container that `mark` ends, and its last key.
    fn close(&mut self, mark: u8) -> Outcome<(Value, Option<Value>)> {
        let has_last_value = self.held.is_some();
        if has_last_value
            && matches!(
                (mark, self.open.last()),
                (b']', Some(Open::Array { .. })) | (b'}', Some(Open::Object { .. }))
            )
        {
            self.store()?;
        }
        let fault = match (mark, self.open.pop()) {
            (b']', Some(Open::Array { items, count })) if has_last_value || count == 0 => {
                return Ok((items.into(), count.checked_sub(1).map(Value::from)));
            }
            (b'}', Some(Open::Object { map, last_key: key, awaits_value: false }))
                if has_last_value || key.is_none() =>
            {
                return Ok((map.into(), key.map(Value::from)));
            }
            (b']', Some(Open::Array { .. })) => "Expected another array element",
            (b'}', Some(Open::Object { awaits_value: false, .. })) => {
                "Expected another key-value pair"
            }
            (b'}', Some(_)) if has_last_value => "Objects must consist of key:value pairs",
            (b']', _) => "Unmatched ']'",
            _ => "Unmatched '}'",
        };
        Err(self.lexer.error(fault))
    }
}

/// Every value in `text`.
pub(crate) fn parse_all(text: Vec<u8>) -> Outcome<Vec<Value>> {
    let mut parser = Parser::new(Lexer::new(Some(text.into())));
    let mut values = Vec::new();
    while let Some(value) = parser.next()? {
        values.push(value);
    }
    Ok(values)
}

/// The only value in `text`.
pub(crate) fn parse_one(text: &[u8]) -> Outcome {
    let fault = match parse_all(text.to_vec()) {
        Ok(mut values) if values.len() == 1 => return Ok(values.remove(0)),
        Ok(values) if values.is_empty() => "Expected JSON value".into(),
        Ok(_) => "Unexpected extra JSON values".into(),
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
