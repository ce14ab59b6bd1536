//! Runs the tree.
//!
//! Each step gives an exit status or a jump, and undoes what it set up in both cases.

mod compound;
mod condition;
mod echo_to_file;
mod extension;
mod function;
mod host;
mod interpreter;
mod list;
mod predicate;
mod program;
mod read_write;
mod redirect;
mod script;
mod search;
mod simple;
mod trace;

pub(crate) use predicate::compare_integers;
pub(crate) use search::{Hashed, Remembered};
