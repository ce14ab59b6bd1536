//! Shell state from one `exec` to the next.

use std::thread;

use mirage_tests::{Layout, Mirage, output};

use super::scene::in_both_layouts;

in_both_layouts! {
    a_session_keeps_its_state,
    sessions_are_separate_and_can_be_removed,
    calls_side_by_side_keep_both_their_changes,
    a_contested_change_is_reported,
    a_script_stopped_by_a_limit_saves_nothing,
    the_interactive_shell_joins_continuation_lines,
    an_interrupt_cancels_the_script_and_keeps_the_shell,
    files_run_only_from_an_exec_mount_or_tmp,
}

const SET_UP: &str = r#"cd /m; x=$'a\xff b'; export E=1; declare -A map=([k]=v); list=(1 '2 3')
    f() { echo "f $1"; }; set -o pipefail; shopt -s nullglob; umask 027"#;
const SHOW: &str = r#"pwd; printf '%q\n' "$x"; printenv E; echo ${map[k]} "${list[1]}" none*
    f arg; false | true; echo $?; umask"#;
const SHOWN: &str = "/m\n$'a\\377 b'\n1\nv 2 3\nf arg\n1\n0027\n";

fn a_session_keeps_its_state(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec(SET_UP).ok();
    assert_eq!(workspace.exec(SHOW).ok(), SHOWN);
    workspace.exec("unset x; unset -f f; exit 3").failed();
    assert_eq!(workspace.exec("echo ${x-unset}; type -t f || echo gone").ok(), "unset\ngone\n");
}

#[test]
fn any_replica_continues_a_session() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec(SET_UP).ok();
    let (_replica, address) = mirage.command_plane(mirage.addresses()[0]);
    let mut exec = mirage.command(&["exec", &workspace.id, SHOW]);
    assert_eq!(
        output(exec.env("MIRAGE_COMMAND_URL", format!("http://{address}")), b"").ok(),
        SHOWN
    );
}

fn sessions_are_separate_and_can_be_removed(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let other = |script| workspace.cli("exec", &["--session", "other", script]).ok();
    let listed = || mirage.cli(&["session", "ls", &workspace.id]).ok();
    workspace.exec("x=1").ok();
    assert_eq!(other("echo ${x-unset}; x=2"), "unset\n");
    assert!(listed().contains("default") && listed().contains("other"));
    mirage.cli(&["session", "rm", &workspace.id, "other"]).ok();
    assert!(!listed().contains("other"));
    mirage.cli(&["session", "rm", &workspace.id, "other"]).refused("other");
    assert_eq!(other("echo ${x-unset}"), "unset\n");
    assert_eq!(workspace.exec("echo $x").ok(), "1\n");
}

fn calls_side_by_side_keep_both_their_changes(mirage: &Mirage) {
    let workspace = &mirage.mount(&["memory:/m"]);
    workspace
        .interleave(&[], ["slow=1", ""], || {
            thread::scope(|scope| {
                for n in 1..=5 {
                    scope.spawn(move || workspace.exec(&format!("v{n}={n}")).ok());
                }
            });
        })
        .ok();
    assert_eq!(workspace.exec("echo $slow $v1 $v2 $v3 $v4 $v5").ok(), "1 1 2 3 4 5\n");
}

fn a_contested_change_is_reported(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let late =
        workspace.interleave(&[], ["prize=late", ""], || drop(workspace.exec("prize=first").ok()));
    assert!(late.stderr.contains("prize"), "{late}");
    assert_eq!(workspace.exec("echo $prize").ok(), "first\n");
}

fn a_script_stopped_by_a_limit_saves_nothing(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec("x=1").ok();
    workspace.exec("x=2; f() { f; }; f").refused("--max-nesting");
    workspace.exec("x=3; printf -v large %5000000s").refused("--max-session");
    workspace.cli("exec", &["--timeout", "1", "x=4; sleep 100"]).refused("--timeout");
    assert_eq!(workspace.exec("echo $x ${#large}").ok(), "1 0\n");
}

fn the_interactive_shell_joins_continuation_lines(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let typed =
        b"x=1\nfor n in a b\ndo echo $x$n\ndone\nnonsense\necho 'two\nlines'\nexit 4\necho late\n";
    let shell = output(&mut mirage.command(&["shell", &workspace.id]), typed);
    assert_eq!((&*shell.text(), shell.code), ("1a\n1b\ntwo\nlines\n", Some(4)), "{shell}");
}

fn an_interrupt_cancels_the_script_and_keeps_the_shell(mirage: &Mirage) {
    let mut shell = mirage.mount(&["memory:/m"]).spawn("shell", &[]);
    shell.feed(b"x=1\necho busy; while :; do :; done\n");
    shell.await_line("busy");
    shell.interrupt();
    shell.feed(b"echo kept $x\n");
    shell.close_stdin();
    assert_eq!(shell.output().ok(), "kept 1\n");
}

fn files_run_only_from_an_exec_mount_or_tmp(mirage: &Mirage) {
    mirage.files().write("d/s.sh", "#!/usr/bin/env bash\necho ran $1\n");
    let ways = ["bash s.sh 1", "source ./s.sh 1", "chmod +x s.sh; ./s.sh 1", "PATH=$PWD; s.sh 1"];
    for way in ways {
        assert_eq!(mirage.run(&["./d@exec:/d"], &format!("cd /d; {way}")).ok(), "ran 1\n");
        assert_eq!(
            mirage.run(&["./d:/d"], &format!("cd /tmp; cp /d/s.sh .; {way}")).ok(),
            "ran 1\n"
        );
        mirage.run(&["./d@write:/d"], &format!("cd /d; {way}")).refused("exec");
    }
}
