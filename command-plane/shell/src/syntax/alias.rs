//! Aliases, which replace a word in the text before it is parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Parser;
use super::parser::{Parsed, is_delimiter};

pub(crate) type Aliases = Arc<BTreeMap<Vec<u8>, Vec<u8>>>;

/// The replacements that the parser is still inside.
#[derive(Default)]
pub(super) struct Expanding {
    /// Each name, and where its text ends.
    open: Vec<(Vec<u8>, usize)>,
    /// Where each text that ends with a blank ends: the word after it may be an alias too.
    chained: Vec<usize>,
}

impl Parser {
    /// Whether the next word follows an alias that ends with a blank.
    pub(super) fn follows_chained_alias(&mut self) -> bool {
        let before = self.expanding.chained.len();
        self.expanding.chained.retain(|&end| end > self.at);
        self.expanding.chained.len() < before
    }

    /// Replaces the next word for as long as it is an alias, and says whether it was.
    pub(super) fn expand_alias(&mut self) -> Parsed<bool> {
        let Some(aliases) = self.aliases.clone() else { return Ok(false) };
        let mut replaced = false;
        while self.skip_blanks().is_some() {
            let length = self.rest().iter().take_while(|&&byte| !is_delimiter(byte)).count();
            let Some((name, value)) = aliases.get_key_value(&self.rest()[..length]) else { break };
            self.expanding.open.retain(|&(_, end)| end > self.at);
            if self.expanding.open.iter().any(|(open, _)| open == name) {
                break;
            }
            // Copying is much cheaper than parsing, so it counts for less.
            self.charge(1 + self.expanding.open.len() + (self.text.len() + value.len()) / 256)?;
            self.line();
            self.counted_line -= memchr::memchr_iter(b'\n', value).count() as i64;
            self.text = [&self.text[..self.at], value, &self.rest()[length..]].concat().into();
            let Expanding { open, chained } = &mut self.expanding;
            for end in open.iter_mut().map(|(_, end)| end).chain(chained.iter_mut()) {
                *end = (*end + value.len()).saturating_sub(length);
            }
            open.push((name.clone(), self.at + value.len()));
            if matches!(value.last(), Some(b' ' | b'\t')) {
                chained.push(self.at + value.len());
            }
            replaced = true;
        }
        Ok(replaced)
    }
}
