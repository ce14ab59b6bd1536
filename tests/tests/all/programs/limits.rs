//! Programs that would never stop by themselves.

use mirage_tests::{Layout, Mirage, eventually};

use super::{processes_with, python, shop, start};

/// Runs a script that a limit must stop, and sees that another caller is served meanwhile.
#[track_caller]
fn is_stopped(variable: (&str, &str), script: &str, cause: &str) {
    let mirage = start(Layout::Separate, &[variable]);
    let workspace = shop(&mirage, &[]);
    let other = shop(&mirage, &[]);
    let mut running = workspace.spawn("exec", &[&format!("echo started; {script}")]);
    running.close_stdin();
    running.await_line("started");
    assert_eq!(other.exec("perl -e 'print 1'").ok(), "1");
    let ran = running.output();
    assert!(ran.failed().contains(cause), "{ran}");
    assert_eq!(workspace.exec("perl -e 'print 2'").ok(), "2");
}

#[test]
#[ignore = "needs FUSE"]
fn one_that_forks_without_end_is_stopped() {
    is_stopped(("MIRAGE_MAX_PROCESSES", "64"), "perl -e 'fork while 1'", "--max-processes");
}

#[test]
#[ignore = "needs FUSE"]
fn one_that_allocates_without_end_is_stopped() {
    let script = python("all = []\nwhile True: all.append(b'x' * (1 << 20))");
    is_stopped(("MIRAGE_MAX_PROGRAM_MEMORY", "128M"), &script, "--max-program-memory");
}

#[test]
#[ignore = "needs FUSE"]
fn memory_is_counted_over_all_processes() {
    let script = "perl -e 'fork; fork; fork; $x = \"x\" x shift; sleep 600' 30000000";
    is_stopped(("MIRAGE_MAX_PROGRAM_MEMORY", "128M"), script, "--max-program-memory");
}

#[test]
#[ignore = "needs FUSE"]
fn one_that_writes_without_end_is_stopped() {
    let mirage = start(Layout::Separate, &[]);
    let other = shop(&mirage, &[]);
    mirage.files().write("small.yaml", "quota: 8M");
    for code in [
        "file = open('/shop/one', 'wb')\nwhile True: file.write(b'x' * (1 << 20))",
        "n = 0\nwhile n := n + 1: open(f'/tmp/{n}', 'wb').write(b'x' * (1 << 16))",
    ] {
        let ran = shop(&mirage, &["--config", "small.yaml"]).exec(&python(code));
        assert!(ran.failed().to_lowercase().contains("quota"), "{ran}");
        other.exec("perl -e 'open F, \">/shop/a\"; print F 1'").ok();
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_daemon_ends_with_its_script() {
    let mirage = start(Layout::Embedded, &[]);
    let word = mirage.files().path().join("daemon").display().to_string();
    let script = format!("perl -MPOSIX -e 'exit if fork; setsid; exit if fork; sleep 600' {word}");
    let ran = shop(&mirage, &[]).exec(&script);
    assert!(ran.succeeded() && ran.stderr.contains("left running"), "{ran}");
    assert_eq!(processes_with(&word), 0);
}

/// A script whose program has a grandchild with a word of its own. The script does not spell that out.
fn sleeper(mirage: &Mirage) -> (String, String) {
    let path = mirage.files().path().display();
    let script = format!("perl -le '$| = 1; print \"up\" if fork; sleep 600' {path}/sleep''er");
    (script, format!("{path}/sleeper"))
}

#[test]
#[ignore = "needs FUSE"]
fn none_outlasts_a_timeout_a_cancelled_script_or_a_killed_server() {
    let mirage = start(Layout::Separate, &[]);
    let (script, word) = sleeper(&mirage);
    let workspace = shop(&mirage, &[]);
    assert_eq!(workspace.cli("exec", &["--timeout", "1", &script]).code, Some(124));
    eventually("the timeout has ended them", || processes_with(&word) == 0);

    let mut running = workspace.spawn("exec", &[&script]);
    running.await_line("up");
    assert_eq!(processes_with(&word), 2);
    drop(running);
    eventually("the cancellation has ended them", || processes_with(&word) == 0);

    let mut running = workspace.spawn("exec", &[&script]);
    running.await_line("up");
    let plane = mirage.ids()[1].to_string();
    assert!(std::process::Command::new("kill").args(["-9", &plane]).status().unwrap().success());
    eventually("the server's end has ended them", || processes_with(&word) == 0);
}
