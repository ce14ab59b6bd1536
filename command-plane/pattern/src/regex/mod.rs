//! Regular expressions in the dialects of the Unix tools.
//!
//! Every dialect is translated to the syntax of `regex-syntax` and runs on the automata of
//! `regex-automata`, in linear time. Only back-references and Perl's look-around need the
//! backtracking of `fancy-regex`, which gives up with an error after a fixed number of steps.

mod bracket;
mod engine;
mod error;
mod needles;
mod options;
mod perl;
mod posix;
mod slips;
mod translation;

pub use engine::{Captures, Regex};
pub use error::RegexError;
pub use needles::{needles, needles_of_syntax};
pub use options::{Dialect, Extent, RegexOptions};
pub use slips::{Slip, slips};
pub use translation::{Translation, escape_regex};
