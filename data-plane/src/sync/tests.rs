//! The rules of a sync, on a directory.

use std::fs;

use mirage_types::{Resolution, SyncOptions, SyncOutcome};

use super::{Progress, reset, sync};
use crate::files::{
    Position::{Append, Replace},
    testing::{Fixture, delete, rename, write},
};

/// Syncs, and gives the paths that are still staged, each with whether it is in conflict.
async fn left_by_sync(fixture: &Fixture, resolution: Resolution) -> Vec<(String, bool)> {
    let mut left = Vec::new();
    let mut report = |progress: Progress| {
        for result in progress.results.into_iter().filter(|result| result.problem().is_some()) {
            left.push((result.path, matches!(result.outcome, SyncOutcome::Conflict { .. })));
        }
    };
    sync(&fixture.workspace().await, &SyncOptions::new(Vec::new(), resolution), &mut report)
        .await
        .unwrap();
    left
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_keeps_the_staged_bytes_and_holds_back_the_delete_beside_it() {
    let fixture = Fixture::with_files(&[("a", "only copy")]).await;
    fixture.apply(vec![write("/d/b", Replace, "only copy"), delete("/d/a")]).await;
    fixture.apply(vec![write("/d/c", Replace, "unrelated")]).await;
    fs::write(fixture.on_host("b"), "theirs").unwrap();
    let left = left_by_sync(&fixture, Resolution::Report).await;
    assert_eq!(left, [("/d/a".into(), false), ("/d/b".into(), true)]);
    assert_eq!(
        ["a", "b", "c"].map(|it| fixture.published(it).unwrap()),
        ["only copy", "theirs", "unrelated"]
    );
    assert_eq!(fixture.text("/d/b").await.unwrap(), "only copy");
}

#[tokio::test(flavor = "multi_thread")]
async fn bytes_that_were_published_unread_are_overwritten_only_after_a_read() {
    let fixture = Fixture::with_files(&[("f", "1\n")]).await;
    fixture.text("/d/f").await;
    fs::write(fixture.on_host("f"), "1\ntheirs\n").unwrap();
    fixture.apply(vec![write("/d/f", Append, "ours\n")]).await;
    assert_eq!(left_by_sync(&fixture, Resolution::Report).await, []);

    fixture.apply(vec![write("/d/f", Replace, "blind\n")]).await;
    assert_eq!(left_by_sync(&fixture, Resolution::Report).await, [("/d/f".into(), true)]);
    assert_eq!(left_by_sync(&fixture, Resolution::Theirs).await, []);
    assert_eq!(fixture.text("/d/f").await.unwrap(), "1\ntheirs\nours\n");
    fixture.apply(vec![write("/d/f", Replace, "knowing\n")]).await;
    assert_eq!(left_by_sync(&fixture, Resolution::Report).await, []);
    assert_eq!(fixture.published("f").unwrap(), "knowing\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_whose_move_was_dropped_is_not_overwritten() {
    let fixture = Fixture::with_files(&[("f", "old")]).await;
    fixture.apply(vec![rename("/d/f", "/d/f.bak"), write("/d/f", Replace, "new")]).await;
    reset(&fixture.workspace().await, &["/d/f.bak".into()], "").await.unwrap();
    assert_eq!(left_by_sync(&fixture, Resolution::Report).await, [("/d/f".into(), true)]);
    assert_eq!(fixture.published("f").unwrap(), "old");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_files_than_one_commit_settles_all_arrive() {
    let fixture = Fixture::with_files(&[]).await;
    fixture.apply((0..600).map(|n| write(&format!("/d/{n}"), Replace, "x")).collect()).await;
    assert_eq!(left_by_sync(&fixture, Resolution::Report).await, []);
    assert_eq!(fs::read_dir(fixture.on_host("")).unwrap().count(), 600);
    let query = super::StatusQuery {
        paths: &[],
        page_token: "",
        limit: 10,
        folds_repositories: false,
        is_for_approval: false,
    };
    let (staged, _) = super::status(&fixture.workspace().await, &query).await.unwrap();
    assert_eq!(staged.changes, []);
}
