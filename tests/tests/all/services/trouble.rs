//! A server that misbehaves costs one call a clear error.

use mirage_tests::{Layout, Mirage};

use super::{Chat, add, staged};

#[test]
fn the_next_call_works_whatever_became_of_the_last() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    mirage.files().write("key", "hunter2\n");
    let workspace = chat.workspace(&mirage, &["--timeout", "5", "--secret", "KEY=key"]);
    for (trouble, cause) in [
        ("hang", "no answer within 5 s"),
        ("die", "out of luck with ***"),
        ("flood", "over 16 MiB"),
        ("chatter", "no answer within 5 s"),
        ("sample", "does not offer sampling"),
        ("fail", "look failed: no such channel"),
    ] {
        workspace.exec(&format!("chat look --text a --then {trouble}")).refused(cause);
        assert_eq!(workspace.exec("chat look --text fine").ok(), "fine\n", "after {trouble}");
    }
    let variables = "for v in KEY AWS_SECRET_ACCESS_KEY; do chat look --then env --text $v; done";
    assert_eq!(workspace.exec(variables).ok(), "***\nunset\n");
    // One that is too short to be looked for shows that the file is read again.
    mirage.files().write("key", "new\n");
    assert_eq!(workspace.exec(variables).ok(), "new\nunset\n");

    add(&workspace, "absent", &["--", "./absent"]).refused("cannot start");
    add(&workspace, "mute", &["--", "false"]).refused("cannot connect");
    add(&workspace, "closed", &["--url", &mirage_tests::closed_endpoint()])
        .refused("cannot connect");
    assert_eq!(mirage.cli(&["service", "ls", &workspace.id]).ok().lines().count(), 1);
}

#[test]
fn a_call_whose_outcome_is_unknown_waits_for_a_person() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let workspace = chat.workspace(&mirage, &[]);
    workspace.exec("chat post --text a --then die; chat post --text b").ok();
    let fork = workspace.fork("fork");
    for syncing in [&workspace, &workspace, &fork] {
        assert!(syncing.sync().failed().contains("its outcome is unknown: the server broke off"));
    }
    let first = staged(&workspace).remove(0);
    workspace.exec(&format!("sync --ours {first}")).failed();
    workspace.cli("sync", &["--theirs", &first]).ok();

    chat.0.write("changed", "");
    assert!(workspace.sync().failed().contains("has changed its tools"));
    assert_eq!(chat.posts(), ["a"]);
    std::fs::remove_file(chat.0.path().join("changed")).unwrap();
    workspace.sync().ok();
    assert_eq!(chat.posts(), ["a", "b"]);
}
