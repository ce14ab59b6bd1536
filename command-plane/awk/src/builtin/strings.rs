//! `substr`, `index`, `match`, `split` and `patsplit`.

use mirage_pattern::Captures;

use crate::data::{Array, SharedArray, Span, Splitter, Text, Value, characters};
use crate::run::{Machine, Run, fatal};
use crate::syntax::{Builtin, Expr, Special};

/// How many fields are cut off between two looks at the budget.
const BATCH: usize = 4096;

/// Where a part of `text` starts, counted from 1, and its length, both in characters.
fn extent(text: &[u8], part: Span) -> (usize, usize) {
    (1 + characters::count(&text[..part.start]), characters::count(&text[part]))
}

/// Puts what lies between and around the fields in `array`.
fn note_separators(array: &mut Array, text: &Text, fields: &[Span], splitter: &Splitter) {
    array.clear();
    // Only `patsplit` lists an empty separator before the first field or after the last.
    let lists_empty_ends = matches!(splitter, Splitter::Content(_)) && !text.is_empty();
    let mut start = 0;
    for index in 0..=fields.len() {
        let next_field = fields.get(index).cloned().unwrap_or(text.len()..text.len());
        let is_inner = index > 0 && index < fields.len();
        if is_inner || start < next_field.start || lists_empty_ends {
            array.insert(index, Value::Input(text.slice(start..next_field.start)));
        }
        start = next_field.end;
    }
}

impl Machine<'_, '_> {
    pub(super) fn substr(
        &mut self,
        text: &Expr,
        start: &Expr,
        length: Option<&Expr>,
    ) -> Run<Value> {
        let text = self.text(text)?;
        let position = self.number(start)? as usize;
        let start = self.bookmark.offset(&text, position.saturating_sub(1));
        let mut end = text.len();
        if let Some(length) = length {
            end = start + characters::offset(&text[start..], self.number(length)? as usize);
        }
        if self.is_linting() && (position == 0 || start == text.len()) {
            self.lint(format_args!("substr: start index {position} is outside the string"))?;
        }
        Ok(Value::Text(text.slice(start..end)))
    }

    pub(super) fn index(&mut self, text: &Expr, part: &Expr) -> Run<usize> {
        if matches!(part, Expr::Regex(_)) {
            return Err(fatal("index: regexp constant as second argument is not allowed"));
        }
        let mut text = self.text(text)?;
        let mut part = self.text(part)?;
        if self.settings.ignore_case {
            text = characters::lower(&text);
            part = characters::lower(&part);
        }
        let found = match *part {
            [byte] => memchr::memchr(byte, &text),
            _ => memchr::memmem::find(&text, &part),
        };
        Ok(found.map_or(0, |at| 1 + characters::count(&text[..at])))
    }

    /// `match`.
    pub(super) fn match_regex(
        &mut self,
        text: &Expr,
        regex: &Expr,
        groups: Option<&Expr>,
    ) -> Run<usize> {
        let text = self.text(text)?;
        let regex = self.regex(regex)?;
        let found = match groups {
            None => regex.find_at(&text, 0)?,
            Some(groups) => {
                let mut captures = Captures::default();
                let found = regex.captures_at(&text, 0, &mut captures)?;
                let groups = self.array_argument(groups)?;
                self.note_groups(
                    &groups,
                    &text,
                    (0..=regex.groups()).map(|group| captures.get(group)),
                );
                found
            }
        };
        let Some(found) = found else {
            *self.special(Special::Rstart) = 0.into();
            *self.special(Special::Rlength) = Value::Number(-1.0);
            return Ok(0);
        };
        let (start, length) = extent(&text, found);
        *self.special(Special::Rstart) = start.into();
        *self.special(Special::Rlength) = length.into();
        Ok(start)
    }

    fn note_groups(
        &self,
        array: &SharedArray,
        text: &Text,
        groups: impl Iterator<Item = Option<Span>>,
    ) {
        let mut array = array.borrow_mut();
        array.clear();
        for (index, group) in groups.enumerate() {
            let Some(group) = group else { continue };
            array.insert(index, Value::Input(text.slice(group.clone())));
            let (start, length) = extent(text, group);
            for (name, count) in [("start", start), ("length", length)] {
                let mut key = Text::from(itoa::Buffer::new().format(index));
                key.extend(&self.settings.subscript_separator);
                key.extend(name.as_bytes());
                array.insert(key, count.into());
            }
        }
    }

    fn splitter_argument(&mut self, builtin: Builtin, separator: Option<&Expr>) -> Run<Splitter> {
        let separator = match (builtin, separator) {
            (Builtin::Patsplit, Some(regex)) => return self.regex(regex).map(Splitter::Content),
            (Builtin::Patsplit, None) => {
                let source = self.special_text(Special::Fpat);
                let ignore_case = self.settings.ignore_case;
                return self.regexes.compile(source, ignore_case).map(Splitter::Content);
            }
            (_, Some(Expr::Regex(index))) => {
                Value::Regex(self.program.regexes[*index].source.clone())
            }
            (_, Some(separator)) => self.value(separator)?,
            (_, None) if self.settings.is_csv => return Ok(Splitter::Csv),
            (_, None) => self.special(Special::Fs).clone(),
        };
        self.splitter(separator)
    }

    pub(super) fn split(
        &mut self,
        builtin: Builtin,
        text: &Expr,
        array: &Expr,
        rest: &[Expr],
    ) -> Run<usize> {
        let text = self.text(text)?;
        let array = self.array_argument(array)?;
        let splitter = self.splitter_argument(builtin, rest.first())?;
        let mut fields = Vec::with_capacity(16);
        let mut next = Some(0);
        while let Some(at) = next {
            next = splitter.split(&text, at, fields.len() + BATCH, &mut fields)?;
            self.make_room(fields.len() * size_of::<Value>())?;
        }
        if let Some(separators) = rest.get(1) {
            let separators = self.array_argument(separators)?;
            if SharedArray::ptr_eq(&separators, &array) {
                return Err(fatal("cannot use the same array for second and fourth args"));
            }
            note_separators(&mut separators.borrow_mut(), &text, &fields, &splitter);
        }
        let values = fields.iter().map(|field| Value::Input(splitter.field(&text, field.clone())));
        array.borrow_mut().fill(values);
        Ok(fields.len())
    }
}
