//! `sed`, with GNU's extensions.
//!
//! A script compiles to a flat list of instructions in which blocks and labels are jumps, so
//! neither reading a script nor running one recurses.

mod address;
mod command;
mod cursor;
mod in_place;
mod lines;
mod machine;
mod parser;
mod posix;
mod program;
mod streams;
mod substitution;

pub(super) use command::SED;
pub use parser::check_sed_script;
