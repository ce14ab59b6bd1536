//! Merges of changes that have been published meanwhile, or that come by two routes.

use mirage_tests::Workspace;

use super::{attempt, merge, numbers, numbers_with};
use crate::safety::desk::{Desk, on_both_sources};

on_both_sources!(
    a_fork_removes_a_new_file_that_its_parent_publishes,
    a_fork_publishes_its_removal_of_an_inherited_file,
    a_fork_goes_on_with_files_that_were_merged_and_published,
    an_append_is_not_published_twice,
);

#[track_caller]
fn files(workspace: &Workspace) -> String {
    workspace.exec("find . -type f | sort | xargs -r echo").ok()
}

fn a_fork_removes_a_new_file_that_its_parent_publishes(desk: &Desk) {
    desk.put("a", "a\n");
    let team = desk.workspace(&[]);
    team.exec("mkdir dir; echo 1 | tee early late dir/new; mv a moved").ok();
    let fork = attempt(&team, "ann", "rm -r early dir; mv moved a");
    team.sync().ok();
    fork.exec("rm late").ok();
    assert_eq!(files(&fork), "./a\n");
    for _ in 0..2 {
        merge(&team, &["ann"]).ok();
        assert_eq!(files(&team), "./a\n");
    }
    team.sync().ok();
    desk.assert_has("a", "a\n");
    assert_eq!(desk.text("late"), None);
}

fn a_fork_publishes_its_removal_of_an_inherited_file(desk: &Desk) {
    desk.put("a", "a\n");
    let team = desk.workspace(&[]);
    team.exec("echo 1 > new; mv a moved").ok();
    let fork = attempt(&team, "ann", "rm new; mv moved a");
    assert!(!fork.status().contains(&"deleted /d/new".to_owned()));
    team.sync().ok();
    fork.sync().ok();
    desk.assert_has("a", "a\n");
    assert_eq!([desk.text("new"), desk.text("moved")], [None, None]);
}

fn a_fork_goes_on_with_files_that_were_merged_and_published(desk: &Desk) {
    desk.put("a", "a\n");
    desk.put("b", "b\n");
    let team = desk.workspace(&[]);
    let fork = attempt(&team, "ann", "echo n > new; touch a; mv b c");
    merge(&team, &["ann"]).ok();
    team.sync().ok();
    fork.exec("mv new renamed; echo more | tee -a a c").ok();
    merge(&team, &["ann"]).ok();
    team.sync().ok();
    assert_eq!(files(&team), "./a ./c ./renamed\n");
    desk.assert_has("a", "a\nmore\n");
    desk.assert_has("c", "b\nmore\n");
}

fn an_append_is_not_published_twice(desk: &Desk) {
    desk.put("log", "old\n");
    let team = desk.workspace(&[]);
    team.exec("cat log; echo first >> log").ok();
    let idle = team.fork("idle");
    let busy = attempt(&team, "busy", "echo second >> log");
    merge(&team, &["busy"]).ok();
    team.sync().ok();
    for fork in [idle, busy] {
        assert!(fork.cli("sync", &["--merge"]).failed().contains("published some of its lines"));
        desk.assert_has("log", "old\nfirst\nsecond\n");
    }
}

#[test]
fn a_fork_that_has_published_a_new_file_itself_has_not_removed_it() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    let fork = attempt(&team, "ann", "echo n > new");
    merge(&team, &["ann"]).ok();
    fork.sync().ok();
    fork.exec("echo dropped >> new").ok();
    fork.cli("reset", &[]).ok();
    desk.mirage.cli(&["gc"]).ok();
    merge(&team, &["ann"]).ok();
    assert_eq!(team.status(), [""; 0]);
    assert_eq!(team.exec("cat new").ok(), "n\n");
}

#[test]
fn a_fork_that_was_reset_does_not_remove_the_only_copy() {
    let desk = Desk::directory();
    desk.put("a", "a\n");
    let team = desk.workspace(&[]);
    team.exec("cp a copy").ok();
    team.exec("rm a").ok();
    team.fork("ann").cli("reset", &[]).ok();
    team.sync().ok();
    merge(&team, &["ann"]).ok();
    assert_eq!(files(&team), "./copy\n");
}

#[test]
fn a_fork_of_a_fork_has_the_last_word_in_either_order() {
    let desk = Desk::directory();
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    let child = attempt(&team, "child", "sed -i -e 2s/.*/bug/ -e 9s/.*/v1/ list; echo 1 > gone");
    attempt(&child, "grandchild", "sed -i -e 2s/.*/2/ -e 9s/.*/v2/ list; rm gone; echo k > kept");
    child.exec("sed -i 30s/.*/later/ list").ok();
    for forks in [["child", "grandchild"], ["grandchild", "child"]] {
        merge(&team, &forks).ok();
        assert_eq!(files(&team), "./kept ./list\n");
        assert_eq!(team.exec("cat list").ok(), numbers_with(&[(9, "v2"), (30, "later")]));
        team.cli("undo", &[]).ok();
    }
}

#[test]
fn what_was_merged_and_taken_out_does_not_come_back_through_a_sibling() {
    let desk = Desk::directory();
    desk.put("list", &numbers());
    let team = desk.workspace(&[]);
    attempt(&team, "ann", "sed -i 2s/.*/bug/ list; echo 1 > gone");
    let sibling = attempt(&team, "bob", "sed -i 30s/.*/end/ list");
    merge(&sibling, &["ann"]).ok();
    merge(&team, &["ann"]).ok();
    team.exec("sed -i 2s/.*/2/ list; rm gone").ok();
    merge(&team, &["bob"]).ok();
    assert_eq!(files(&team), "./list\n");
    assert_eq!(team.exec("cat list").ok(), numbers_with(&[(30, "end")]));
}

#[test]
fn a_merge_that_was_reset_can_be_made_again() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    let fork = attempt(&team, "ann", "echo 1 > a");
    for text in ["1\n", "2\n"] {
        fork.exec(&format!("printf '{text}' > a")).ok();
        merge(&team, &["ann"]).ok();
        team.cli("reset", &[]).ok();
        merge(&team, &["ann"]).ok();
        team.sync().ok();
        desk.assert_has("a", text);
    }
}
