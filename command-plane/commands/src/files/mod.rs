//! Listing, making, moving and removing files.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
