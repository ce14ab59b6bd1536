//! The base of a change is what its writer knew.

use std::fs::OpenOptions;

use super::desk::{Desk, assert_conflict, on_both_sources};

on_both_sources! {
    equal_bytes_from_another_workspace_are_a_conflict,
    a_blind_write_conflicts_with_an_edit_since_what_was_known,
    a_blind_write_conflicts_with_a_file_that_was_absent,
    bytes_that_a_sync_left_unread_are_not_overwritten,
    a_file_whose_move_gave_way_is_not_overwritten,
    knowledge_survives_a_fork_and_an_export,
    what_builds_on_an_outside_edit_is_no_conflict,
    refresh_and_reset_forget_what_was_known,
    a_move_conflicts_with_a_forks_edit_of_its_old_name,
    merge_moves_the_version_that_is_there_now,
    merge_puts_an_append_after_an_outside_one,
    a_touched_file_follows_an_outside_edit,
    a_backup_is_not_taken_for_the_file_that_replaced_it,
}

fn equal_bytes_from_another_workspace_are_a_conflict(desk: &Desk) {
    desk.put("log", "open\n");
    desk.put("counter", "1\n");
    let script =
        "echo 'sold 1' >> log; echo $(($(cat counter) + 1)) > counter; set -C; : > job.lock";
    let [first, second] = [(); 2].map(|()| desk.workspace(&[]));
    first.exec(script).ok();
    second.exec(script).ok();
    first.sync().ok();
    for _ in 0..2 {
        let sync = second.sync();
        for name in ["log", "counter", "job.lock"] {
            assert_conflict(&sync, name);
        }
    }
}

fn a_blind_write_conflicts_with_an_edit_since_what_was_known(desk: &Desk) {
    for (before, after) in [
        ("echo first > f; sync", "echo new > f"),
        ("echo first > f; sync", "rm f"),
        ("cat f", "mv f f~; echo new > f; rm f~"),
        ("cat f", "mv f g; echo new > g"),
        ("cat f", "mv f g; mv g h; rm h"),
        ("cat f", "mv f /tmp/f"),
        ("cat f", "echo more >> f; echo new > f"),
        ("cat f", "chmod +x f; rm f"),
        ("cat f", "truncate -s 2 f"),
        ("cat f", "echo new | dd of=f conv=notrunc"),
    ] {
        desk.put("f", "old\n");
        let workspace = desk.workspace(&[]);
        workspace.exec(before).ok();
        desk.put("f", "the person's\n");
        workspace.exec(after).ok();
        assert!(workspace.sync().failed().contains("conflict: /d/"), "{before}; {after}");
        desk.assert_has("f", "the person's\n");
    }
}

fn bytes_that_a_sync_left_unread_are_not_overwritten(desk: &Desk) {
    for (index, (before, after, flags, name)) in [
        ("cat f", "echo more >> f", &[][..], "f"),
        ("cat f", "touch f", &[], "f"),
        ("cat f", "mv f g", &[], "g"),
        ("sed -i s/1/A/ f", "", &["--merge"], "f"),
        ("echo more >> f", "", &["--merge"], "f"),
        ("mv f g", "", &["--merge"], "g"),
        ("echo ours > f", "", &["--theirs"], "f"),
    ]
    .into_iter()
    .enumerate()
    {
        desk.put(&format!("{index}/f"), "1\n2\n3\n");
        let path = format!("{index}/{name}");
        let workspace = desk.workspace(&[]);
        workspace.exec(&format!("cd {index}; {before}")).ok();
        desk.put(&format!("{index}/f"), "1\n2\n3\nthe person's\n");
        workspace.exec(after).ok();
        workspace.cli("sync", flags).ok();
        workspace.exec(&format!("echo blind > {name}")).ok();
        assert_conflict(&workspace.sync(), &path);
        assert!(desk.text(&path).unwrap().contains("the person's"), "{before}; {after}");
        workspace.cli("sync", &["--theirs"]).ok();
        workspace.exec(&format!("cat {name}; echo knowing > {name}; sync")).ok();
    }

    desk.put("f", "");
    let workspace = desk.workspace(&[]);
    workspace.exec("echo ours > f").ok();
    workspace.cli("snapshot", &["early"]).ok();
    workspace.sync().ok();
    desk.put("f", "ours\nthe person's\n");
    workspace.exec("echo more >> f; sync").ok();
    workspace.cli("restore", &["early"]).ok();
    assert_conflict(&workspace.sync(), "f");
}

fn a_file_whose_move_gave_way_is_not_overwritten(desk: &Desk) {
    desk.put("a", "a\n");
    desk.put("b", "b\n");
    let workspace = desk.workspace(&[]);
    workspace.exec("mv b c; mv a b; echo new > a").ok();
    desk.put("c", "the person's\n");
    workspace.cli("sync", &["--theirs"]).ok();
    assert_eq!(
        ["a", "b", "c"].map(|name| desk.text(name).unwrap()),
        ["a\n", "b\n", "the person's\n"]
    );
}

fn a_blind_write_conflicts_with_a_file_that_was_absent(desk: &Desk) {
    desk.put("sub/other", "");
    let looks = [
        ("! test -e sub/f", "sub/f"),
        ("! cat sub/f", "sub/f"),
        ("! rm sub/f", "sub/f"),
        ("ls sub", "sub/f"),
        ("find .", "sub/f"),
        ("echo x > sub/f; rm sub/f", "sub/f"),
        ("echo x > sub/f; sync; rm sub/f; sync", "sub/f"),
        ("! test -d new", "new/f"),
    ];
    for (look, name) in looks {
        for change in ["echo new >", "rm"] {
            let workspace = desk.workspace(&[]);
            workspace.exec(look).ok();
            desk.put(name, "the person's\n");
            workspace.exec(&format!("{change} {name}")).ok();
            assert_conflict(&workspace.sync(), name);
            desk.assert_has(name, "the person's\n");
            workspace.cli("sync", &["--ours"]).ok();
            assert_eq!(desk.text(name).is_none(), change == "rm");
            desk.put(name, "");
            desk.remove(name);
            let _ = std::fs::remove_dir(desk.path("new"));
        }
    }
}

fn knowledge_survives_a_fork_and_an_export(desk: &Desk) {
    desk.put("read", "old\n");
    desk.put("listed/other", "");
    let workspace = desk.workspace(&[]);
    workspace.exec("cat read; ls listed; ! test -e absent").ok();
    desk.mirage.cli(&["snapshot", "export", &workspace.id, "job.tar"]).ok();
    desk.mirage.cli(&["snapshot", "import", "job.tar", "--name", "imported"]).ok();
    let names = ["read", "listed/f", "absent"];
    names.iter().for_each(|name| desk.put(name, "the person's\n"));
    for copy in [workspace.fork("fork"), desk.mirage.workspace("imported")] {
        copy.exec("cd /d; echo new | tee read listed/f absent").ok();
        let sync = copy.sync();
        names.iter().for_each(|name| assert_conflict(&sync, name));
    }
}

fn what_builds_on_an_outside_edit_is_no_conflict(desk: &Desk) {
    for name in ["appended", "edited", "moved"] {
        desk.put(name, "old\n");
    }
    let workspace = desk.workspace(&[]);
    workspace.exec("ls; cat *").ok();
    for name in ["appended", "edited", "moved", "arrived"] {
        desk.put(name, "person\n");
    }
    let script =
        "echo more >> appended; sed -i s/p/P/ edited; mv moved away; cat arrived; rm arrived";
    workspace.exec(script).ok();
    workspace.sync().ok();
    desk.assert_has("appended", "person\nmore\n");
    desk.assert_has("edited", "Person\n");
    desk.assert_has("away", "person\n");
    assert_eq!([desk.text("moved"), desk.text("arrived")], [None, None]);
}

fn refresh_and_reset_forget_what_was_known(desk: &Desk) {
    for verb in ["refresh", "reset"] {
        let workspace = desk.workspace(&[]);
        let name = format!("{verb}/f");
        workspace.exec(&format!("ls; ! cat {name}")).ok();
        desk.put(&name, "the person's\n");
        workspace.cli(verb, &[&format!("/d/{name}")]).ok();
        workspace.exec(&format!("echo new > {name}; sync")).ok();
        desk.assert_has(&name, "new\n");
    }
}

fn a_move_conflicts_with_a_forks_edit_of_its_old_name(desk: &Desk) {
    desk.put("a", "old\n");
    let workspace = desk.workspace(&[]);
    let fork = workspace.fork("fork");
    workspace.exec("mv a b").ok();
    fork.exec("echo the fork\\'s > a; sync").ok();
    assert_conflict(&workspace.sync(), "b");
    assert_eq!(desk.text("b"), None);
    desk.assert_has("a", "the fork's\n");
}

fn merge_moves_the_version_that_is_there_now(desk: &Desk) {
    desk.put("a", "old\n");
    let workspace = desk.workspace(&[]);
    workspace.exec("mv a b").ok();
    desk.put("a", "the person's\n");
    workspace.cli("sync", &["--merge"]).ok();
    desk.assert_has("b", "the person's\n");
    assert_eq!(desk.text("a"), None);
}

fn merge_puts_an_append_after_an_outside_one(desk: &Desk) {
    desk.put("log", "1\n");
    let workspace = desk.workspace(&[]);
    workspace.exec("echo ours >> log").ok();
    desk.put("log", "1\ntheirs\n");
    assert_conflict(&workspace.sync(), "log");
    workspace.cli("sync", &["--merge"]).ok();
    desk.assert_has("log", "1\ntheirs\nours\n");
    assert_eq!(workspace.exec("status; cat log").ok(), "1\ntheirs\nours\n");
}

fn a_touched_file_follows_an_outside_edit(desk: &Desk) {
    for (change, flag) in [("touch", "--ours"), ("chmod +x", "--merge")] {
        for reads in [true, false] {
            desk.put("f", "old\n");
            let workspace = desk.workspace(&[]);
            workspace.exec(&format!("{change} f")).ok();
            desk.put("f", "the person's\n");
            if reads {
                let seen = workspace.exec("find . -name f -printf '%s\\n'; wc -c < f; cat f").ok();
                assert_eq!(seen, "13\n13\nthe person's\n");
            }
            workspace.cli("sync", &[flag]).ok();
            desk.assert_has("f", "the person's\n");
            assert_eq!(workspace.status(), [""; 0]);
        }
    }
}

fn a_backup_is_not_taken_for_the_file_that_replaced_it(desk: &Desk) {
    for backup in ["/tmp/f.bak", "/d/f.bak"] {
        desk.put("f", "old\n");
        let script = format!("mv f {backup}; echo new > f; sync f; diff {backup} f");
        let compared = desk.workspace(&[]).exec(&script);
        assert_eq!((compared.code, &*compared.text()), (Some(1), "1c1\n< old\n---\n> new\n"));
    }
}

#[test]
#[ignore = "needs FUSE"]
fn truncating_through_fuse_conflicts_with_an_edit_since_the_read() {
    let desk = Desk::directory();
    desk.put("f", "old\n");
    let workspace = desk.workspace(&[]);
    let mount = workspace.fuse(&[]);
    workspace.exec("cat f").ok();
    desk.put("f", "the person's\n");
    OpenOptions::new().write(true).open(mount.at("d/f")).unwrap().set_len(0).unwrap();
    mirage_tests::eventually("the file is closed", || !workspace.sync().stderr.contains("is open"));
    assert_conflict(&workspace.sync(), "f");
    desk.assert_has("f", "the person's\n");
}
