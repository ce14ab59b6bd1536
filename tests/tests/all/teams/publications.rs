//! `log` and `revert`.

use mirage_tests::eventually;

use super::exec_as;
use crate::safety::desk::{Desk, assert_conflict, on_both_sources};

on_both_sources!(
    any_publication_is_reverted_and_so_is_a_revert,
    an_outside_edit_makes_a_revert_a_conflict,
    a_run_is_reverted_after_its_workspace_is_gone,
    what_ours_overwrote_comes_back,
);

fn any_publication_is_reverted_and_so_is_a_revert(desk: &Desk) {
    desk.put("dir/deep/a", "a\n");
    desk.put("b", "b\n");
    let team = desk.workspace(&[]);
    exec_as(&team, "ann", "rm -r dir; mkdir new; echo c > new/c");
    team.cli("sync", &["-m", "Tidy"]).ok();
    exec_as(&team, "bob", "echo B > b");
    team.sync().ok();
    team.sync().ok();
    let log: serde_json::Value = serde_json::from_str(&team.cli("log", &["--json"]).ok()).unwrap();
    assert_eq!((&log[0]["number"], &log[0]["authors"][0]["label"]), (&2.into(), &"bob".into()));
    assert_eq!(
        (&log[1]["message"], &log[1]["authors"][0]["label"]),
        (&"Tidy".into(), &"ann".into())
    );
    assert_eq!(team.cli("log", &["2"]).ok(), "changed  /d/b\n");

    team.cli("revert", &["1"]).ok();
    team.cli("undo", &[]).ok();
    assert_eq!(team.status(), [""; 0]);
    team.cli("revert", &["1"]).ok();
    team.sync().ok();
    assert_eq!(team.exec("find . | sort").ok(), ".\n./b\n./dir\n./dir/deep\n./dir/deep/a\n");
    desk.assert_has("dir/deep/a", "a\n");
    desk.assert_has("b", "B\n");

    team.cli("revert", &[]).ok();
    team.sync().ok();
    assert_eq!(desk.text("dir/deep/a"), None);
    desk.assert_has("new/c", "c\n");
    team.cli("revert", &["9"]).refused("9");
}

fn an_outside_edit_makes_a_revert_a_conflict(desk: &Desk) {
    desk.put("changed", "old\n");
    desk.put("deleted", "old\n");
    let team = desk.workspace(&[]);
    team.exec("echo new | tee changed added; rm deleted").ok();
    team.sync().ok();
    let names = ["changed", "added", "deleted"];
    names.iter().for_each(|name| desk.put(name, "a later edit\n"));
    let reverted = team.cli("revert", &[]);
    let synced = team.sync();
    for name in names {
        assert_conflict(&reverted, name);
        assert!(synced.failed().contains(&format!("/d/{name}:")), "{synced}");
        desk.assert_has(name, "a later edit\n");
    }
}

fn a_run_is_reverted_after_its_workspace_is_gone(desk: &Desk) {
    desk.put("a", "old\n");
    let mount = if desk.store.is_some() { "s3://data@write:/d" } else { "./d@write:/d" };
    desk.mirage.run(&[mount], "echo new > /d/a").ok();
    desk.assert_has("a", "new\n");
    desk.mirage.cli(&["gc"]).ok();
    desk.mirage.restart();
    let log = desk.mirage.cli(&["log"]).ok();
    let gone = desk.mirage.workspace(log.split_whitespace().next().unwrap());
    let reverted: serde_json::Value =
        serde_json::from_str(&gone.cli("revert", &["--json"]).ok()).unwrap();
    desk.mirage.workspace(reverted["workspace"].as_str().unwrap()).sync().ok();
    desk.assert_has("a", "old\n");
}

fn what_ours_overwrote_comes_back(desk: &Desk) {
    desk.put("a", "old\n");
    let team = desk.workspace(&[]);
    team.exec("echo staged >> a").ok();
    desk.put("a", "an outside edit\n");
    team.cli("sync", &["--ours"]).ok();
    team.cli("revert", &[]).ok();
    team.sync().ok();
    desk.assert_has("a", "an outside edit\n");
}

#[test]
fn a_sync_says_beforehand_what_is_over_the_budget() {
    let desk = Desk::on(None, &[("MIRAGE_REVERT_BUDGET", "100K")]);
    desk.put("big", &"x".repeat(200_000));
    desk.put("small", "old\n");
    let team = desk.workspace(&[]);
    team.exec("echo new | tee big small").ok();
    for flags in [&["--dry-run"][..], &[]] {
        let synced = team.cli("sync", flags);
        assert!(synced.succeeded() && synced.stderr.contains("/d/big"), "{synced}");
        assert!(!synced.stderr.contains("/d/small"), "{synced}");
    }
    assert!(team.cli("log", &[]).ok().contains("(1 cannot be reverted)"));
    team.cli("revert", &[]).refused("/d/big");
    team.cli("revert", &["/d/small"]).ok();
    team.sync().ok();
    desk.assert_has("small", "old\n");
}

#[test]
fn old_content_goes_when_its_time_is_over() {
    let desk = Desk::on(None, &[("MIRAGE_REVERT_RETENTION", "1")]);
    let size = 8 << 20;
    desk.mirage.files().write("d/big", mirage_tests::samples::noise(1, size));
    let team = desk.workspace(&[]);
    team.exec("rm big").ok();
    team.sync().ok();
    eventually("the copy is collected", || {
        desk.mirage.cli(&["gc"]).ok();
        desk.mirage.state_size() < size as u64
    });
    assert_eq!(team.cli("log", &[]).ok(), "");
}
