//! `merge`, `redo` and `diff --against`.

use std::process::Command;

use mirage_tests::{Scratch, output};

use super::{attempt, changes_id, exec_as, merge, numbers, numbers_with};
use crate::safety::desk::{Desk, assert_conflict, on_both_sources};

on_both_sources!(
    a_conflict_changes_nothing_until_it_is_settled,
    a_merge_is_repeated_after_more_work,
    what_the_parent_has_published_is_no_conflict,
    a_fork_that_has_dropped_an_inherited_change_does_not_overwrite_it,
    an_edit_follows_a_rename,
    a_merge_does_not_hide_an_outside_edit,
);

fn a_conflict_changes_nothing_until_it_is_settled(desk: &Desk) {
    desk.put("list", &numbers());
    desk.put("kept", "kept\n");
    let team = desk.workspace(&[]);
    attempt(&team, "clean", "echo new > new");
    attempt(&team, "ann", "sed -i -e 1s/.*/theirs/ -e 30s/.*/end/ list; rm kept");
    exec_as(&team, "bob", "sed -i 1s/.*/ours/ list; echo more >> kept");
    let id = changes_id(&team);

    let refused = merge(&team, &["clean", "ann"]);
    for word in ["conflict: /d/list", "conflict: /d/kept", "(ann) at 2", "(bob) at 2"] {
        assert!(refused.failed().contains(word), "{refused}");
    }
    assert_eq!(changes_id(&team), id);

    merge(&team, &["ann", "--ours"]).ok();
    let ours = numbers_with(&[(1, "ours"), (30, "end")]);
    assert_eq!(team.exec("cat list kept").ok(), ours + "kept\nmore\n");
    team.cli("undo", &[]).ok();
    assert_eq!(changes_id(&team), id);
    merge(&team, &["ann", "--theirs"]).ok();
    team.sync().ok();
    desk.assert_has("list", &numbers_with(&[(1, "theirs"), (30, "end")]));
    assert_eq!(desk.text("kept"), None);
}

fn a_merge_is_repeated_after_more_work(desk: &Desk) {
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    let fork = attempt(&team, "ann", "sed -i 1s/.*/one/ list; echo x > dropped; echo y > waits");
    merge(&team, &["ann", "/d/list", "/d/dropped"]).ok();
    team.exec("sed -i 1s/.*/ONE/ list; rm dropped; test ! -e waits").ok();
    fork.exec("sed -i 30s/.*/end/ list").ok();
    merge(&team, &["ann"]).ok();
    assert_eq!(merge(&team, &["ann"]).ok(), "nothing to merge\n");
    assert_eq!(team.status(), ["changed /d/list", "added /d/waits"]);
    team.sync().ok();
    desk.assert_has("list", &numbers_with(&[(1, "ONE"), (30, "end")]));
}

fn what_the_parent_has_published_is_no_conflict(desk: &Desk) {
    desk.put("list", &numbers());
    desk.put("old", "old\n");
    desk.put("gone", "gone\n");
    let team = desk.workspace(&[]);
    team.exec("sed -i 1s/.*/one/ list; echo new > new; mv old moved; rm gone").ok();
    attempt(&team, "ann", "sed -i 30s/.*/end/ list; echo more >> moved");
    let alone = attempt(&team, "bob", "echo more >> new");
    team.sync().ok();

    merge(&team, &["ann"]).ok();
    assert_eq!(team.status(), ["changed /d/list", "changed /d/moved"]);
    alone.sync().ok();
    team.sync().ok();
    desk.assert_has("list", &numbers_with(&[(1, "one"), (30, "end")]));
    desk.assert_has("moved", "old\nmore\n");
    desk.assert_has("new", "new\nmore\n");
}

fn a_fork_that_has_dropped_an_inherited_change_does_not_overwrite_it(desk: &Desk) {
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    team.exec("sed -i 1s/.*/one/ list").ok();
    let fork = team.fork("ann");
    fork.cli("reset", &[]).ok();
    fork.exec("sed -i 30s/.*/end/ list").ok();
    team.sync().ok();
    assert_conflict(&fork.sync(), "list");
    desk.assert_has("list", &numbers_with(&[(1, "one")]));
}

fn an_edit_follows_a_rename(desk: &Desk) {
    desk.put("src/list", &numbers());
    let team = desk.workspace(&[]);
    attempt(&team, "mover", "mkdir lib; mv src/list lib/list");
    attempt(&team, "editor", "sed -i 1s/.*/one/ src/list");
    for forks in [["mover", "editor"], ["editor", "mover"]] {
        merge(&team, &forks).ok();
        let text = team.exec("test ! -e src/list && cat lib/list").ok();
        assert_eq!(text, numbers_with(&[(1, "one")]));
        team.cli("undo", &[]).ok();
        assert_eq!(team.status(), [""; 0]);
    }
    team.cli("redo", &[]).ok();
    team.sync().ok();
    desk.assert_has("lib/list", &numbers_with(&[(1, "one")]));
    assert_eq!(desk.text("src/list"), None);
}

fn a_merge_does_not_hide_an_outside_edit(desk: &Desk) {
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    attempt(&team, "ann", "sed -i 1s/.*/one/ list");
    desk.put("list", &numbers_with(&[(30, "outside")]));
    merge(&team, &["ann"]).ok();
    team.sync().ok();
    desk.assert_has("list", &numbers_with(&[(1, "one"), (30, "outside")]));
}

#[test]
fn modes_links_and_binaries_go_whole() {
    let desk = Desk::directory();
    desk.put("run", &numbers());
    let team = desk.workspace(&[]);
    attempt(&team, "ann", r"chmod 755 run; ln -s run link; mkdir empty; printf 'a\0\n\n\nb' > bin");
    attempt(&team, "bob", "sed -i 1s/.*/one/ run");
    merge(&team, &["ann", "bob"]).ok();
    let seen = team.exec("stat -c %a run; readlink link; head -1 link; ls -d empty").ok();
    assert_eq!(seen, "755\nrun\none\nempty\n");

    attempt(&team, "first", r"printf 'A\0\n\n\nb' > bin");
    attempt(&team, "second", r"printf 'a\0\n\n\nB' > bin");
    let refused = merge(&team, &["first", "second"]);
    assert_conflict(&refused, "bin");
    assert!(refused.stderr.contains("here by guest (first)"), "{refused}");
}

#[test]
fn a_file_in_a_directory_that_the_other_side_has_removed_is_not_lost() {
    let desk = Desk::directory();
    desk.put("dir/a", "a\n");
    let team = desk.workspace(&[]);
    attempt(&team, "remover", "rm -r dir");
    attempt(&team, "adder", "echo b > dir/b");
    for forks in [["remover", "adder"], ["adder", "remover"]] {
        merge(&team, &forks).ok();
        assert_eq!(team.exec("ls dir").ok(), "b\n");
        team.cli("undo", &[]).ok();
    }
}

#[test]
fn a_merge_copies_no_bytes_and_outlives_its_fork() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    let fork = attempt(&team, "ann", "seq 2000000 > big");
    let sum = fork.exec("cksum big").ok();
    let size = desk.mirage.state_size();
    merge(&team, &["ann"]).ok();
    assert!(desk.mirage.state_size() < size + (1 << 20));
    desk.mirage.cli(&["kill", "ann", "--discard"]).ok();
    desk.mirage.cli(&["gc"]).ok();
    assert_eq!(team.exec("cksum big").ok(), sum);
}

#[test]
fn redo_applies_what_undo_took_back_until_something_else_is_done() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    team.exec("echo 1 > a").ok();
    team.exec("echo 2 >> a").ok();
    for verb in ["undo", "undo", "redo", "redo"] {
        team.cli(verb, &[]).ok();
    }
    assert_eq!(team.exec("cat a").ok(), "1\n2\n");
    team.cli("undo", &[]).ok();
    team.exec("echo 3 >> a").ok();
    team.cli("redo", &[]).refused("nothing to redo");
    assert_eq!(team.exec("cat a").ok(), "1\n3\n");
}

#[test]
fn a_diff_starts_from_a_snapshot_or_another_workspace_and_forks_show_as_a_tree() {
    let desk = Desk::directory();
    desk.put("a", "source\n");
    let team = desk.workspace(&["--name", "team"]);
    team.exec("echo first > a; echo same > b").ok();
    desk.mirage.cli(&["snapshot", "team", "early"]).ok();
    let fork = attempt(&team, "ann", "echo second > a");
    team.exec("echo third > a; echo later > c").ok();
    let changed_lines = |diff: String| {
        let is_change = |line: &&str| line.starts_with(['+', '-']) && !line.contains('/');
        Vec::from_iter(diff.lines().filter(is_change)).join(" ")
    };
    assert_eq!(
        changed_lines(team.cli("diff", &["--against", "early"]).ok()),
        "-first +third +later"
    );
    assert_eq!(
        changed_lines(fork.cli("diff", &["--against", "team"]).ok()),
        "-third +second -later"
    );
    team.cli("diff", &["--against", "nothing"]).refused("nothing");

    let listing = desk.mirage.cli(&["workspace", "ls"]).ok();
    let [parent, child] = Vec::from_iter(listing.lines())[..] else { panic!("{listing}") };
    assert!(
        parent.contains("team") && child.contains("ann") && child.starts_with(' '),
        "{listing}"
    );
}

#[test]
#[ignore = "needs git"]
fn git_applies_a_binary_diff() {
    let desk = Desk::directory();
    let copy = Scratch::default();
    let old = mirage_tests::samples::noise(1, 100_000);
    for name in ["d/changed", "d/deleted"] {
        desk.mirage.files().write(name, &old);
        copy.write(name, &old);
    }
    let team = desk.workspace(&[]);
    team.exec(r"printf '\0x' >> changed; rm deleted; printf '\0\1' > added; echo a > text").ok();
    let patch = team.cli("diff", &["--binary"]).ok();
    output(Command::new("git").arg("apply").current_dir(copy.path()), patch.as_bytes()).ok();
    team.sync().ok();
    let files = mirage_tests::conformance::files_below;
    assert!(files(&copy.path().join("d")) == files(&desk.path("")));
}
