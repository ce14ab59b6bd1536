//! The environment, the clock and the machine as a script sees them.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
