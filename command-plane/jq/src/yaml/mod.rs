//! Reading and writing YAML, for `yq`.

mod losses;
mod reader;
mod writer;

pub(crate) use losses::first_loss;
pub(crate) use reader::{decode, parse};
pub(crate) use writer::write;
