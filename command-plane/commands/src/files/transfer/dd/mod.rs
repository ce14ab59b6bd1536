//! `dd`. Blocks are only counted: the bytes move in the chunks in which they come.

mod command;
mod conversion;
mod settings;
mod statistics;

pub(crate) use command::DD;
