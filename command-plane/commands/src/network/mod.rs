//! Requests to hosts that the operator allows.

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[];
