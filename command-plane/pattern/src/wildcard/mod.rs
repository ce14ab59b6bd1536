//! Shell wildcards: `*`, `?`, `[a-z]` and bash's extended groups.
//!
//! Neither matcher backtracks. A pattern without groups is cut at its stars into segments that are
//! searched for in turn, and a pattern with groups runs as an automaton.

mod automaton;
mod matcher;
mod parse;
mod segments;

pub use matcher::{Length, Wildcard, WildcardOptions, escape_wildcard};
