//! From the text of a program to a table of nodes, in one pass.

mod binding;
mod demand;
mod lexer;
mod modules;
mod names;
mod parser;
mod program;
mod term;

pub(crate) use modules::Library;
pub(crate) use parser::{Fault, compile};
pub(crate) use program::{Binder, Id, Node, Pattern, Program};
