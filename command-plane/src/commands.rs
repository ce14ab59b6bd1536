//! The commands that scripts can run.

use std::sync::LazyLock;

use mirage_runtime::{Registry, worker};

/// Every command. `table` and `sql` join here, so that the others build without Arrow.
pub(crate) fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let commands =
            mirage_commands::registry().iter().chain(mirage_views::COMMANDS.iter().copied());
        #[cfg(feature = "sql")]
        let commands = commands.chain([&mirage_sql::COMMAND]);
        commands.collect()
    });
    &REGISTRY
}

/// Does the work of a sandbox's helper or of a worker and exits, if this process was started for that. A
/// program that runs a command plane must call this first in `main`, before it has a second thread.
pub fn act_as_helper_if_asked() {
    mirage_extensions::act_as_helper_if_asked();
    worker::act_as_worker_if_asked(&[
        &mirage_views::RENDERING,
        &mirage_views::SELECTING,
        #[cfg(feature = "sql")]
        &mirage_sql::QUERYING,
    ]);
}

#[cfg(all(test, feature = "sql"))]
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
