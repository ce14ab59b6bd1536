//! Runs each check against every backend that claims the capability.

use mirage_backend::{Expect, Found, Outcome};
use mirage_tests::{Manners, Scratch, Store, isolated};
use mirage_types::{Access, Errno, Range};

use super::source::{Origin, Source, open, put};

macro_rules! checks {
    ($(#[$attribute:meta])? reading $source:expr) => {
        checks!(@each [$($attribute)?] $source; reading:
            finds_a_file_with_its_version, a_missing_key_is_not_found, reads_every_kind_of_range,
            reads_a_large_file, odd_names_are_kept, an_old_version_is_stale,
            a_key_cannot_climb_out);
    };
    ($(#[$attribute:meta])? everything $source:expr) => {
        checks!($(#[$attribute])? reading $source);
        checks!(@each [$($attribute)?] $source; listing:
            walks_in_order, stops_at_the_depth, a_walk_agrees_with_lookups,
            only_a_directory_has_entries, a_long_listing_misses_nothing);
        checks!(@each [$($attribute)?] $source; publishing:
            creates_replaces_and_deletes, a_failed_condition_changes_nothing,
            a_repeated_change_is_done, one_of_two_racing_writers_wins, makes_and_removes_directories,
            a_file_and_a_directory_trade_places, a_batch_has_an_outcome_per_change,
            a_large_file_arrives_whole, content_that_fails_leaves_the_old_file,
            copies_or_refuses_to, keeps_links_or_refuses_to);
    };
    (@each $attributes:tt $source:expr; $module:ident: $($check:ident),*) => {
        $(checks!(@one $attributes $source; $module $check);)*
    };
    (@one [$($attribute:meta)?] $source:expr; $module:ident $check:ident) => {
        #[test]
        $(#[$attribute])?
        fn $check() {
            isolated(|| crate::backend::$module::$check(&$source));
        }
    };
}

mod directory {
    use super::*;
    checks!(everything Source::directory());
}

mod s3 {
    use super::*;
    checks!(everything Source::s3(Store::in_process()));
}

mod r2 {
    use super::*;
    checks!(everything Source::bucket("r2://account/data", Store::in_process()));
}

mod minio {
    use super::*;
    checks!(#[ignore = "needs MinIO"] everything Source::s3(Store::minio()));
}

mod http {
    use super::*;
    checks!(reading Source::web(Manners::Good));
}

mod http_without_ranges {
    use super::*;
    checks!(reading Source::web(Manners::Poor));
}

#[test]
fn memory_is_an_empty_directory_that_takes_nothing() {
    let backend = open("memory", &Access::default());
    let source = Source { backend, origin: Origin::Directory(Scratch::default()) };
    assert!(source.stat("").is_dir() && source.walk("", None).is_empty());
    assert!(matches!(source.publish(put("a", "x", Expect::Anything)), Outcome::Failed(_)));
    assert_eq!(source.lookup("a"), Found::Nothing);
    assert_eq!(source.read("a", Range::ALL, None).unwrap_err().errno(), Errno::NotFound);
}
