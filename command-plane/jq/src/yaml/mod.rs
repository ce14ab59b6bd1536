//! Reading and writing YAML, for `yq`.

mod reader;
mod writer;

pub(crate) use reader::parse;
pub(crate) use writer::write;
