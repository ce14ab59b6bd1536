//! Perl's `y/OLD/NEW/FLAGS`, also spelled `tr`.

use std::ops::RangeInclusive;

use bstr::{ByteSlice, ByteVec};
use mirage_runtime::{Error, Result};

use super::expression::unescape;

/// A list of characters. Its ranges are not spelled out, since one may span all of Unicode.
struct CharacterList {
    ranges: Vec<RangeInclusive<char>>,
}

pub(super) struct Transliteration {
    old: CharacterList,
    new: CharacterList,
    /// Whether a character with no counterpart is deleted. Otherwise it becomes the last new one.
    deletes: bool,
}

impl Transliteration {
    pub fn new(old: &str, new: &str, flags: &str) -> Result<Self> {
        if let Some(flag) = flags.chars().find(|&flag| flag != 'd') {
            return Err(Error::fatal(format!("the flag {flag} of y/// is not supported")));
        }
        Ok(Self {
            old: CharacterList::parse(old)?,
            new: CharacterList::parse(new)?,
            deletes: flags.contains('d'),
        })
    }

    pub fn apply(&self, name: &[u8]) -> Vec<u8> {
        let mut result = Vec::with_capacity(name.len());
        for character in name.chars() {
            let Some(position) = self.old.position(character) else {
                result.push_char(character);
                continue;
            };
            match self.new.get(position) {
                Some(new) => result.push_char(new),
                None if self.deletes => {}
                None => result.push_char(self.new.last().unwrap_or(character)),
            }
        }
        result
    }
}

impl CharacterList {
    fn parse(mut text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        while let Some(first) = take_character(&mut text)? {
            let mut last = first;
            if text.len() > 1 && text.starts_with('-') {
                text = &text[1..];
                last = take_character(&mut text)?.unwrap_or(first);
            }
            if last < first {
                return Err(Error::fatal(format!("invalid range \"{first}-{last}\" in y///")));
            }
            ranges.push(first..=last);
        }
        Ok(Self { ranges })
    }

    fn position(&self, character: char) -> Option<usize> {
        let mut before = 0;
        for range in &self.ranges {
            if range.contains(&character) {
                return Some(before + (*range.start()..character).count());
            }
            before += range.clone().count();
        }
        None
    }

    fn get(&self, position: usize) -> Option<char> {
        self.ranges.iter().cloned().flatten().nth(position)
    }

    fn last(&self) -> Option<char> {
        self.ranges.last().map(|range| *range.end())
    }
}

fn take_character(text: &mut &str) -> Result<Option<char>> {
    let mut characters = text.chars();
    let character = match characters.next() {
        Some('\\') => Some(unescape(characters.next().unwrap_or('\\'))?),
        other => other,
    };
    *text = characters.as_str();
    Ok(character)
}
