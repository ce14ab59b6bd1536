//! Finding files and text.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
