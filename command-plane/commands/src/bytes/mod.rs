//! Dumps, encodings and checksums.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
