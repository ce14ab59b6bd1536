//! The steps for backup and restore in `docs/operations.md`.

use std::process::Command;

use mirage_tests::{Fleet, Layout, Mirage, Postgres, Scratch, Store, Workspace, output};

const S3: &str = "s3://data/files@write:/s3";

/// Makes a snapshot, a session, a blob and a small change, and says what [`check`] must find.
fn fill(workspace: &Workspace) -> String {
    workspace.exec("cd /s3; x=kept; echo old > small").ok();
    workspace.cli("snapshot", &["before"]).ok();
    workspace.exec("echo new > small; head -c 1M /dev/urandom > big; cksum big small; echo $x").ok()
}

fn check(workspace: &Workspace, expected: &str, store: &Store) {
    assert_eq!(workspace.exec("cksum big small; echo $x").ok(), expected);
    // Revisions go on from where they were.
    workspace.cli("restore", &["before"]).ok();
    workspace.exec("echo more >> small").ok();
    workspace.sync().ok();
    assert_eq!(store.text("files/small").unwrap(), "old\nmore\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dump_and_a_copy_of_the_blobs_restore_a_running_fleet() {
    let postgres = Postgres::start();
    let [store, other] = [(); 2].map(|()| Store::in_process());
    let live = postgres.database();
    let restored = postgres.database();
    let vault = Scratch::default();
    let fleet = Fleet::start(&live, store.endpoint(), [1, 0], &[]);
    let (user, _command) = fleet.through(0);
    let workspace = user.mount(&[S3]);
    let expected = fill(&workspace);

    let hold =
        "UPDATE store SET keep_blobs_until = extract(epoch FROM now() + interval '6 hours') * 1e6";
    Postgres::sql(&live, hold);
    let dump = vault.path().join("mirage.dump").display().to_string();
    Postgres::client("pg_dump", ["--format=custom", "--file", &dump, &live]);
    // Work goes on, and lets go of a blob that the dump refers to.
    workspace.cli("kill", &["--discard"]).ok();
    user.cli(&["gc"]).ok();
    for key in store.tags("blobs/").into_keys() {
        other.put(&key, store.get(&key).unwrap());
    }
    Postgres::sql(&live, "UPDATE store SET keep_blobs_until = 0");
    user.cli(&["gc"]).ok();
    assert_eq!(store.keys().len(), 1, "only the marker is left");

    Postgres::client(
        "pg_restore",
        ["--no-owner", "--single-transaction", "--dbname", &restored, &dump],
    );
    let fleet = Fleet::start(&restored, other.endpoint(), [1, 0], &[]);
    check(&fleet.through(0).0.workspace(&workspace.id), &expected, &other);
}

#[test]
fn a_copy_of_the_state_directory_restores_a_stopped_server() {
    let store = Store::in_process();
    let [live, restored] = [(); 2].map(|()| Mirage::start(Layout::Separate, store.endpoint()));
    let workspace = live.mount(&[S3]);
    let expected = fill(&workspace);
    live.kill_data_plane();
    restored.kill_data_plane();
    let script =
        r#"find "$2" -mindepth 1 -delete; tar -C "$1" --exclude=./cache -c . | tar -C "$2" -x"#;
    output(
        Command::new("sh").args(["-c", script, "sh"]).args([live.state(), restored.state()]),
        b"",
    )
    .ok();
    restored.restart();
    check(&restored.workspace(&workspace.id), &expected, &store);
}
