//! The `table` command.

mod command;
mod condition;
mod scale;
mod selection;

pub use command::COMMANDS;
pub(crate) use scale::Scale;
