//! The current record. It is split only as far as the highest field that is asked for, and joined
//! again only when it is read after a field has changed.

use mirage_pattern::RegexError;
use mirage_runtime::{Budget, Stop};

use super::{NumberFormat, Span, Splitter, Text, Value};

/// Where the record came from, which decides the type of `$0`.
#[derive(Clone, Copy)]
pub(crate) enum RecordKind {
    /// Nothing has been read yet.
    Missing,
    Input,
    /// The program has made it, as a string or from fields, so it is never compared as a number.
    String,
}

pub(crate) struct Record {
    text: Text,
    /// The splitter from when the record was read: a new `FS` applies from the next one.
    splitter: Splitter,
    next_splitter: Option<Splitter>,
    spans: Vec<Span>,
    /// Where splitting goes on, until it is complete.
    rest: Option<usize>,
    /// Once a field has been assigned to, `values` holds them all and `spans` is not used.
    edited: bool,
    values: Vec<Value>,
    /// Whether `text` lags behind `values`.
    stale: bool,
    pub(crate) kind: RecordKind,
}

impl Record {
    pub(crate) fn new() -> Self {
        Self {
            text: Text::EMPTY,
            splitter: Splitter::Blanks,
            next_splitter: None,
            spans: Vec::new(),
            rest: None,
            edited: false,
            values: Vec::new(),
            stale: false,
            kind: RecordKind::Missing,
        }
    }

    pub(crate) fn set_splitter(&mut self, splitter: Splitter) {
        self.next_splitter = Some(splitter);
    }

    #[inline]
    pub(crate) fn set(&mut self, text: Text) {
        if let Some(splitter) = self.next_splitter.take() {
            self.splitter = splitter;
        }
        self.text = text;
        self.spans.clear();
        self.values.clear();
        self.rest = Some(0);
        self.edited = false;
        self.stale = false;
        self.kind = RecordKind::Input;
    }

    /// `$0`.
    #[inline]
    pub(crate) fn text(
        &mut self,
        separator: &[u8],
        format: &NumberFormat,
        budget: &Budget,
    ) -> Result<&Text, Stop> {
        if self.stale {
            self.join(separator, format, budget)?;
        }
        Ok(&self.text)
    }

    fn join(
        &mut self,
        separator: &[u8],
        format: &NumberFormat,
        budget: &Budget,
    ) -> Result<(), Stop> {
        let mut joined = Vec::with_capacity(self.text.len() + 32);
        for (index, value) in self.values.iter().enumerate() {
            budget.check()?;
            if index > 0 {
                joined.extend_from_slice(separator);
            }
            value.write(format, &mut joined);
        }
        self.text = joined.into();
        self.stale = false;
        Ok(())
    }

    #[inline]
    fn split(&mut self, wanted: usize) -> Result<(), RegexError> {
        if let Some(at) = self.rest
            && self.spans.len() < wanted
        {
            self.rest = self.splitter.split(&self.text, at, wanted, &mut self.spans)?;
        }
        Ok(())
    }

    /// `NF`.
    #[inline]
    pub(crate) fn count(&mut self) -> Result<usize, RegexError> {
        self.split(usize::MAX)?;
        Ok(if self.edited { self.values.len() } else { self.spans.len() })
    }

    /// The bytes of a field, counted from 1, if they stand in the record as they are.
    #[inline]
    pub(crate) fn bytes(&mut self, number: usize) -> Result<Option<&[u8]>, RegexError> {
        if self.edited || matches!(self.splitter, Splitter::Csv) {
            return Ok(None);
        }
        if number == 0 {
            return Ok(Some(&self.text));
        }
        self.split(number)?;
        match self.spans.get(number - 1) {
            Some(span) => Ok(Some(&self.text[span.clone()])),
            None => Ok(Some(b"")),
        }
    }

    /// The field at `index`, counted from 0.
    #[inline]
    pub(crate) fn field(&mut self, index: usize) -> Result<Value, RegexError> {
        if self.edited {
            return Ok(self.values.get(index).cloned().unwrap_or(Value::MissingField));
        }
        self.split(index + 1)?;
        Ok(match self.spans.get(index) {
            Some(span) => Value::Input(self.splitter.field(&self.text, span.clone())),
            None => Value::MissingField,
        })
    }

    /// Makes the record have `count` fields, and returns them to be changed.
    pub(crate) fn resize(&mut self, count: usize) -> Result<&mut [Value], RegexError> {
        if !self.edited {
            self.split(usize::MAX)?;
            let fields =
                self.spans.iter().map(|span| self.splitter.field(&self.text, span.clone()));
            self.values.extend(fields.map(Value::Input));
        }
        self.values.resize(count, Value::MissingField);
        self.edited = true;
        self.stale = true;
        self.kind = RecordKind::String;
        Ok(&mut self.values)
    }
}
