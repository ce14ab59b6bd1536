//! From words to the strings that commands get.
//!
//! Braces are expanded on a word's text, which is then parsed again. Every other expansion adds to
//! a buffer that records how each stretch was quoted; splitting and globbing read those marks.

mod brace;
mod buffer;
mod glob;
mod operation;
mod parameter;
mod prompt;
mod split;
mod substitution;
mod word;

pub(crate) use split::Separators;
