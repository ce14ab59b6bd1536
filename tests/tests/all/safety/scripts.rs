//! A sync beside scripts that still run, or that were lost with their command plane.

use std::process::Stdio;

use mirage_tests::{Guarded, Mirage, Process, eventually};

use super::desk::Desk;

#[test]
fn a_file_that_is_open_for_writing_waits_for_the_next_sync() {
    let desk = Desk::directory();
    desk.put("f", "old\n");
    let workspace = desk.workspace(&[]);
    let sync_meanwhile = || {
        workspace.exec("echo other > g; sync").refused("/d/f: it is open for writing");
        desk.assert_has("f", "old\n");
        desk.assert_has("g", "other\n");
    };
    workspace.interleave(&[], ["exec 3> f; echo half >&3", "echo whole >&3"], sync_meanwhile).ok();
    workspace.sync().ok();
    desk.assert_has("f", "half\nwhole\n");
}

#[test]
fn a_script_syncs_the_rest_while_its_own_log_is_open() {
    let desk = Desk::directory();
    let workspace = desk.workspace(&[]);
    let ran = workspace.exec("{ echo start; echo 1 > f; sync; } > log");
    assert!(ran.succeeded() && ran.stderr.contains("/d/log: it is open for writing"), "{ran}");
    desk.assert_has("f", "1\n");
    assert_eq!(desk.text("log"), None);
}

#[test]
fn a_delete_waits_for_its_script_to_end() {
    let desk = Desk::directory();
    desk.put("a", "the only copy\n");
    let workspace = desk.workspace(&[]);
    let sync_meanwhile = || {
        workspace.sync().refused("waits for the script");
        desk.assert_has("a", "the only copy\n");
    };
    workspace.interleave(&[], ["text=$(cat a); rm a", "echo \"$text\" > b"], sync_meanwhile).ok();
    workspace.sync().ok();
    desk.assert_has("b", "the only copy\n");
    assert_eq!(desk.text("a"), None);
}

#[test]
fn under_immediate_a_delete_is_published_after_its_scripts_open_file() {
    let desk = Desk::directory();
    desk.put("a", "the only copy\n");
    let workspace = desk.workspace(&["--sync-policy", "immediate"]);
    let is_kept = || desk.assert_has("a", "the only copy\n");
    workspace.interleave(&[], ["exec 3> b; cat a >&3; rm a", "exec 3>&-"], is_kept).ok();
    desk.assert_has("b", "the only copy\n");
    assert_eq!(desk.text("a"), None);
    assert_eq!(workspace.status(), [""; 0]);
}

/// Starts a script on a command plane of its own, and kills that once the script says `paused`.
fn lose_script(mirage: &Mirage, workspace: &str, script: &str, token: &str) {
    let (plane, address) = mirage.command_plane(mirage.addresses()[0]);
    let mut command = mirage.command(&["exec", workspace, script]);
    command.env("MIRAGE_COMMAND_URL", address).stdin(Stdio::piped());
    if !token.is_empty() {
        command.env("MIRAGE_TOKEN", token);
    }
    let mut running = Process::spawn(&mut command);
    running.await_line("paused");
    // This is `kill -9`.
    drop(plane);
}

#[test]
fn under_immediate_a_lost_script_does_not_hold_up_a_later_write() {
    let desk = Desk::directory();
    let workspace = desk.workspace(&["--sync-policy", "immediate"]);
    lose_script(&desk.mirage, &workspace.id, "exec 3> f; echo paused; cat", "");
    workspace.exec("echo later > f").ok();
    desk.assert_has("f", "later\n");
}

#[test]
fn a_lost_script_gives_up_its_place_in_the_quota() {
    let guarded = Guarded::start("tenants: {a: {running_scripts: 1}}");
    let token = guarded.token("a", &[]);
    guarded.cli(&token, &["mount", "memory:/m", "--name", "job"]).ok();
    lose_script(&guarded.mirage, "job", "echo paused; cat", &token);
    eventually("the place is free", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        guarded.cli(&token, &["exec", "job", "true"]).succeeded()
    });
}
