//! `split` and `csplit`, which cut a file into several.

mod csplit;
mod series;
mod split;

pub(super) use csplit::CSPLIT;
pub(super) use split::SPLIT;
