//! The `table` command.
//!
//! `command` reads the flags, `input` opens the file, and `selection` picks its columns and rows. Each
//! `--where` is split by `clause`, and applied by `condition`, which orders values on a `scale`.

mod clause;
mod command;
mod condition;
mod input;
mod scale;
mod selection;

pub use command::COMMANDS;
pub use input::SELECTING;
pub(crate) use scale::Scale;
