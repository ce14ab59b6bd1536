//! Commands that move text between lines and columns.

mod column;
mod fmt;
mod fold;
mod paragraph;
mod tabs;

pub(super) use column::COLUMN;
pub(super) use fmt::FMT;
pub(super) use fold::FOLD;
pub(super) use tabs::{EXPAND, UNEXPAND};
