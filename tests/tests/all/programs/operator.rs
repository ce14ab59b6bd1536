//! Who turns programs on, and where they cannot be.

use mirage_tests::{Guarded, Layout, Mirage, output};

#[test]
#[ignore = "needs FUSE"]
fn only_the_operator_gives_a_tenant_programs() {
    let guarded = Guarded::start("tenants: {builders: {programs: [perl]}}");
    let run = |tenant: &str, flags: &[&str]| {
        let mut command = guarded.mirage.command(&["run"]);
        command.env("MIRAGE_TOKEN", guarded.token(tenant, &[]));
        output(command.args(flags).arg("perl -e 'print 1'"), b"")
    };
    assert_eq!(run("builders", &[]).ok(), "1");
    assert_eq!(run("others", &[]).code, Some(127));
    run("builders", &["--programs"]).refused("only the operator");
    run("others", &["--program", "perl"]).refused("only the operator");
}

#[test]
#[ignore = "needs root, to take /dev/fuse away"]
fn without_fuse_programs_are_refused_and_added_commands_get_copies() {
    let script = "mount --bind /dev/null /dev/fuse && exec \"$@\"";
    let mirage = Mirage::wrapped(Layout::Embedded, &["unshare", "-m", "sh", "-c", script, "sh"]);
    mirage.cli(&["run", "--programs", "true"]).refused("fuse");
    let doctor = mirage.cli(&["doctor"]).text();
    assert!(doctor.lines().any(|it| it.contains("programs") && it.contains("fuse")), "{doctor}");

    let workspace = mirage.mount(&["memory:/m"]);
    mirage.cli(&["command", "add", &workspace.id, "hsort", "--", "sort"]).ok();
    assert_eq!(workspace.exec("seq 2 >/m/a; hsort -r /m/a").ok(), "2\n1\n");
    assert!(workspace.exec("help hsort").ok().contains("copies"));
}
