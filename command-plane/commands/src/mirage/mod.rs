//! Commands about the workspace itself.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
