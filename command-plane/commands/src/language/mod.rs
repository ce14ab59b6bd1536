//! Small languages. awk and jq are large enough to have crates of their own.

mod expr;

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[&expr::EXPR];
