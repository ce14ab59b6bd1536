//! Comparing and patching files.

mod cmp;
mod content;
mod diff;
mod patch;
mod sides;

pub(crate) use content::same_bytes;
use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[&cmp::CMP, &diff::DIFF, &patch::PATCH];
