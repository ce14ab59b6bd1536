//! Comparing and patching files.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
