//! Reading and writing YAML, for `yq`.

mod reader;
mod writer;

pub(crate) use reader::{decode, first_foreign_tag, parse};
pub(crate) use writer::write;
