//! SFTP on OpenSSH's own server, which has modes and links. A script stands in for `ssh`.

use std::{
    env, fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use mirage_tests::{Layout, Mirage, Process, Scratch, closed_endpoint, eventually};

use super::stores::processes_with;

/// A Mirage whose `ssh` runs the server on this machine and then does `afterwards`, and the mount of
/// `home/root`.
fn start(home: &Scratch, afterwards: &str) -> (Mirage, String) {
    let script =
        format!("#!/bin/sh\ncase $* in *sftp) /usr/lib/openssh/sftp-server; {afterwards}\nesac\n");
    let ssh = home.write("bin/ssh", script);
    fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", home.directory("bin").display(), env::var("PATH").unwrap());
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("PATH", &path)]);
    (mirage, format!("sftp://127.0.0.1{}@write:/s", home.directory("root").display()))
}

#[test]
#[ignore = "needs OpenSSH's sftp-server"]
fn an_edit_keeps_the_mode_and_the_owner() {
    let home = Scratch::default();
    let (mirage, mount) = start(&home, "");
    let file = home.write("root/key", "one\n");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root can give a file away.
    let _ = std::os::unix::fs::chown(&file, Some(4242), Some(4243));
    let rights = || file.metadata().map(|it| (it.mode(), it.uid(), it.gid())).unwrap();
    let before = rights();
    mirage.run(&[&mount], "echo two >> /s/key").ok();
    assert_eq!(home.text("root/key").unwrap(), "one\ntwo\n");
    assert_eq!(rights(), before);
}

#[test]
#[ignore = "needs OpenSSH's sftp-server"]
fn a_link_does_not_lead_out_of_the_mounted_path() {
    let home = Scratch::default();
    let (mirage, mount) = start(&home, "");
    let secret = home.write("outside/secret", "private\n");
    home.write("root/a", "shared\n");
    let root = home.directory("root");
    symlink(&secret, root.join("file")).unwrap();
    symlink("../outside", root.join("directory")).unwrap();
    symlink("a", root.join("near")).unwrap();
    let script =
        "cd /s; cat near file directory/secret; grep -R private .; echo no > directory/new; true";
    assert_eq!(mirage.run(&[&mount], script).text(), "shared\n");
    mirage.run(&[&mount], "rm /s/file /s/directory").ok();
    assert_eq!(home.directory("outside").read_dir().unwrap().count(), 1);
    assert_eq!(root.read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "needs OpenSSH's sftp-server"]
fn a_change_of_the_same_size_just_after_a_read_or_a_sync_is_a_conflict() {
    let home = Scratch::default();
    let (mirage, mount) = start(&home, "");
    let workspace = mirage.mount(&[&mount]);
    for round in 0..3 {
        let name = format!("root/{round}");
        home.write(&name, "one\n");
        workspace.exec(&format!("sed -i s/one/two/ /s/{round}")).ok();
        home.write(&name, "six\n");
        workspace.sync().failed();
        assert_eq!(home.text(&name).unwrap(), "six\n");
    }
    workspace.cli("sync", &["--ours"]).ok();
    let modified = || home.path().join("root/2").metadata().unwrap().mtime();
    let published = modified();
    home.write("root/2", "ten\n");
    assert!(modified() > published);
}

#[test]
#[ignore = "needs OpenSSH's sftp-server"]
fn an_ssh_that_ignores_the_end_of_its_input_does_not_outlive_a_kill() {
    let home = Scratch::default();
    let (mirage, mount) = start(&home, "sleep 100; true");
    let script = "ls /s; echo ready; sleep 300";
    let mut running = Process::spawn(&mut mirage.command(&["run", "-m", &mount, script]));
    running.await_line("ready");
    let ssh = home.path().join("bin/ssh").display().to_string();
    assert!(processes_with(&ssh) > 0);
    running.kill();
    eventually("no ssh is left", || processes_with(&ssh) == 0);
}
