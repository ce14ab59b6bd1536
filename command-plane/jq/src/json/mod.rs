//! Reading and writing JSON, with jq's messages and layout.

mod escape;
mod lexer;
mod parser;
mod quick;
mod writer;

pub(crate) use escape::{Controls, unescape};
pub(crate) use lexer::{Chunks, Lexer};
pub(crate) use parser::{Parser, parse_all, parse_one};
pub(crate) use writer::{Palette, Style, start_of, to_text, write};
