//! `blame`.

use super::{attempt, blamed, exec_as, merge, numbers};
use crate::safety::desk::{Desk, on_both_sources};

on_both_sources!(lines_keep_their_authors_through_syncs_and_renames,);

fn lines_keep_their_authors_through_syncs_and_renames(desk: &Desk) {
    desk.put("a", &numbers());
    let team = desk.workspace(&[]);
    exec_as(&team, "ann", "sed -i 1s/.*/one/ a");
    exec_as(&team, "bob", "echo added >> a");
    team.sync().ok();
    exec_as(&team, "mover", "mv a b");
    exec_as(&team, "cy", "sed -i 9s/.*/nine/ b");
    let authors = ["ann one", "cy nine", "bob added"];
    assert_eq!(blamed(&team, "/d/b"), authors);
    team.sync().ok();
    assert_eq!(blamed(&desk.workspace(&[]), "/d/b"), authors);
    let text = team.cli("blame", &["/d/b"]).ok();
    assert!(text.lines().next().unwrap().contains("sed -i 1s/.*/one/ a"), "{text}");
}

#[test]
fn a_fork_that_is_gone_is_still_named_and_an_undone_line_is_not() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    attempt(&team, "ann", "echo one > a");
    merge(&team, &["ann"]).ok();
    desk.mirage.cli(&["kill", "ann", "--discard"]).ok();
    desk.mirage.cli(&["gc"]).ok();
    exec_as(&team, "bob", "echo two > a");
    team.cli("undo", &["--agent-id", "bob"]).ok();
    assert_eq!(blamed(&team, "/d/a"), ["ann one"]);
}

#[test]
fn a_line_from_outside_is_nobodys() {
    let desk = Desk::directory();
    let team = desk.workspace(&[]);
    exec_as(&team, "ann", r"echo one > a; printf '\0' > binary");
    team.sync().ok();
    desk.put("a", "outside\n");
    team.cli("refresh", &[]).ok();
    assert_eq!(blamed(&team, "/d/a"), [""; 0]);
    team.cli("blame", &["/d/binary"]).refused("text");
    team.cli("blame", &["/d/missing"]).refused("No such file");
}
