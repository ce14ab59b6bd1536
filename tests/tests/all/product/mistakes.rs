//! Command lines that look right, and would quietly do something else.

use mirage_tests::{Layout, Mirage};

#[test]
fn options_after_a_mounts_prefix_are_refused_with_the_right_spelling() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("d/a", "1\n");
    for (given, meant) in [
        ("./d:/x:rw", "./d@write:/x"),
        ("./d:/x:ro", "./d@read:/x"),
        ("./d:/x/y:rw,z", "./d@write:/x/y"),
        ("./d:/x:z", "./d:/x"),
        ("./d:/x@write", "./d@write:/x"),
        ("./d:/x/@RW", "./d@write:/x/"),
        ("./d#ttl:/x:rw", "./d@write#ttl:/x"),
        ("./d@read:/x:rw", "./d@write:/x"),
        ("./d@rw#lazy:/x#ttl", "./d@write#ttl:/x"),
        ("./d:/x#ttl", "./d#ttl:/x"),
        ("./d:/x@exec#cached", "./d@exec#cached:/x"),
    ] {
        mirage.run(&[given], "true").refused(&format!("write '{meant}'"));
        assert_eq!(mirage.run(&[meant], "find /x -name a | wc -l").ok(), "1\n");
    }
    assert_eq!(mirage.run(&["./d:/me@example.com"], "cat /me@example.com/a").ok(), "1\n");
}

#[test]
fn arguments_that_a_script_never_uses_are_refused() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/lake"]);
    let listed = workspace.cli("exec", &["ls", "/lake"]);
    listed.refused("as in 'ls /lake'");
    assert_eq!((listed.code, listed.text()), (Some(2), String::new()));
    for script in [
        "ls",
        "find . -name source",
        "awk '{ print $1 }'",
        "for x in a; do echo \"$x\" $(pwd); done",
        "f() { echo \"$1\"; }; f",
        "sh -c 'echo $1'",
    ] {
        mirage.cli(&["run", script, "/lake"]).refused("never uses its arguments");
    }
}

#[test]
fn the_advice_for_unused_arguments_keeps_each_as_one_word() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for argument in ["my file", "it's", "*", "$HOME; ls", "", "two   spaces", "a\nb", "é"] {
        let refused = mirage.cli(&["run", "printf '[%s]'", argument]);
        let (_, advice) = refused.failed().split_once("as in ").unwrap();
        let (word, _) = advice.rsplit_once(", or use").unwrap();
        assert_eq!(mirage.run(&[], &format!("eval {word}")).ok(), format!("[{argument}]"));
    }
}

#[test]
fn every_way_to_use_an_argument_works() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    workspace.exec("echo 'echo $1' > /tmp/s; code='echo $1'; name=1; run=eval").ok();
    for script in [
        "seq 9 | grep -F -- \"$1\"",
        "echo $@",
        "echo \"${*}\"",
        "echo ${x:-${1}}",
        "echo ${!name}",
        "echo $(($# + 6))",
        "((x = $1)); echo $x",
        "x=$1; echo $x",
        "declare -a x=(\"$@\"); echo $x",
        "for x; do echo $x; done",
        "getopts a x || echo 7",
        "shift && echo 7",
        "source /tmp/s",
        ". /tmp/s",
        "eval \"$code\"",
        "$run \"$code\"",
        "trap 'echo $1' EXIT",
        "cat <<E\nit's $1\nE",
        "cat <<< $1",
        "cat <(echo $1)",
        "echo `echo $1`",
        "f() { echo $1; }; if true; then f \"$(echo $1)\"; fi",
        "case $1 in 7) echo 7;; esac",
        "[[ -n x && ! $1 = 8 ]] && echo 7",
    ] {
        assert!(workspace.cli("exec", &[script, "7"]).ok().ends_with("7\n"), "{script}");
    }
}
