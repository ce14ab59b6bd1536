//! The awk language.

/// The commands that this crate defines.
pub static COMMANDS: &[&mirage_runtime::Command] = &[];
