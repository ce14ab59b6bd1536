//! `watch` and `waitfor`.

use std::collections::BTreeSet;

use mirage_tests::{Fleet, Postgres, Process, Store, Workspace};
use serde_json::Value;

use crate::safety::desk::{Desk, on_both_sources};

on_both_sources!(staged_and_outside_changes_are_told, a_script_waits_for_a_file,);

/// A watch that stands, and its first cursor.
fn watch(workspace: &Workspace, arguments: &[&str]) -> (Process, String) {
    let mut process = workspace.spawn("watch", &[arguments, &["--json"]].concat());
    let first: Value = serde_json::from_str(&process.next_line()).unwrap();
    (process, first["cursor"].as_str().unwrap().to_owned())
}

/// Reads until there have been as many different events as are `expected`, which they must be.
#[track_caller]
fn assert_told(watch: &mut Process, expected: &[&str]) {
    let mut told = BTreeSet::new();
    while told.len() < expected.len() {
        let watched: Value = serde_json::from_str(&watch.next_line()).unwrap();
        for event in watched["events"].as_array().unwrap() {
            let place = if event["in_source"] == true { "source" } else { "staged" };
            let what = if event["deleted"] == true { "deleted" } else { "written" };
            told.insert(format!("{place} {what} {}", event["path"].as_str().unwrap()));
        }
    }
    assert_eq!(Vec::from_iter(told), expected);
}

fn staged_and_outside_changes_are_told(desk: &Desk) {
    desk.put("in/a", "a\n");
    desk.put("in/b", "b\n");
    let team = desk.workspace(&[]);
    let (mut watch, _) = watch(&team, &["/d/in"]);
    team.exec("echo x > elsewhere; echo x > in/new; rm in/a").ok();
    assert_told(&mut watch, &["staged deleted /d/in/a", "staged written /d/in/new"]);
    desk.put("in/outside", "x\n");
    desk.remove("in/b");
    assert_told(&mut watch, &["source deleted /d/in/b", "source written /d/in/outside"]);
}

fn a_script_waits_for_a_file(desk: &Desk) {
    let team = desk.workspace(&[]);
    assert_eq!(team.exec("timeout 0.2 waitfor never; echo $?").ok(), "124\n");
    let script = "echo waiting; waitfor /d/staged; echo half; waitfor /d/outside; cat /d/outside";
    let mut waiting = team.spawn("exec", &["--session", "other", "--", script]);
    waiting.await_line("waiting");
    team.exec("echo x > staged").ok();
    waiting.await_line("half");
    desk.put("outside", "arrived\n");
    waiting.await_line("arrived");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cursor_is_resumed_on_another_replica() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    store.put("w/old", "old\n");
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [2, 0], &[]);
    let [(first, _first_plane), (second, _second_plane)] = [0, 1].map(|index| fleet.through(index));
    let team = first.mount(&["s3://data/w@write:/d"]);
    let (watching, cursor) = watch(&team, &["/d"]);
    drop(watching);
    team.exec("echo x > /d/staged").ok();
    fleet.data[0].kill();
    store.delete("w/old");

    let mut resumed =
        second.workspace(&team.id).spawn("watch", &["/d", "--json", "--from", &cursor]);
    assert_told(&mut resumed, &["source deleted /d/old", "staged written /d/staged"]);
}
