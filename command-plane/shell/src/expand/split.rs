//! Word splitting.

use std::collections::BTreeSet;

use mirage_pattern::{char_len, escape_wildcard};
use mirage_runtime::Limit;

use super::buffer::{Buffer, Mark};
use crate::state::{Opt, Run, Shell};

/// The characters of `$IFS`.
pub(crate) struct Separators {
    ascii: u128,
    wide: BTreeSet<Vec<u8>>,
}

impl Separators {
    pub fn new(mut characters: &[u8]) -> Self {
        let mut separators = Self { ascii: 0, wide: BTreeSet::new() };
        while let Some(&first) = characters.first() {
            let (character, rest) = characters.split_at(char_len(characters));
            match first {
                ..0x80 => separators.ascii |= 1 << first,
                _ => drop(separators.wide.insert(character.into())),
            }
            characters = rest;
        }
        separators
    }

    /// The length of the separator that `text` starts with.
    #[inline]
    pub fn at(&self, text: &[u8]) -> Option<usize> {
        match *text.first()? {
            first @ ..0x80 => (self.ascii >> first & 1 == 1).then_some(1),
            _ => self.wide.get(&text[..char_len(text)]).map(Vec::len),
        }
    }

    /// Whether `byte` is a separator of which a run counts as one.
    #[inline]
    pub fn is_blank(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t'..=b'\r') && self.ascii >> byte & 1 == 1
    }
}

#[derive(Default)]
struct Field {
    text: Vec<u8>,
    /// The same text with its quoted parts escaped, if the word may have wildcards.
    pattern: Option<Vec<u8>>,
    begun: bool,
}

impl Field {
    fn add(&mut self, text: &[u8], mark: Mark) {
        self.begun |= mark == Mark::Quoted || !text.is_empty();
        self.text.extend_from_slice(text);
        match &mut self.pattern {
            Some(pattern) if mark == Mark::Quoted => pattern.extend(escape_wildcard(text)),
            Some(pattern) => pattern.extend_from_slice(text),
            None => {}
        }
    }
}

impl Shell {
    pub fn separators(&self) -> Separators {
        Separators::new(self.text("IFS").as_deref().unwrap_or(b" \t\n"))
    }

    /// What joins the elements of `"$*"`.
    pub(super) fn joiner(&self) -> Vec<u8> {
        let all = self.text("IFS").unwrap_or(b" ".into());
        all.get(..char_len(&all)).unwrap_or_default().into()
    }

    pub(super) fn may_glob(&self, text: &[u8]) -> bool {
        !self.has(Opt::NOGLOB)
            && (text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'['))
                || (self.has(Opt::EXTGLOB) && text.contains(&b'(')))
    }

    /// Splits an expanded word, and expands the wildcards in each field.
    pub(super) fn split(&mut self, buffer: Buffer, fields: &mut Vec<Vec<u8>>) -> Run<()> {
        if let [(_, Mark::Quoted)] = buffer.marks[..] {
            fields.push(buffer.text);
            return Ok(());
        }
        let globs =
            buffer.stretches().any(|(text, mark)| mark != Mark::Quoted && self.may_glob(text));
        let mut field = Field { pattern: globs.then(Vec::new), ..Field::default() };
        let mut separators = None;
        let mut after_blank = false;
        for (mut text, mark) in buffer.stretches() {
            if mark == Mark::Open {
                let separators = separators.get_or_insert_with(|| self.separators());
                while let Some((at, length)) =
                    (0..text.len()).find_map(|at| Some((at, separators.at(&text[at..])?)))
                {
                    field.add(&text[..at], mark);
                    let blank = separators.is_blank(text[at]);
                    let ends = field.begun || !(blank || after_blank);
                    after_blank = blank && (field.begun || after_blank);
                    if ends {
                        self.finish(&mut field, fields)?;
                    }
                    text = &text[at + length..];
                }
            }
            field.add(text, mark);
            if mark == Mark::Break && field.begun {
                self.finish(&mut field, fields)?;
            }
        }
        if field.begun { self.finish(&mut field, fields) } else { Ok(()) }
    }

    fn finish(&mut self, field: &mut Field, fields: &mut Vec<Vec<u8>>) -> Run<()> {
        field.begun = false;
        let text = std::mem::take(&mut field.text);
        match field.pattern.as_mut().map(std::mem::take) {
            Some(pattern) => self.glob(text, &pattern, fields)?,
            None => fields.push(text),
        }
        self.count_words(fields.len())
    }

    /// Stops the script if it cannot have this many words.
    pub fn count_words(&self, count: usize) -> Run<()> {
        if count as u64 > self.budget.limits().expansion {
            return Err(self.budget.exceeded(Limit::Expansion).into());
        }
        Ok(self.budget.check()?)
    }
}
