//! `bc`, with GNU's extensions and its math library.

mod command;
mod library;
mod machine;
mod number;
mod parser;
mod scanner;
mod tree;

pub(super) use command::BC;
