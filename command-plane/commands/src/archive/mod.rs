//! Archives and compression.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
