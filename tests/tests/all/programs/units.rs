//! A sync of a repository or a database that someone else has changed meanwhile.

use mirage_tests::{Layout, Mirage, Workspace};

use super::{on_host, python, shop, start};

const REPOSITORY: &str = "git init -qb main; echo 1 >a; echo 1 >b; git add .; git commit -qm first\n\
    git checkout -qb side; echo 2 >a; git commit -qam side; git checkout -q main";

const STATE: &str =
    "git symbolic-ref HEAD; git show-ref -d; git ls-files -s; git log --all --oneline";

/// Runs a script in a new workspace, and then another on the host.
fn race<'a>(mirage: &'a Mirage, inside: &str, outside: &str) -> Workspace<'a> {
    let workspace = shop(mirage, &[]);
    workspace.exec(&format!("set -e; cd /shop; {inside}")).ok();
    on_host(mirage, outside);
    workspace
}

#[test]
#[ignore = "needs FUSE"]
fn no_part_of_a_git_operation_is_published_over_someone_elses() {
    let prune = "git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now";
    for (inside, outside) in [
        ("git tag v1", "git tag -a v1 -m release side; git gc -q"),
        (prune, "git branch keep side"),
        ("git branch keep side", prune),
        ("git checkout -qb agent; echo 3 >a; git commit -qam in", "echo 3 >b; git commit -qam out"),
    ] {
        let mirage = start(Layout::Embedded, &[]);
        on_host(&mirage, REPOSITORY);
        let workspace = race(&mirage, inside, outside);
        let theirs = on_host(&mirage, STATE);
        for flags in [&[][..], &["--merge"]] {
            let synced = workspace.cli("sync", flags);
            assert!(!synced.succeeded() && synced.to_string().contains("go together"), "{synced}");
            assert_eq!(on_host(&mirage, STATE), theirs, "{inside}");
        }
        workspace.cli("sync", &["--theirs"]).ok();
        assert_eq!(
            on_host(&mirage, &format!("git fsck --strict >&2; {STATE}")),
            theirs,
            "{inside}"
        );
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_repository_waits_while_git_is_at_work_and_ours_overrules_once() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, REPOSITORY);
    let workspace = race(&mirage, "git tag v1", "touch .git/index.lock");
    assert!(workspace.sync().to_string().contains("index.lock"));
    assert_eq!(on_host(&mirage, "git tag; rm .git/index.lock; git gc -q"), "");
    workspace.sync().failed();
    workspace.cli("sync", &["--ours"]).ok();
    workspace.exec("git tag v2").ok();
    workspace.sync().ok();
    workspace.exec("git gc -q").ok();
    workspace.sync().ok();
    assert_eq!(on_host(&mirage, "git fsck --strict; git tag"), "v1\nv2\n");
}

#[test]
#[ignore = "needs FUSE"]
fn a_deleted_ref_that_was_packed_shows_in_the_diff() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, &format!("{REPOSITORY}; git gc -q"));
    let diff = race(&mirage, "git branch -D side", ":").cli("diff", &[]).ok();
    assert!(diff.lines().any(|it| it.starts_with('-') && it.ends_with("heads/side")), "{diff}");
}

#[test]
#[ignore = "needs FUSE"]
fn what_was_read_through_a_descriptor_for_both_is_the_base_of_a_later_write() {
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/n", "1");
    let workspace = race(&mirage, &python("open('n', 'r+').read()"), "echo theirs >n");
    workspace.exec("echo 2 >n").ok();
    workspace.sync().failed();
    assert_eq!(mirage.files().text("shop/n").unwrap(), "theirs\n");
}

#[test]
#[ignore = "needs FUSE and sqlite3"]
fn a_database_and_its_log_are_not_taken_from_two_sides() {
    let crash = |n| {
        python(&format!(
            "import os, sqlite3\nc = sqlite3.connect('a.db'); c.execute('insert into t values ({n})'); c.commit(); os._exit(0)"
        ))
    };
    let clean = |n| format!("sqlite3 a.db 'insert into t values ({n})'");
    for (inside, outside) in [(crash(2), clean(3)), (clean(2), crash(3))] {
        let mirage = start(Layout::Embedded, &[]);
        on_host(
            &mirage,
            "sqlite3 a.db 'pragma journal_mode = wal; create table t(n); insert into t values (1)'",
        );
        race(&mirage, &inside, &outside).sync().failed();
        assert_eq!(on_host(&mirage, "sqlite3 a.db 'select n from t'"), "1\n3\n", "{inside}");
    }
}
