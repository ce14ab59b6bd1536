//! A call that may change something waits for a sync, as a file does.

use std::time::Duration;

use mirage_tests::{Guarded, Layout, Mirage, setting};

use super::{Chat, add, staged};

const NONE: [&str; 0] = [];

#[test]
fn a_call_is_shown_and_can_be_taken_back_until_a_sync_sends_it() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let workspace = chat.workspace(&mirage, &[]);
    let ran = workspace
        .exec("chat look --text now; chat post --text 007; echo '{\"text\": \"two\"}' | chat post");
    assert!(
        ran.text() == "now\n" && ran.stderr.matches("is staged as /.calls/").count() == 2,
        "{ran}"
    );
    assert!(workspace.cli("status", &[]).ok().contains(r#"(chat post {"text":"007"})"#));
    assert!(workspace.cli("diff", &[]).ok().contains("+    \"text\": \"007\"\n"));
    assert_eq!(workspace.exec("chat post").code, Some(2));
    workspace.exec("chat post --txet a").refused("no flag --txet");
    workspace.exec("echo '{\"text\": 1}' | chat post").refused("text: 1 is not of type \"string\"");
    for script in [
        "echo >> $f",
        "sed -i s/0/1/ $f",
        "mv $f /tmp",
        "cp $f /.calls/b",
        "ln -s $f /tmp/l; echo > /tmp/l",
    ] {
        let ran = workspace.exec(&format!("set -- /.calls/*; f=$1; {script}"));
        assert!(ran.failed().contains("can only be read or deleted"), "{script}: {ran}");
    }

    workspace.exec("chat post --text undone").ok();
    workspace.cli("undo", &[]).ok();
    workspace.exec("chat post --text removed; rm $(ls /.calls/* | tail -n 1)").ok();
    workspace.cli("exec", &["--atomic", "chat post --text failed; false"]).failed();
    workspace.cli("exec", &["--dry-run", "chat post --text tried"]).ok();
    let id = workspace.cli("status", &["--id"]).ok();
    workspace.cli("exec", &["--atomic", "chat post --text three"]).ok();
    workspace.cli("sync", &["--expect", id.trim()]).failed();
    workspace.cli("sync", &["--dry-run"]).ok();
    assert_eq!(chat.posts(), NONE);

    let synced = workspace.sync();
    assert!(synced.succeeded() && synced.stderr.contains("sent: three"), "{synced}");
    workspace.sync().ok();
    assert_eq!(chat.posts(), ["007", "two", "three"]);
    workspace.cli("undo", &[]).failed();
    workspace.exec("chat post --text reset").ok();
    workspace.cli("reset", &[]).ok();
    assert_eq!(staged(&workspace), NONE);
}

#[test]
fn a_call_is_sent_once_whichever_forks_snapshots_and_exports_have_it() {
    let guarded = Guarded::start("{}");
    let mirage = &guarded.mirage;
    let chat = Chat::default();
    let parent = chat.workspace(mirage, &[]);
    parent.exec("chat post --text shared --then pause").ok();
    parent.cli("snapshot", &["before"]).ok();
    mirage.cli(&["snapshot", "export", &parent.id, "saved.tar"]).ok();
    let forks = ["a", "b", "c"].map(|name| parent.fork(name));
    forks[0].exec("chat post --text merged").ok();
    mirage.cli(&["merge", "a", "--into", &parent.id]).ok();

    let syncs = [&parent, &forks[1], &forks[2]].map(|it| it.spawn("sync", &[]));
    for sync in syncs {
        sync.output();
    }
    parent.sync().ok();
    assert!(forks[0].cli("status", &[]).ok().contains("it has been sent"));
    parent.cli("restore", &["before"]).ok();
    mirage.cli(&["snapshot", "import", "saved.tar", "--name", "copy"]).ok();
    for workspace in forks.iter().chain([&parent, &mirage.workspace("copy")]) {
        workspace.sync().ok();
        assert_eq!(staged(workspace), NONE);
    }
    assert_eq!(chat.posts(), ["shared", "merged"]);
}

#[test]
fn calls_wait_for_the_files_and_for_each_other() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let workspace = chat.workspace(&mirage, &[]);
    workspace.exec("chat post --text a --then fail; chat post --text b; echo ours > /d/f").ok();
    mirage.files().write("d/f", "theirs\n");
    assert!(workspace.sync().failed().contains("it waits for /d/f"));
    assert_eq!(chat.posts(), NONE);

    // This `--ours` is for the file. It never repeats a call.
    for _ in 0..2 {
        assert!(
            workspace
                .cli("sync", &["--ours"])
                .failed()
                .contains("it was sent, and failed: no such channel")
        );
        assert_eq!(chat.posts(), ["a"]);
    }
    let first = staged(&workspace).remove(0);
    assert_eq!(workspace.status()[0], format!("conflict {first}"));
    workspace.exec("echo more > /d/g").ok();
    workspace.cli("sync", &["--all-or-nothing"]).failed();
    assert_eq!(mirage.files().text("d/g"), None);

    chat.0.write("mended", "");
    workspace.cli("sync", &["--ours", &first]).ok();
    workspace.sync().ok();
    assert_eq!(chat.posts(), ["a", "a", "b"]);
}

#[test]
fn the_policy_immediate_does_not_send_a_call() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let services = serde_json::json!({ "sync_policy": "immediate", "services": { "chat": { "program": chat.program() } } });
    mirage.files().write("w.yaml", services.to_string());
    let workspace = mirage.mount(&["--config", "w.yaml"]);
    workspace.exec("chat post --text a").ok();
    assert_eq!(chat.posts(), NONE);
    mirage.cli(&["run", "--config", "w.yaml", "chat post --text b; false"]).failed();
    mirage.cli(&["run", "--config", "w.yaml", "chat post --text c"]).ok();
    assert_eq!(chat.posts(), ["c"]);
}

#[test]
fn no_kill_makes_a_call_twice_or_drops_it_without_a_word() {
    let guarded = Guarded::start("{}");
    let mirage = &guarded.mirage;
    let chat = Chat::default();
    let workspace = chat.workspace(mirage, &[]);
    let mut rng = fastrand::Rng::with_seed(21);
    let mut expected = Vec::new();
    let mut unknown = 0;
    for round in 0..setting("MIRAGE_KILLS", 50) {
        let texts = ["a", "b", "c"].map(|letter| format!("{round}{letter}"));
        workspace
            .exec(&format!(
                "for t in {}; do chat post --text $t --then pause; done",
                texts.join(" ")
            ))
            .ok();
        let paths = staged(&workspace);
        let sync = workspace.spawn("sync", &[]);
        // Half of the kills fall after the first call has arrived, however slow this machine is.
        if rng.bool() {
            mirage_tests::eventually("a call arrives", || chat.posts().contains(&texts[0]));
        }
        std::thread::sleep(Duration::from_millis(rng.u64(..70)));
        mirage.kill_data_plane();
        sync.kill();
        mirage.restart();
        let again = workspace.sync();
        if let Some(path) = staged(&workspace).first() {
            assert!(
                again
                    .failed()
                    .contains(&format!("{path}: it was sent, and its outcome is unknown")),
                "{again}"
            );
            let text = &texts[paths.iter().position(|it| it == path).unwrap()];
            workspace
                .cli(
                    "sync",
                    &[if chat.posts().contains(text) { "--theirs" } else { "--ours" }, path],
                )
                .ok();
            workspace.sync().ok();
            unknown += 1;
        }
        expected.extend(texts);
        assert_eq!(chat.posts(), expected);
    }
    eprintln!("{unknown} kills left a call's outcome unknown");
    assert!(unknown > 0);
}

#[test]
fn a_call_has_just_the_arguments_that_were_meant_for_it() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let workspace = chat.workspace(&mirage, &[]);
    for (script, cause) in [
        ("false | chat post", "standard input is empty"),
        (r#"echo '{"then": "x"}' | chat post --text a"#, "not both"),
        (r#"echo '{"text": "a", "n": 18446744073709551617}' | chat post"#, "too many digits"),
        (r#"printf '1\n{"text": "a"}\n' | { read x; chat post; }"#, "required"),
    ] {
        workspace.exec(script).refused(cause);
    }
    workspace.exec(r#"printf '{1}\n{2}\n' | while read x; do chat post --text $x; done"#).ok();
    workspace.sync().ok();
    assert_eq!(chat.posts(), ["{1}", "{2}"]);
}

#[test]
fn a_call_goes_only_to_the_server_that_it_was_staged_for() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let [first, second] = [Chat::default(), Chat::default()];
    let workspace = first.workspace(&mirage, &[]);
    workspace.exec("chat post --text a; chat post --text b").ok();
    let replace = |chat: &Chat, flags: &[&str]| {
        mirage.cli(&["service", "rm", &workspace.id, "chat"]).ok();
        let program = chat.program();
        add(&workspace, "chat", &[flags, &["--", &program[0], &program[1], &program[2]]].concat())
            .ok();
    };
    replace(&second, &[]);
    assert!(workspace.sync().failed().contains("staged for another server"));
    replace(&first, &["--stage", "look"]);
    workspace.exec("chat look --text c").ok();
    replace(&first, &["--deny", "look"]);
    let rehearsal = workspace.cli("sync", &["--dry-run"]).failed().to_owned();
    assert!(rehearsal.contains("denied look") && !rehearsal.contains("waits for"), "{rehearsal}");
    workspace.sync().failed();
    assert_eq!((first.posts(), second.posts().len()), (vec!["a".to_owned(), "b".to_owned()], 0));
}
