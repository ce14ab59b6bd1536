//! Writes values so that the shell can read them back.

use mirage_format::{ansi_c_quote, single_quote};

use super::{Key, Variable};

/// As `declare -p` shows a value.
pub(crate) fn double_quoted(text: &[u8]) -> Vec<u8> {
    if let Some(quoted) = ansi_c_quote(text) {
        return quoted;
    }
    let mut quoted = vec![b'"'];
    for &byte in text {
        if b"\"\\$`".contains(&byte) {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    quoted
}

fn has_specials(text: &[u8]) -> bool {
    matches!(text, [b'#' | b'~', ..])
        || text.iter().any(|byte| b" \t\n'\"\\|&;()<>!{}*[?]^$`".contains(byte))
        || text.windows(2).any(|pair| matches!(pair, [b'=' | b':', b'~']))
}

/// As `set` shows a value.
pub(crate) fn quoted_if_needed(text: &[u8]) -> Vec<u8> {
    ansi_c_quote(text)
        .unwrap_or_else(|| if has_specials(text) { single_quote(text) } else { text.into() })
}

/// As `set -x` shows a word.
pub(crate) fn quoted_word(text: &[u8]) -> Vec<u8> {
    if text.is_empty() || has_specials(text) { single_quote(text) } else { quoted_if_needed(text) }
}

impl Key {
    pub fn quoted(self) -> Vec<u8> {
        let text = self.into_text();
        let plain = !has_specials(&text) && text != b"@" && ansi_c_quote(&text).is_none();
        if plain { text } else { double_quoted(&text) }
    }
}

impl Variable {
    /// The right of an assignment that gives its value, using `quote` unless it is an array.
    pub fn shown(&self, quote: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        if !self.is_array() {
            return quote(self.text().unwrap_or_default());
        }
        let mut text = vec![b'('];
        for (key, value) in self.entries() {
            text.extend([b"[", &key.quoted()[..], b"]=", &double_quoted(value), b" "].concat());
        }
        text.pop_if(|last| *last == b' ' && !self.is_associative());
        text.push(b')');
        text
    }

    /// The `declare` command that makes it.
    pub fn declaration(&self, name: &str, quote: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        let mut letters = self.letters();
        if letters.is_empty() {
            letters.push(b'-');
        }
        let mut text = [b"declare -", &letters[..], b" ", name.as_bytes()].concat();
        if self.is_set {
            text.push(b'=');
            text.extend(self.shown(quote));
        }
        text
    }
}
