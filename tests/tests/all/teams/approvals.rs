//! An approval covers what was shown, and no more.

use std::{
    collections::BTreeSet,
    sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout},
    thread,
    time::Duration,
};

use futures::TryStreamExt;
use mirage_sdk::{
    Approval, Choice, Destination, DiffPiece, Errno, Follow, Hunk, Result, Script, SyncOptions,
    Workspace, WriteOptions, whole_files,
};
use mirage_tests::{block_on, output, setting};

use super::{changes_id, client, numbers, numbers_with};
use crate::safety::desk::{Desk, assert_conflict, on_both_sources};

on_both_sources!(
    any_later_change_spoils_an_id,
    a_dry_run_and_all_or_nothing_publish_nothing_beside_a_conflict,
    hunks_that_were_left_stay_staged,
    a_sync_between_a_read_and_its_write_is_no_change,
);

fn any_later_change_spoils_an_id(desk: &Desk) {
    desk.put("a", "old\n");
    desk.put("b", "b\n");
    let team = desk.workspace(&[]);
    team.exec("echo new > a").ok();
    let id = changes_id(&team);
    assert!(team.cli("diff", &[]).ok().ends_with(&format!("# id {id}\n")));
    let scripts = ["echo more >> a", "echo NEW > a", "chmod +x a", ": > c", "rm b", "mv b c"];
    for script in scripts {
        team.exec(script).ok();
        team.cli("sync", &["--expect", &id]).refused("nothing is published");
        desk.assert_has("a", "old\n");
        team.cli("undo", &[]).ok();
    }
    team.exec("echo scratch > /tmp/a; cat b").ok();
    team.cli("sync", &["--expect", &id]).ok();
    desk.assert_has("a", "new\n");
}

fn a_dry_run_and_all_or_nothing_publish_nothing_beside_a_conflict(desk: &Desk) {
    desk.put("z", "old\n");
    let team = desk.workspace(&[]);
    team.exec("echo new > a; echo new >> z").ok();
    assert_eq!(team.cli("sync", &["--dry-run"]).ok(), "would publish /d/a\nwould publish /d/z\n");
    desk.put("z", "outside\n");
    for flag in ["--dry-run", "--all-or-nothing"] {
        assert_conflict(&team.cli("sync", &[flag]), "z");
        assert_eq!(desk.text("a"), None);
    }
    team.cli("sync", &["/d/a", "--all-or-nothing"]).ok();
    desk.assert_has("a", "new\n");
}

#[test]
fn all_or_nothing_sees_that_a_directory_has_become_a_file() {
    let desk = Desk::directory();
    desk.put("dir/old", "old\n");
    let team = desk.workspace(&[]);
    team.exec("echo new > a; echo new > dir/new").ok();
    std::fs::remove_dir_all(desk.path("dir")).unwrap();
    desk.put("dir", "a file\n");
    assert!(team.cli("sync", &["--all-or-nothing"]).failed().contains("Not a directory"));
    assert_eq!(desk.text("a"), None);
}

fn hunks_that_were_left_stay_staged(desk: &Desk) {
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    team.exec("sed -i -e 1s/.*/one/ -e 15s/.*/half/ -e 30s/.*/end/ list").ok();
    let choose = |answers: &str| {
        output(&mut desk.mirage.command(&["sync", &team.id, "-p"]), answers.as_bytes()).ok()
    };
    choose("");
    choose("n\nn\nn\n");
    desk.assert_has("list", &numbers());
    choose("n\ny\n");
    desk.assert_has("list", &numbers_with(&[(15, "half")]));
    team.sync().ok();
    desk.assert_has("list", &numbers_with(&[(1, "one"), (15, "half"), (30, "end")]));
}

fn a_sync_between_a_read_and_its_write_is_no_change(desk: &Desk) {
    let team = desk.workspace(&[]);
    let workspace = client(&desk.mirage).workspace(&team.id);
    let edit_around_a_sync = |meanwhile: &dyn Fn()| {
        team.exec("echo staged > a").ok();
        let read = block_on(workspace.stat("/d/a", Follow::No)).unwrap();
        team.sync().ok();
        meanwhile();
        let options = WriteOptions { expected_version: read.stat.version, ..Default::default() };
        let path = Destination::Path("/d/a".into());
        block_on(workspace.write(path, "edited\n".into(), options, false))
    };
    edit_around_a_sync(&|| ()).unwrap();
    team.sync().ok();
    desk.assert_has("a", "edited\n");

    let outside_edit = || {
        desk.put("a", "an outside edit\n");
        team.cli("refresh", &[]).ok();
    };
    assert_eq!(edit_around_a_sync(&outside_edit).unwrap_err().errno(), Errno::Stale);
}

/// The lines that a patch adds in its first `count` hunks, with the first of its hunks.
fn added_lines(file: &DiffPiece, count: usize) -> (Vec<String>, Vec<Hunk>) {
    let mut added = Vec::new();
    let mut hunks = Vec::new();
    for line in String::from_utf8_lossy(&file.patch).lines() {
        hunks.extend(Hunk::parse(line.as_bytes()));
        if (1..=count).contains(&hunks.len()) {
            added.extend(line.strip_prefix('+').map(str::to_owned));
        }
    }
    hunks.truncate(1);
    (added, hunks)
}

/// Reads the diff, and approves all of it, one file or one hunk. It gives the lines that it has approved.
async fn approve(workspace: &Workspace, turn: u64) -> Result<Option<Vec<String>>> {
    let files: Vec<_> = whole_files(workspace.diff(Vec::new()).await?).try_collect().await?;
    let Some(first) = files.first() else { return Ok(None) };
    let mut choice = Choice::default();
    let mut approval =
        Approval { path: first.path.clone(), id: first.id.clone(), hunks: Vec::new() };
    let approved = match turn % 3 {
        0 => {
            choice.expect = Some(first.changes_id.clone());
            files.iter().flat_map(|file| added_lines(file, usize::MAX).0).collect()
        }
        1 => {
            choice.approvals.push(approval);
            added_lines(first, usize::MAX).0
        }
        _ => {
            let (added, hunks) = added_lines(first, 1);
            approval.hunks = hunks;
            choice.approvals.push(approval);
            added
        }
    };
    let steps = workspace.sync_with(SyncOptions { choice, ..SyncOptions::default() }).await?;
    let results = steps.map_ok(|progress| progress.results).try_concat().await?;
    assert!(results.iter().all(|result| result.problem().is_none()), "{results:?}");
    Ok(Some(approved))
}

const NAMES: [&str; 2] = ["a", "b"];

/// Replaces lines with new ones until the channel is closed, and counts them.
fn write_until(workspace: &Workspace, stopped: &Receiver<()>) -> usize {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut written = 0;
    while stopped.recv_timeout(Duration::from_millis(rng.u64(..20))) == Err(Timeout) {
        let line = rng.usize(1..=30);
        let name = NAMES[written % NAMES.len()];
        let script = Script::new(format!("sed -i {line}s/.*/written{written}/ /d/{name}"));
        let ran = block_on(workspace.exec(script, "", None)).unwrap();
        assert_eq!(ran.exit_code, 0, "{ran:?}");
        written += 1;
    }
    written
}

#[test]
fn beside_a_busy_agent_no_approval_publishes_what_it_did_not_show() {
    let desk = Desk::directory();
    NAMES.iter().for_each(|name| desk.put(name, &numbers()));
    let workspace = client(&desk.mirage).workspace(desk.workspace(&[]).id);
    let wanted = setting("MIRAGE_APPROVALS", 1000);
    let mut shown = BTreeSet::from_iter(numbers().lines().map(str::to_owned));
    let mut approved = 0;
    let mut stale = 0;

    let (stop, stopped) = mpsc::channel::<()>();
    let agents_workspace = workspace.clone();
    let agent = thread::spawn(move || write_until(&agents_workspace, &stopped));
    while approved < wanted && !agent.is_finished() {
        match block_on(approve(&workspace, approved)) {
            Ok(None) => {}
            Ok(Some(lines)) => {
                shown.extend(lines);
                approved += 1;
            }
            Err(error) if error.errno() == Errno::Stale => stale += 1,
            Err(error) => panic!("{error}"),
        }
        for text in NAMES.map(|name| desk.text(name).unwrap()) {
            assert_eq!(text.lines().count(), 30, "{text}");
            assert_eq!(text.lines().find(|line| !shown.contains(*line)), None);
        }
    }
    drop(stop);
    let written = agent.join().unwrap();
    println!("{approved} approvals went out and {stale} were stale, beside {written} writes");
    assert!(stale > 0, "the agent never wrote between a diff and its sync");
}
