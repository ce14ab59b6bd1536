//! Filters of lines and characters.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
