//! The guide to analysing a bucket.

use mirage_tests::{BUCKET, Layout, Mirage, Store};

use super::{page::steps, terminal::Terminal};

const GUIDE: &str = include_str!("../../../../docs/guides/bucket.md");
const REPORT: &str = "mirage-guide/reports/sales.csv";

fn only_the_sync_publishes_the_report(store: &Store) {
    let guide = GUIDE.replace("my-bucket", BUCKET);
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let mut terminal = Terminal::open(&mirage);
    let mut is_published = false;
    for step in steps(&guide) {
        assert_eq!(store.text(REPORT).is_some(), is_published, "before {}", step.commands);
        terminal.take(&step);
        is_published |= step.commands.starts_with("mirage sync");
    }
    assert!(is_published);
    assert_eq!(store.keys(), Vec::<String>::new(), "the last step cleans up");
}

#[test]
fn on_the_store_in_this_process() {
    only_the_sync_publishes_the_report(&Store::in_process());
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio() {
    only_the_sync_publishes_the_report(&Store::minio());
}
