//! A program as a part of its script.

use mirage_tests::Layout;

use super::{python, shop, start};

#[test]
fn without_the_option_the_message_says_how() {
    let mirage = start(Layout::Embedded, &[]);
    let ran = mirage.run(&["./shop:/shop"], "python3 -V");
    assert_eq!(ran.code, Some(127));
    assert!(ran.stderr.contains("command not found") && ran.stderr.contains("--programs"), "{ran}");
}

#[test]
#[ignore = "needs FUSE"]
fn one_program_can_be_allowed_by_name() {
    let mirage = start(Layout::Embedded, &[]);
    let workspace = mirage.mount(&["./shop@exec:/shop", "--program", "git"]);
    assert!(workspace.exec("git --version").ok().starts_with("git version"));
    for script in
        ["python3 -V", "/usr/bin/python3 -V", "ln -s /usr/bin/python3 /tmp/git; /tmp/git -V"]
    {
        let ran = workspace.exec(script);
        assert!(!ran.succeeded() && ran.stdout.is_empty(), "{script}: {ran}");
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_program_has_the_scripts_directory_variables_and_descriptors() {
    let mirage = start(Layout::Separate, &[]);
    mirage.files().write("shop/src/mine.py", "NAME = 'host'\n");
    let workspace = shop(&mirage, &[]);
    for (script, expected) in [
        ("cd /shop/src; python3 -c 'import os; print(os.getcwd())'", "/shop/src\n"),
        (
            "echo \"NAME = 'staged'\" >mine.py; cd ..; PYTHONPATH=src python3 -c 'import mine; print(mine.NAME)'",
            "staged\n",
        ),
        ("a=1; export b=2; perl -e 'print \"$ENV{a}-$ENV{b}\\n\"'", "-2\n"),
        ("perl -e 'open F, \">&3\"; print F \"three\\n\"' 3>/tmp/3; cat /tmp/3", "three\n"),
        ("perl -pe 's/a/b/' <(echo a)", "b\n"),
        ("seq 100000 | perl -ne 'print' | tail -1", "100000\n"),
        ("perl -e 'print \"y\\n\" while 1' | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
        ("seq 3 | while read n; do perl -e 1; echo $n; done", "1\n2\n3\n"),
        ("perl -e 'print STDERR \"no\\n\"; exit 7' 2>&1; echo $?", "no\n7\n"),
        ("perl -e 'sleep 600' & kill $!; wait $!; echo $?", "143\n"),
        ("timeout 0.2 perl -e 'sleep 600'; echo $?", "124\n"),
        ("echo a b | xargs perl -e 'print \"@ARGV\\n\"'", "a b\n"),
        ("umask 077; perl -e 'open F, \">/tmp/own\"'; stat -c %a /tmp/own; umask 022", "600\n"),
        (
            "for n in 1 2 3; do echo $n >n; perl -pi -e '$_ .= \"+\\n\"' n; cat n; done",
            "1\n+\n2\n+\n3\n+\n",
        ),
        ("command -v git; type -t git; type -t perl", "/usr/bin/git\nfile\nfile\n"),
    ] {
        assert_eq!(workspace.exec(script).ok(), expected, "{script}");
    }
}

#[test]
#[ignore = "needs FUSE"]
fn files_run_from_an_exec_mount_and_tmp_and_nowhere_else() {
    let mirage = start(Layout::Embedded, &[]);
    let workspace = shop(&mirage, &["memory@write:/data"]);
    let script =
        "printf '#!/usr/bin/env python3\\nprint(6 * 7)\\n' >$d/job; chmod +x $d/job; $d/job";
    for directory in ["/shop", "/tmp"] {
        assert_eq!(workspace.exec(&format!("d={directory}; {script}")).ok(), "42\n");
    }
    assert_eq!(workspace.exec(&format!("d=/data; {script}")).code, Some(126));
    let indirect = workspace.exec(&python("import os; os.execv('/data/job', ['job'])"));
    assert!(indirect.failed().contains("PermissionError"), "{indirect}");
}

#[test]
#[ignore = "needs FUSE"]
fn a_programs_writes_are_its_scripts() {
    let mirage = start(Layout::Separate, &[]);
    mirage.files().write("shop/kept", "old\n");
    let workspace = shop(&mirage, &["--read-only", "kept"]);
    let write = python("for name in 'ab': open('/shop/' + name, 'w').write(name)");

    let tried = workspace.cli("exec", &["--dry-run", &write]);
    assert!(format!("{}{}", tried.ok(), tried.stderr).contains("shop/b"), "{tried}");
    workspace.cli("exec", &["--atomic", &format!("{write}false")]).failed();
    assert_eq!(workspace.status(), [""; 0]);

    workspace.exec(&format!("{write}echo c >/shop/c")).ok();
    assert_eq!(workspace.status(), ["added /shop/a", "added /shop/b", "added /shop/c"]);
    assert!(mirage.cli(&["observe", "log", &workspace.id, "--json"]).ok().contains("/shop/b"));
    workspace.cli("undo", &[]).ok();
    assert_eq!(workspace.status(), [""; 0]);

    workspace.exec(&python("open('/shop/kept', 'w').write('new')")).failed();
    assert_eq!(workspace.exec("cat /shop/kept").ok(), "old\n");
    assert_eq!(mirage.files().text("shop/a"), None);
}

#[test]
#[ignore = "needs FUSE"]
fn the_shell_comes_after_what_a_running_program_has_written() {
    let mirage = start(Layout::Separate, &[]);
    let workspace = shop(&mirage, &[]);
    let writer = "cd /shop; rm -f f ready go\n\
        perl -e 'open F, \">>f\"; syswrite F, \"early\\n\"; open G, \">ready\"; close G; 1 until -e \"go\"' &\n\
        until [ -e ready ]; do sleep 0.01; done";
    for (meanwhile, after, expected) in [
        ("gzip f", "zcat f.gz", "early\n"),
        ("cp f copy", "cat copy", "early\n"),
        ("echo later >f", "cat f", "later\n"),
        ("echo later >>f", "cat f", "early\nlater\n"),
    ] {
        let script = format!("{writer}; {meanwhile}; touch go; wait; {after}");
        assert_eq!(workspace.exec(&script).ok(), expected, "{meanwhile}");
    }
}

const TEMPORARY_FILES: &str = r#"
import os, pathlib, tempfile
for n in range(50):
    with tempfile.TemporaryDirectory(dir='/shop') as name:
        file = pathlib.Path(name, 'a')
        file.write_text('one')
        with file.open() as early:
            assert file.read_text() == 'one'
            with file.open('a') as more: more.write('two')
            assert early.read() == file.read_text() == 'onetwo'
        other = pathlib.Path(name, 'b')
        other.write_text(str(n))
        with other.open() as removed:
            other.rename('/shop/last')
            assert removed.read() == str(n)
print(os.listdir('/shop'))
"#;

#[test]
#[ignore = "needs FUSE"]
fn a_program_reads_back_what_it_has_just_written() {
    let mirage = start(Layout::Separate, &[]);
    let workspace = shop(&mirage, &[]);
    assert_eq!(workspace.exec(&python(TEMPORARY_FILES)).ok(), "['last']\n");
    assert_eq!(workspace.status(), ["added /shop/last"]);
    assert_eq!(workspace.exec("cat /shop/last").ok(), "49");
}

#[test]
#[ignore = "needs FUSE"]
fn a_program_sees_views() {
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/t.csv", "a,b\n1,2\n");
    let workspace = shop(&mirage, &[]);
    workspace.exec("table /shop/t.csv -o /shop/t.parquet").ok();
    let read = python("print(open('/shop/t.parquet@csv').read(), end='')");
    assert_eq!(workspace.exec(&read).ok(), "a,b\n1,2\n");
}

#[test]
fn a_mount_that_covers_the_system_is_refused() {
    let mirage = start(Layout::Embedded, &[]);
    let ran = mirage.cli(&["run", "-m", "./shop:/usr", "--programs", "python3 -V"]);
    assert!(!ran.succeeded() && ran.stdout.is_empty(), "{ran}");
}
