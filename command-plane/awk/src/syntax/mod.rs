//! From the text of a program to a tree in which every name is a slot.

mod escape;
mod expression;
mod lexer;
mod names;
mod namespace;
mod operand;
mod parser;
mod statement;
mod tree;

pub(crate) use escape::{numeric_escape, unescape};
pub(crate) use lexer::{SyntaxError, is_reserved, is_variable_name};
pub(crate) use names::{Builtin, Special};
pub(crate) use namespace::DEFAULT_PREFIX;
pub(crate) use parser::parse;
pub(crate) use tree::*;
