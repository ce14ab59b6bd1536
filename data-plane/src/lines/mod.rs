//! Texts as lines: how two differ, and how three are merged.

mod compare;
mod merge;

pub(crate) use compare::{differences, is_binary, split_lines};
pub(crate) use merge::{Side, merge};
