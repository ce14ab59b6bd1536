//! Making many changes in one commit.

use mirage_types::Errno;

use super::{
    Position::{Append, At, Replace},
    mutation::Mutation,
    testing::{Fixture, delete, rename, write},
};

#[tokio::test(flavor = "multi_thread")]
async fn each_change_sees_those_before_it() {
    let fixture = Fixture::with_files(&[("a", "source")]).await;
    let changes = vec![
        Mutation::Mkdir { path: "/d/new".into(), mode: 0o755, parents: false },
        rename("/d/a", "/d/new/b"),
        write("/d/new/b", Append, " and more"),
        Mutation::Symlink { path: "/d/a".into(), target: "new/b".into() },
        write("/d/a", At(0), "S"),
    ];
    fixture.apply(changes).await;
    assert_eq!(fixture.text("/d/new/b").await.unwrap(), "Source and more");
    assert_eq!(fixture.published("a").unwrap(), "source");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_undoes_the_whole_batch_unless_it_may_fail() {
    let fixture = Fixture::with_files(&[("a", "source")]).await;
    let changes =
        || vec![delete("/d/a"), write("/d/no/b", Replace, "b"), write("/d/c", Replace, "c")];
    let error = fixture.try_apply(changes(), false, "").await.err().unwrap();
    assert_eq!(error.to_string(), "/d/no/b: No such file or directory");
    assert_eq!(fixture.text("/d/a").await.unwrap(), "source");

    let results = fixture.try_apply(changes(), true, "").await.unwrap();
    let failures: Vec<_> =
        results.iter().map(|it| (it.index, it.failure().unwrap().errno())).collect();
    assert_eq!(failures, [(1, Errno::NotFound)]);
    assert_eq!([fixture.text("/d/a").await, fixture.text("/d/c").await], [None, Some("c".into())]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeated_request_is_applied_once() {
    let fixture = Fixture::with_files(&[]).await;
    for request in ["first", "first", "second", "first"] {
        fixture.try_apply(vec![write("/d/log", Append, "x")], false, request).await.unwrap();
    }
    assert_eq!(fixture.text("/d/log").await.unwrap(), "xx");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_quota_refuses_only_the_changes_that_pass_it() {
    let fixture = Fixture::with_files(&[]).await;
    let quarter = "x".repeat(250_000);
    let mut changes: Vec<_> =
        (0..5).map(|n| write(&format!("/d/{n}"), Replace, &quarter)).collect();
    changes.extend([delete("/d/0"), write("/d/5", Replace, &quarter)]);
    let results = fixture.try_apply(changes, true, "").await.unwrap();
    let failures: Vec<_> =
        results.iter().map(|it| (it.index, it.failure().unwrap().errno())).collect();
    assert_eq!(failures, [(4, Errno::Quota)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn random_writes_read_back_as_from_a_plain_file() {
    let fixture = Fixture::with_files(&[("f", "from the source")]).await;
    let mut model = b"from the source".to_vec();
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..60 {
        let mut changes = Vec::new();
        for _ in 0..random.usize(1..12) {
            let text = random.alphanumeric().to_string().repeat(random.usize(1..3000));
            let start = if random.bool() { model.len() } else { random.usize(..model.len() + 50) };
            let position = if start == model.len() { Append } else { At(start as u64) };
            model.resize(model.len().max(start + text.len()), 0);
            model[start..][..text.len()].copy_from_slice(text.as_bytes());
            changes.push(write("/d/f", position, &text));
        }
        fixture.apply(changes).await;
        assert!(fixture.text("/d/f").await.unwrap().as_bytes() == model);
    }
}
