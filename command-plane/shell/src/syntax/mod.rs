//! From the text of a script to a tree, and back.
//!
//! The parser is recursive descent straight over the bytes, with no token stream: in bash, what a
//! token is depends on where it stands. It reads one line of commands at a time, because a command
//! may change how the next line is read (`alias`, `shopt -s extglob`).

mod alias;
mod arguments;
mod command;
mod compound;
mod condition;
mod dollar;
mod parser;
mod print;
mod redirect;
mod tree;
mod word;

pub(crate) use alias::Aliases;
pub use arguments::may_use_arguments;
pub(crate) use condition::{is_binary_test, is_unary_test};
pub(crate) use parser::{KEYWORDS, Parser, Problem, is_name, name_length};
pub use parser::{SyntaxError, check_syntax, is_incomplete};
pub(crate) use print::Printer;
pub(crate) use tree::*;
