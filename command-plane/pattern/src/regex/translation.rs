//! A pattern in the syntax that the Rust engines share.

use std::fmt::Write;

use super::{Dialect, Extent, RegexError, RegexOptions, perl, posix};
use crate::unit::{Unit, backslashed};

/// One or more patterns, rewritten for `regex-syntax`.
///
/// The syntax carries no flags: case folding and the meaning of `.`, `^` and `$` are left to the
/// engine's settings.
#[derive(Clone, Debug, Default)]
pub struct Translation {
    pub(super) syntax: String,
    /// Capture groups, not counting the whole match.
    pub(super) groups: usize,
    pub(super) backtracks: bool,
    /// Whether the match that a greedy engine prefers may be shorter than another from the same
    /// place. It cannot be when there is no alternation and only single characters repeat.
    pub(super) may_stop_short: bool,
}

impl Translation {
    /// Translates patterns of which any one may match. With no patterns, nothing matches.
    pub fn new(patterns: &[impl AsRef<[u8]>], options: RegexOptions) -> Result<Self, RegexError> {
        let (before, after) = match options.extent {
            Extent::Part => ("", ""),
            Extent::Word => (r"\b{start-half}(?:", r")\b{end-half}"),
            Extent::Whole => ("^(?:", ")$"),
        };
        let mut out = Self { syntax: before.into(), ..Self::default() };
        if patterns.is_empty() {
            // This intersection is an empty class.
            out.syntax.push_str("[a&&b]");
        }
        for (index, pattern) in patterns.iter().enumerate() {
            if index > 0 {
                out.syntax.push('|');
                out.may_stop_short = options.dialect != Dialect::Perl;
            }
            let mut pattern = pattern.as_ref();
            match options.dialect {
                Dialect::Fixed => {
                    while let Some(unit) = Unit::take(&mut pattern) {
                        push_literal(&mut out.syntax, unit);
                    }
                }
                Dialect::Perl => perl::translate(pattern, &mut out)?,
                _ => posix::translate(pattern, options, &mut out)?,
            }
        }
        out.syntax.push_str(after);
        Ok(out)
    }

    /// The rewritten pattern.
    pub fn syntax(&self) -> &str {
        &self.syntax
    }

    /// Whether the pattern is beyond a finite automaton, as one with back-references is.
    pub fn backtracks(&self) -> bool {
        self.backtracks
    }
}

/// Writes syntax that matches `unit` alone. For a character, it is valid inside a class too.
pub(super) fn push_literal(syntax: &mut String, unit: Unit) {
    match unit {
        Unit::Char(c) => {
            if regex_syntax::is_meta_character(c) {
                syntax.push('\\');
            }
            syntax.push(c);
        }
        Unit::Stray(byte) => _ = write!(syntax, r"(?-u:\x{byte:02x})"),
    }
}

/// An extended regular expression that matches exactly `text`.
pub fn escape_regex(text: &[u8]) -> Vec<u8> {
    backslashed(text, br"\.[()*+?{|^$")
}
