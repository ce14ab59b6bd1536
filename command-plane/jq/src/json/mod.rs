//! Reading and writing JSON, with jq's messages and layout.

mod lexer;
mod parser;
mod whole;
mod writer;

pub(crate) use lexer::{Chunks, Lexer, unescape};
pub(crate) use parser::{Parser, parse_all, parse_one};
pub(crate) use writer::{Palette, Style, start_of, to_text, write};
