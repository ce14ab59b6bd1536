//! Scripts that fail, and input that fails: neither publishes half a change.

use std::{
    fs::File,
    io::{Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    thread,
    time::Duration,
};

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use mirage_sdk::{Client, Errno, Script};
use mirage_tests::{Layout, Mirage, Output, Process, block_on, closed_endpoint};

use super::scene::in_both_layouts;

in_both_layouts! {
    run_keeps_the_work_of_a_failed_script_with_its_tmp,
    run_publishes_nothing_after_a_timeout,
    run_keeps_no_workspace_for_a_failure_that_changed_nothing,
    a_read_error_is_not_the_end_of_the_input,
    a_read_error_publishes_nothing_under_immediate,
    an_import_names_its_read_error,
}

const MOUNT: &str = "./d@write:/d";

fn with_input(mirage: &Mirage, arguments: &[&str], input: File) -> Output {
    Process::spawn(mirage.command(arguments).stdin(input)).output()
}

fn directory(mirage: &Mirage) -> File {
    File::open(mirage.files().path()).unwrap()
}

fn run_keeps_the_work_of_a_failed_script_with_its_tmp(mirage: &Mirage) {
    mirage.files().write("d/f", "precious\n");
    let ran = mirage.run(&[MOUNT], "set -e; cp /d/f /tmp/bak; nosuch > /d/f");
    assert_eq!(ran.code, Some(127), "{ran}");
    assert_eq!(mirage.files().text("d/f").unwrap(), "precious\n");
    let id = ran.kept_workspace().unwrap();
    for advice in [format!("diff {id}`"), format!("sync {id}`"), format!("kill {id} --discard`")] {
        assert!(ran.stderr.contains(&advice), "{ran}");
    }
    let kept = mirage.workspace(id);
    assert_eq!(kept.status(), ["changed /d/f"]);
    assert_eq!(kept.exec("cat /tmp/bak").ok(), "precious\n");
}

fn run_publishes_nothing_after_a_timeout(mirage: &Mirage) {
    mirage.files().write("d/f", "precious\n");
    let script = "{ echo half; sleep 600; } > /d/f";
    let ran = mirage.cli(&["run", "-m", MOUNT, "--timeout", "1", script]);
    assert_eq!(ran.code, Some(124), "{ran}");
    assert_eq!(mirage.files().text("d/f").unwrap(), "precious\n");
}

#[test]
fn run_publishes_nothing_at_the_memory_limit_or_the_quota() {
    for (limit, script, cause) in [
        (
            "MIRAGE_MAX_MEMORY",
            "{ x=$(head -c 99M /dev/zero | tr '\\0' x); echo $x; } > /d/f",
            "memory",
        ),
        ("MIRAGE_QUOTA", "head -c 20M /dev/zero > /d/f", "quota"),
    ] {
        let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[(limit, "8M")]);
        mirage.files().write("d/f", "precious\n");
        let ran = mirage.run(&[MOUNT], script);
        assert!(ran.failed().contains(cause), "{ran}");
        assert!(mirage.files().text("d/f").unwrap() == "precious\n", "{limit}");
    }
}

fn run_keeps_no_workspace_for_a_failure_that_changed_nothing(mirage: &Mirage) {
    mirage.files().directory("d");
    let ran = mirage.run(&[MOUNT], "echo scratch > /tmp/a; exit 3");
    assert_eq!((ran.code, &*ran.stderr), (Some(3), ""));
    assert_eq!(mirage.cli(&["workspace", "ls"]).ok(), "");
}

fn a_read_error_is_not_the_end_of_the_input(mirage: &Mirage) {
    mirage.files().write("d/k", "key\n");
    let write_only = File::create(mirage.files().path().join("write-only")).unwrap();
    for (input, cause) in [(directory(mirage), "Is a directory"), (write_only, "Bad file")] {
        let ran = with_input(mirage, &["run", "-m", MOUNT, "cat > /d/k"], input);
        assert!(ran.failed().contains(&format!("standard input: {cause}")), "{ran}");
        assert_eq!(mirage.files().text("d/k").unwrap(), "key\n");
    }

    let workspace = mirage.mount(&[MOUNT]);
    let script = "cat | sort -o /d/k; sync";
    with_input(mirage, &["exec", &workspace.id, script], directory(mirage)).failed();
    assert_eq!(workspace.exec("cat /d/k").ok(), "key\n");
    // Input that is never read cannot fail.
    with_input(mirage, &["exec", &workspace.id, "true"], directory(mirage)).ok();
}

fn a_read_error_publishes_nothing_under_immediate(mirage: &Mirage) {
    mirage.files().write("d/k", "key\n");
    for script in ["cat > /d/k", "cat | cat > /d/k", "timeout 600 cat > /d/k"] {
        let arguments = ["run", "-m", MOUNT, "--sync-policy", "immediate", script];
        with_input(mirage, &arguments, directory(mirage)).failed();
        assert_eq!(mirage.files().text("d/k").unwrap(), "key\n", "{script}");
    }
}

#[test]
fn a_script_waits_for_streams_that_do_not_block() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let mut command = mirage.command(&["run", "echo ready; read line; yes $line | head -c 4M"]);
    command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
    let mut child = command.spawn().unwrap();
    drop(command);
    ours.read_exact(&mut [0; 6]).unwrap();
    // Its input stays empty for a while, and then its output stays full.
    thread::sleep(Duration::from_millis(300));
    ours.write_all(b"abc\n").unwrap();
    thread::sleep(Duration::from_millis(300));
    let printed = std::io::read_to_string(ours).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(printed == "abc\n".repeat(1 << 20));
}

fn an_import_names_its_read_error(mirage: &Mirage) {
    with_input(mirage, &["snapshot", "import", "-"], directory(mirage)).refused("is a directory");
    mirage.cli(&["snapshot", "import", "."]).refused("is a directory");
}

#[test]
fn the_sdk_reports_an_error_that_follows_good_input() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let archive = mirage.cli(&["snapshot", "export", &workspace.id, "-"]).stdout;
    let failing = |start: Bytes| stream::iter([Ok(start), Err(Errno::TimedOut.into())]);
    block_on(async {
        let [data, command] = mirage.addresses().map(|address| format!("http://{address}"));
        let client = Client::connect(&data, &command).unwrap();
        let imported = client.import(None, None, failing(archive.into())).await;
        assert_eq!(imported.err().unwrap().errno(), Errno::TimedOut);
        assert_eq!(client.workspaces().await.unwrap().len(), 1);

        let remote = client.workspace(&workspace.id);
        let events =
            remote.stream_exec(Script::new("sort -o /m/k"), failing("half\n".into())).await;
        let ended = events.unwrap().try_collect::<Vec<_>>().await;
        assert_eq!(ended.unwrap_err().errno(), Errno::TimedOut);
    });
    assert_eq!(workspace.exec("ls /m").ok(), "");
}
