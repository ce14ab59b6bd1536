//! Records coming in, and the files and commands that a program names.

mod reader;
mod streams;

pub(crate) use reader::{RecordReader, Terminator};
pub(crate) use streams::{Environment, Streams};
