//! The `table` command.

mod command;
mod condition;
mod input;
mod scale;
mod selection;

pub use command::COMMANDS;
pub use input::SELECTING;
pub(crate) use scale::Scale;
