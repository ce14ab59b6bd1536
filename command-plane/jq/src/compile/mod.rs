//! From the text of a program to a table of nodes, in one pass.

mod binding;
mod constant;
mod demand;
mod lexer;
mod library;
mod modules;
mod names;
mod parser;
mod program;
mod term;
mod usage;

pub(crate) use library::Library;
pub(crate) use modules::describe_module;
pub(crate) use parser::{Fault, compile};
pub(crate) use program::{Binder, Fold, Id, Node, Pattern, Program};
