//! POSIX regular expressions and shell wildcards, on bytes.
//!
//! Patterns and texts are read as UTF-8, and neither has to be valid. As in the GNU tools, a stray
//! byte is matched only by itself in a [`Regex`], and counts as one character in a [`Wildcard`].

mod class;
mod regex;
mod unit;
mod wildcard;

pub use class::CharClass;
pub use regex::{
    Captures, Dialect, Extent, Regex, RegexError, RegexOptions, Slip, Translation, escape_regex,
    needles, needles_of_syntax, slips,
};
pub use unit::char_len;
pub use wildcard::{Length, Wildcard, WildcardOptions, escape_wildcard};
