//! The commands that scripts can run.

use std::sync::LazyLock;

use mirage_runtime::Registry;

/// Every command. `table` joins here, so that the others build without Parquet and Arrow.
pub(crate) fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        mirage_commands::registry().iter().chain(mirage_views::COMMANDS.iter().copied()).collect()
    });
    &REGISTRY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_in_the_repository_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
        let reference = mirage_commands::reference(registry());
        if std::env::var_os("MIRAGE_BLESS").is_some() {
            std::fs::write(path, &reference).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).is_ok_and(|page| page == reference),
            "docs/commands.md is stale: run `MIRAGE_BLESS=1 cargo test -p mirage-command-plane reference`"
        );
    }
}
