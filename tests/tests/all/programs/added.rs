//! Added commands, where they get the sandbox.

use mirage_tests::{Layout, Scratch};

use super::{on_host, processes_with, start};

#[test]
#[ignore = "needs FUSE"]
fn an_added_command_sees_the_workspace_and_only_what_it_is_given_besides() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, "git init -q; echo 1 >a; ln -s a link; git add .; git commit -qm first");
    let [given, other] = [(); 2].map(|()| Scratch::default());
    let workspace = mirage.mount(&["./shop@write:/shop"]);
    let add =
        |words: &[&str]| mirage.cli(&[&["command", "add", &workspace.id], words].concat()).ok();
    add(&["git", "--", "git"]);
    let script = "cd /shop; echo 2 >a; git commit -qam second; git show --name-status --format=";
    assert_eq!(workspace.exec(script).ok(), "M\ta\n");
    assert!(!workspace.exec("help git").ok().contains("copies"));

    let readable = given.write("file", "given\n").display().to_string();
    let unreadable = other.write("file", "other\n").display().to_string();
    add(&["host", "--readable", &readable, "--max-memory", "64M", "--", "sh", "-c"]);
    let ran = workspace.exec(&format!("host 'cat {readable} {unreadable}'"));
    assert!(!ran.succeeded() && ran.text() == "given\n", "{ran}");

    workspace.exec(&format!("host 'setsid perl -e \"sleep 600\" {unreadable} &'")).ok();
    assert_eq!(processes_with(&unreadable), 0);
    let greedy = workspace.exec("host 'perl -e \"push @all, q(x) x 1e6 while 1\"'");
    assert!(greedy.failed().contains("max_memory"), "{greedy}");
    add(&["brief", "--timeout", "0.2", "--", "sleep"]);
    assert_eq!(workspace.exec("brief 600; echo $?").ok(), "124\n");
}
