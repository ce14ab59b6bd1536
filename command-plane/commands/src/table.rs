//! The table of commands.

use std::sync::LazyLock;

use mirage_runtime::{Command, Registry};

static GROUPS: &[&[&Command]] = &[
    crate::archive::COMMANDS,
    crate::bytes::COMMANDS,
    crate::compare::COMMANDS,
    crate::environment::COMMANDS,
    crate::files::COMMANDS,
    crate::language::COMMANDS,
    crate::mirage::COMMANDS,
    crate::network::COMMANDS,
    crate::search::COMMANDS,
    crate::text::COMMANDS,
    mirage_awk::COMMANDS,
    mirage_jq::COMMANDS,
];

/// Every command, by name.
pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> =
        LazyLock::new(|| GROUPS.iter().copied().flatten().copied().collect());
    &REGISTRY
}
