//! The operators of `${…}` that change a value.

use bstr::ByteSlice;
use mirage_format::{Dialect, ansi_c_quote, single_quote, unescape};
use mirage_pattern::{Length, Wildcard, WildcardOptions, char_len};

use super::buffer::Purpose;
use super::parameter::Found;
use super::word::Quoting;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::{Arithmetic, Operation, Part, Place, Word};
use crate::variables::{Target, Value, Variable, decimal, double_quoted};

/// The numbers in `${name:offset:length}`.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    offset: i64,
    length: Option<i64>,
}

/// `${name@Q}`
fn quoted(text: &[u8]) -> Vec<u8> {
    ansi_c_quote(text).unwrap_or_else(|| single_quote(text))
}

/// A character as the operator `sign` changes it. One whose capital is several letters stays as it is.
fn other_case(character: char, sign: u8) -> char {
    if sign == b'^' || (sign == b'~' && character.is_lowercase()) {
        let mut upper = character.to_uppercase();
        if upper.len() == 1 { upper.next().unwrap_or(character) } else { character }
    } else {
        character.to_lowercase().next().unwrap_or(character)
    }
}

/// Where each character starts.
fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| Some(at + char_len(text.get(at..)?));
    std::iter::successors(Some(0), next).take_while(|&at| at < text.len())
}

impl Shell {
    /// Raises (`^`), lowers (`,`) or swaps (`~`) the first or all of the characters that `only` matches.
    pub fn change_case(
        &self,
        text: &[u8],
        sign: u8,
        all: bool,
        only: Option<&Wildcard>,
    ) -> Vec<u8> {
        let mut changed = Vec::with_capacity(text.len());
        let bytewise = self.is_bytewise();
        for (start, end, character) in text.char_indices() {
            let wanted =
                (all || start == 0) && only.is_none_or(|only| only.is_match(&text[start..end]));
            let other = other_case(character, sign);
            if wanted && other != character && (character.is_ascii() || !bytewise) {
                changed.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                changed.extend_from_slice(&text[start..end]);
            }
        }
        changed
    }

    pub(super) fn length(&self, text: &[u8]) -> usize {
        if text.is_ascii() || self.is_bytewise() { text.len() } else { starts(text).count() }
    }

    pub(super) fn apply(
        &mut self,
        operation: &Operation,
        found: Found,
        target: Option<Target>,
    ) -> Run<Found> {
        match (operation, found) {
            (Operation::Length, Found::Unset) => Ok(Found::One(decimal(0))),
            (Operation::Length, Found::One(text)) => Ok(Found::One(decimal(self.length(&text)))),
            (Operation::Length, Found::Many(all, _)) => Ok(Found::One(decimal(all.len()))),
            (Operation::Transform(letter), found) => self.transform(*letter, found, target),
            (Operation::Value | Operation::Default { .. }, found) | (_, found @ Found::Unset) => {
                Ok(found)
            }
            (Operation::Slice { offset, length }, found) => {
                let bounds = self.bounds(offset, length.as_ref())?;
                found.map(|text| self.slice_text(&text, bounds))
            }
            (Operation::Trim { suffix, longest, pattern }, found) => {
                let pattern = self.exact_wildcard(pattern)?;
                let length = if *longest { Length::Longest } else { Length::Shortest };
                self.by_characters(found, |mut text| {
                    if *suffix {
                        text.truncate(pattern.suffix(&text, length).unwrap_or(text.len()));
                    } else {
                        text.drain(..pattern.prefix(&text, length).unwrap_or(0));
                    }
                    Ok(text)
                })
            }
            (Operation::Case { sign, all, pattern }, found) => {
                let only = if pattern.parts.is_empty() {
                    None
                } else {
                    Some(self.exact_wildcard(pattern)?)
                };
                found.map(|text| Ok(self.change_case(&text, *sign, *all, only.as_ref())))
            }
            (Operation::Replace { place, pattern, with }, found) => {
                self.replace(*place, pattern, with, found)
            }
        }
    }

    /// Changes each value in the form that patterns see.
    fn by_characters(
        &self,
        found: Found,
        mut change: impl FnMut(Vec<u8>) -> Run<Vec<u8>>,
    ) -> Run<Found> {
        found.map(|text| {
            let text = if text.is_ascii() { text } else { self.widened(&text).into() };
            change(text).map(|text| self.narrowed(text))
        })
    }

    fn exact_wildcard(&mut self, word: &Word) -> Run<Wildcard> {
        let pattern = self.expand_pattern(word)?;
        self.compile_wildcard(
            &self.widened(&pattern),
            WildcardOptions { extglob: self.has(Opt::EXTGLOB), ..Default::default() },
        )
    }

    fn replace(&mut self, place: Place, pattern: &Word, with: &Word, found: Found) -> Run<Found> {
        let may_anchor =
            matches!(pattern.parts.first(), Some(Part::Parameter(_) | Part::Command(_)));
        let pattern = self.expand_pattern(pattern)?;
        let (place, pattern) = match (place, &pattern[..]) {
            other if !may_anchor => other,
            (Place::First, [b'#', rest @ ..]) => (Place::Start, rest),
            (Place::First, [b'%', rest @ ..]) => (Place::End, rest),
            other => other,
        };
        let pieces: Vec<_> =
            self.replacement(with)?.iter().map(|piece| self.widened(piece).into_owned()).collect();
        if pattern.is_empty() && matches!(place, Place::First | Place::All) {
            return Ok(found);
        }
        let pattern = self.wildcard(&self.widened(pattern), self.has(Opt::EXTGLOB))?;
        let fixed: usize = pieces.iter().map(Vec::len).sum();
        self.by_characters(found, |text| {
            let mut result = Vec::new();
            let mut done = 0;
            let mut from = 0;
            while let Some(matched) = match place {
                Place::Start => pattern.prefix(&text, Length::Longest).map(|end| 0..end),
                Place::End => pattern.suffix(&text, Length::Longest).map(|start| start..text.len()),
                Place::First | Place::All => pattern.find_at(&text, from),
            } {
                self.budget.check()?;
                self.budget.reserve(fixed + matched.len().saturating_mul(pieces.len() - 1))?;
                result.extend_from_slice(&text[done..matched.start]);
                for (index, piece) in pieces.iter().enumerate() {
                    if index > 0 {
                        result.extend_from_slice(&text[matched.clone()]);
                    }
                    result.extend_from_slice(piece);
                }
                done = matched.end;
                from = done + if matched.is_empty() { char_len(&text[done..]) } else { 0 };
                if place != Place::All || from >= text.len() {
                    break;
                }
            }
            result.extend_from_slice(&text[done..]);
            Ok(result)
        })
    }

    /// The text around each `&` of a replacement.
    fn replacement(&mut self, word: &Word) -> Run<Vec<Vec<u8>>> {
        if !self.has(Opt::PATSUB_REPLACEMENT) {
            return Ok(vec![self.expand_text(word)?]);
        }
        let mut bytes = self
            .expand_for(Purpose::Replacement, &word.parts, Quoting::None)?
            .into_iter()
            .peekable();
        let mut pieces = Vec::new();
        let mut piece = Vec::new();
        while let Some(byte) = bytes.next() {
            match byte {
                b'&' => pieces.push(std::mem::take(&mut piece)),
                b'\\' => piece.push(bytes.next_if(|next| b"&\\".contains(next)).unwrap_or(byte)),
                _ => piece.push(byte),
            }
        }
        pieces.push(piece);
        Ok(pieces)
    }

    pub(super) fn bounds(
        &mut self,
        offset: &Arithmetic,
        length: Option<&Arithmetic>,
    ) -> Run<Bounds> {
        let mut value =
            |bound| self.arithmetic(bound).map_err(|flow| flow.or_if_failed(Flow::Discard));
        let offset = value(offset)?;
        let length = match length {
            Some(length) => Some(value(length)?),
            None => None,
        };
        Ok(Bounds { offset, length })
    }

    fn backwards(&self, length: i64) -> Flow {
        self.raise(Flow::Discard, format_args!("{length}: substring expression < 0"))
    }

    pub(super) fn slice_text(
        &self,
        text: &[u8],
        Bounds { offset, length }: Bounds,
    ) -> Run<Vec<u8>> {
        let size = self.length(text) as i64;
        let start = if offset < 0 { offset + size } else { offset };
        if !(0..=size).contains(&start) {
            return Ok(Vec::new());
        }
        let end = match length.unwrap_or(size) {
            length @ ..0 if length + size < start => return Err(self.backwards(length)),
            length @ ..0 => length + size,
            length => start.saturating_add(length).min(size),
        };
        let place = |index: i64| match index as usize {
            index if size as usize == text.len() => index,
            index => starts(text).nth(index).unwrap_or(text.len()),
        };
        Ok(text[place(start)..place(end)].into())
    }

    /// The first index and the most elements of a slice of a list that ends before `end`.
    fn span(&self, Bounds { offset, length }: Bounds, end: i64) -> Run<(i64, usize)> {
        let start = if offset < 0 { offset + end } else { offset };
        match length.unwrap_or(i64::MAX) {
            _ if !(0..end).contains(&start) => Ok((0, 0)),
            length @ ..0 => Err(self.backwards(length)),
            length => Ok((start, length as usize)),
        }
    }

    pub(super) fn slice_array(
        &mut self,
        name: &str,
        offset: &Arithmetic,
        length: Option<&Arithmetic>,
    ) -> Run<Vec<Vec<u8>>> {
        let bounds = self.bounds(offset, length)?;
        let array = self.lookup(name).unwrap_or_default();
        let (start, count) = self.span(bounds, array.end() + i64::from(array.is_associative()))?;
        Ok(match &array.value {
            Value::Indexed(array) => {
                array.range(start..).take(count).map(|(_, text)| text.clone()).collect()
            }
            _ => array
                .values()
                .into_iter()
                .skip((start as usize).saturating_sub(1))
                .take(count)
                .collect(),
        })
    }

    pub(super) fn slice_arguments(
        &mut self,
        offset: &Arithmetic,
        length: Option<&Arithmetic>,
    ) -> Run<Vec<Vec<u8>>> {
        let bounds = self.bounds(offset, length)?;
        let (start, count) = self.span(bounds, self.args.len() as i64 + 1)?;
        let all = [&self.name[..]].into_iter().chain(self.args.iter().map(Vec::as_slice));
        Ok(all.skip(start as usize).take(count).map(Vec::from).collect())
    }

    fn transform(&mut self, letter: u8, found: Found, target: Option<Target>) -> Run<Found> {
        if b"aAKk".contains(&letter)
            && let Some(target) = &target
            && let Some(variable) = self.holder(target)
        {
            return described(letter, found, &target.name, &variable);
        }
        match (letter, found) {
            (b'A', Found::Many(all, joined)) if target.is_none() && !all.is_empty() => {
                let words = all.iter().map(|text| quoted(text));
                Ok(Found::Many(
                    [b"set".into(), b"--".into()].into_iter().chain(words).collect(),
                    joined,
                ))
            }
            (_, found) => found.map(|text| {
                Ok(match letter {
                    b'Q' | b'K' | b'k' => quoted(&text),
                    b'U' | b'u' => self.change_case(&text, b'^', letter == b'U', None),
                    b'L' => self.change_case(&text, b',', true, None),
                    b'P' => self.expand_prompt(&text)?,
                    b'E' => {
                        let mut decoded = Vec::new();
                        unescape(&mut decoded, &text, Dialect::AnsiC);
                        decoded
                    }
                    b'a' | b'A' => Vec::new(),
                    _ => {
                        return Err(self
                            .raise(self.fatal(), "bad substitution: no such operator after `@'"));
                    }
                })
            }),
        }
    }
}

/// The transformations that tell about a variable, not only its value.
fn described(letter: u8, found: Found, name: &str, variable: &Variable) -> Run<Found> {
    let entries = variable.entries();
    Ok(match (letter, found) {
        (b'a', Found::Unset) => Found::One(variable.letters()),
        (b'a', found) => found.map(|_| Ok(variable.letters()))?,
        (b'A', Found::Many(_, joined)) if variable.is_array() => {
            let declaration = variable.declaration(name, quoted);
            Found::Many(declaration.splitn_str(3, " ").map(Vec::from).collect(), joined)
        }
        (b'A', found) => {
            let letters = variable.letters();
            let mut text = Vec::new();
            if !letters.is_empty() {
                text = [b"declare -", &letters[..], b" "].concat();
            }
            match found {
                Found::Unset if letters.is_empty() => Found::Unset,
                Found::Unset => Found::One([&text[..], name.as_bytes()].concat()),
                found => found.map(|value| {
                    Ok([&text[..], name.as_bytes(), b"=", &quoted(&value)].concat())
                })?,
            }
        }
        (b'k', Found::Many(_, joined)) if variable.is_array() => Found::Many(
            entries.flat_map(|(key, value)| [key.into_text(), value.into()]).collect(),
            joined,
        ),
        (_, Found::Many(..)) if variable.is_array() => {
            let mut words: Vec<_> =
                entries.flat_map(|(key, value)| [key.quoted(), double_quoted(value)]).collect();
            // Bash ends the pairs of an associative array with a space.
            if variable.is_associative() {
                words.push(Vec::new());
            }
            Found::One(words.join(&b' '))
        }
        (_, found) => found.map(|text| Ok(quoted(&text)))?,
    })
}
