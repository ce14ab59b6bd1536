//! Cutting JSON text into its objects.

use std::{
    borrow::Cow,
    fmt,
    io::{BufRead, BufReader, Read},
};

use mirage_runtime::{Budget, CHUNK, Error, Result};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{options::advice, stored::unreadable};

const MAX_OBJECT: usize = 64 << 20;

/// One row.
pub(crate) struct Object {
    pub(crate) text: String,
    /// Where it starts, from 1.
    pub(crate) line: u64,
}

/// Where rows come from.
pub(crate) trait ObjectSource: Send {
    fn next(&mut self) -> Result<Option<Object>>;
}

/// An object's names and values, in their order.
#[derive(Default)]
pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, &'a str)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'a> Visitor<'a> for InOrder {
            type Value = Members<'a>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Members<'a>, A::Error> {
                let mut members = Vec::new();
                while let Some((Text(name), value)) = map.next_entry::<_, &RawValue>()? {
                    members.push((name, value.get()));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

/// The members of a value, or none if it is no object.
pub(super) fn members(value: &str) -> Option<Members<'_>> {
    serde_json::from_str(value).ok()
}

/// The items of a value, or none if it is no array.
pub(super) fn items(value: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(value).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// A string's text, or else the value as it is written.
pub(super) fn text(value: &str) -> Cow<'_, str> {
    match value.starts_with('"').then(|| serde_json::from_str(value)) {
        Some(Ok(Text(text))) => text,
        _ => value.into(),
    }
}

impl Object {
    pub(crate) fn members(&self) -> Result<Members<'_>> {
        serde_json::from_str(&self.text).map_err(|error| {
            let line = self.line + error.line().saturating_sub(1) as u64;
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            let rest = self.text.get(error.column().saturating_sub(2)..).unwrap_or_default();
            let is_special =
                ["NaN", "Infinity"].iter().any(|it| rest.find(it).is_some_and(|at| at < 3));
            let cause = if is_special { "it has no NaN or Infinity" } else { cause };
            unreadable(format_args!("line {line} is not valid JSON: {cause}"))
        })
    }
}

/// Objects that follow one another, alone or in arrays.
pub(crate) struct JsonFile<R> {
    input: BufReader<R>,
    line: u64,
    is_in_array: bool,
}

impl<R: Read> JsonFile<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(CHUNK, input), line: 1, is_in_array: false }
    }

    /// Passes over what may stand between objects, and says whether one follows.
    fn find_start(&mut self) -> Result<bool> {
        loop {
            Budget::check_current()?;
            match self.input.fill_buf()?.first() {
                None if self.is_in_array => return Err(unreadable("its array is never closed")),
                None => return Ok(false),
                Some(b'{') => return Ok(true),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(b'[') if !self.is_in_array => self.is_in_array = true,
                Some(b']') if self.is_in_array => self.is_in_array = false,
                Some(_) => {
                    let line = self.line;
                    return Err(unreadable(format_args!("line {line} starts no JSON object")));
                }
            }
            self.input.consume(1);
        }
    }

    /// The bytes up to the brace that closes the next one.
    fn take_object(&mut self) -> Result<Vec<u8>> {
        let first_line = self.line;
        let fault =
            |cause: &str| -> Error { unreadable(format_args!("line {first_line} {cause}")) };
        let mut object = Vec::new();
        let mut depth = 0usize;
        let mut is_in_string = false;
        let mut is_escaped = false;
        while depth > 0 || object.is_empty() {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                return Err(fault("starts an object that is never closed"));
            }
            let mut length = 0;
            for &byte in bytes {
                length += 1;
                match byte {
                    b'\n' if is_in_string => {
                        return Err(fault("has a string that is never closed"));
                    }
                    _ if is_escaped => is_escaped = false,
                    b'"' => is_in_string = !is_in_string,
                    b'\\' => is_escaped = is_in_string,
                    _ if is_in_string => {}
                    b'\n' => self.line += 1,
                    b'{' => depth += 1,
                    b'}' if depth == 1 => {
                        depth = 0;
                        break;
                    }
                    b'}' => depth -= 1,
                    _ => {}
                }
            }
            object.extend_from_slice(&bytes[..length]);
            self.input.consume(length);
            if object.len() > MAX_OBJECT {
                return Err(fault(&format!("starts an object of over {} MiB", MAX_OBJECT >> 20)));
            }
        }
        Ok(object)
    }
}

impl<R: Read + Send> ObjectSource for JsonFile<R> {
    fn next(&mut self) -> Result<Option<Object>> {
        if !self.find_start()? {
            return Ok(None);
        }
        let line = self.line;
        let text = String::from_utf8(self.take_object()?).map_err(|_| {
            let how = advice("encoding", "NAME");
            unreadable(format_args!("line {line} is not UTF-8 (name the encoding: {how})"))
        })?;
        Ok(Some(Object { text, line }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> Result<Vec<String>> {
        let mut file = JsonFile::new(text.as_bytes());
        let mut all = Vec::new();
        while let Some(object) = file.next()? {
            object.members()?;
            all.push(format!("{}:{}", object.line, object.text));
        }
        Ok(all)
    }

    #[test]
    fn objects_are_found_in_lines_and_in_arrays() {
        let found = cut("{\"a\":\"}\\\"\"}\r\n\n[{\"b\":\n{}},\n{}]").unwrap();
        assert_eq!(found, ["1:{\"a\":\"}\\\"\"}", "3:{\"b\":\n{}}", "5:{}"]);
    }

    #[test]
    fn a_fault_names_its_line() {
        for text in ["{}\n7", "{}\n{\"a\":", "{}\n{\"a\":\"x}\n{}", "{}\n{a:1}"] {
            assert!(cut(text).unwrap_err().to_string().starts_with("line 2 "), "{text}");
        }
        assert!(cut("[{},").is_err());
    }
}
