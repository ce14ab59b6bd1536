//! The flags that change the language itself.

use mirage_pattern::{Dialect, Regex, RegexError, RegexOptions};

use crate::data::Encoding;
use crate::syntax::numeric_escape;

/// The classes that would take in the characters that stand for bytes, and what they hold in ASCII.
const ASCII_CLASSES: [(&str, &str); 3] =
    [("[:print:]", " -~"), ("[:graph:]", "!-~"), ("[:punct:]", "!-/:-@[-`{-~")];

/// Spells out each of [`ASCII_CLASSES`] that stands inside a bracket.
fn with_ascii_classes(mut source: &[u8]) -> Vec<u8> {
    let mut spelled = Vec::with_capacity(source.len());
    let mut in_bracket = false;
    loop {
        let length = match source {
            [] => return spelled,
            [b'\\', _, ..] => 2,
            [b'[', b':', rest @ ..] if in_bracket => {
                let name_length = rest.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
                if rest[name_length..].starts_with(b":]") { name_length + "[::]".len() } else { 1 }
            }
            // A `]` that comes first is a member, not the end.
            [b'[', b']', ..] if !in_bracket => 2,
            [b'[', b'^', b']', ..] if !in_bracket => 3,
            _ => 1,
        };
        let (part, rest) = source.split_at(length);
        source = rest;
        match part[0] {
            b'[' => in_bracket = true,
            b']' => in_bracket = false,
            _ => {}
        }
        match ASCII_CLASSES.iter().find(|(class, _)| class.as_bytes() == part) {
            Some((_, ranges)) => spelled.extend_from_slice(ranges.as_bytes()),
            None => spelled.extend_from_slice(part),
        }
    }
}

/// Which awk a program is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    Gawk,
    /// `--traditional`: none of gawk's extensions.
    Traditional,
    /// `--posix`: none of the common extensions either.
    Posix,
}

/// What `--lint` does about a doubtful construct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Lint {
    #[default]
    Off,
    Warn,
    Fatal,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    pub language: Language,
    pub encoding: Encoding,
    pub lint: Lint,
    /// `--sandbox`, which refuses commands and redirections.
    pub is_sandboxed: bool,
}

impl Mode {
    pub(crate) fn has_extensions(self) -> bool {
        self.language == Language::Gawk
    }

    pub(crate) fn is_posix(self) -> bool {
        self.language == Language::Posix
    }

    pub(crate) fn compile_regex(
        self,
        source: &[u8],
        ignore_case: bool,
    ) -> Result<Regex, RegexError> {
        let options = RegexOptions { ignore_case, ..Dialect::Awk.into() };
        let mut source = self.resolve_regex_escapes(source);
        if self.encoding == Encoding::Bytes {
            source = with_ascii_classes(&source);
        }
        Regex::new(&source, options)
    }

    /// Replaces the escapes whose meaning depends on the mode.
    fn resolve_regex_escapes(self, source: &[u8]) -> Vec<u8> {
        const GNU_OPERATORS: &[u8] = b"sSwWyB<>`'";
        const OPERATORS: &[u8] = b".*+?|^$(){}[]";
        let mut resolved = Vec::with_capacity(source.len());
        let mut rest = source;
        while let Some(backslash) = memchr::memchr(b'\\', rest) {
            resolved.extend_from_slice(&rest[..backslash]);
            rest = &rest[backslash + 1..];
            match (numeric_escape(rest), rest.first()) {
                // gawk decodes the number first, so `\52` repeats as `*` does.
                (Some((byte, length)), _) if self.has_extensions() && OPERATORS.contains(&byte) => {
                    resolved.push(byte);
                    rest = &rest[length..];
                }
                (Some((byte, length)), _)
                    if self.encoding == Encoding::Bytes && !byte.is_ascii() =>
                {
                    self.encoding.decode_into(&[byte], &mut resolved);
                    rest = &rest[length..];
                }
                (_, Some(&letter)) => {
                    if self.has_extensions() || !GNU_OPERATORS.contains(&letter) {
                        resolved.push(b'\\');
                    }
                    resolved.push(letter);
                    rest = &rest[1..];
                }
                (_, None) => resolved.push(b'\\'),
            }
        }
        resolved.extend_from_slice(rest);
        resolved
    }
}
