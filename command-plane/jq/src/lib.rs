//! The jq language, on JSON and YAML.

/// The commands that this crate defines.
pub static COMMANDS: &[&mirage_runtime::Command] = &[];
