//! SFTP on OpenSSH's own server, which has modes and links. A script stands in for `ssh`.

use std::{
    env, fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use mirage_tests::{Layout, Mirage, Process, Scratch, closed_endpoint, eventually};

use super::{authorship::an_outage_does_not_hide_a_conflict, stores::processes_with};

const SERVER: &str = "/usr/lib/openssh/sftp-server";

/// The server runs only as a user that the system knows.
const NOBODY: u32 = 65534;

/// A Mirage whose `ssh` runs the server on this machine and then does `afterwards`, and the mount of
/// `home/root`.
fn start(home: &Scratch, afterwards: &str) -> (Mirage, String) {
    start_with(home, &format!("{SERVER}; {afterwards}"))
}

/// The same, with an `ssh` that runs these commands.
fn start_with(home: &Scratch, commands: &str) -> (Mirage, String) {
    let script = format!("#!/bin/sh\ncase $* in *sftp) {commands}\nesac\n");
    let ssh = home.write("bin/ssh", script);
    fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", home.directory("bin").display(), env::var("PATH").unwrap());
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("PATH", &path)]);
    (mirage, format!("sftp://127.0.0.1{}@write:/s", home.directory("root").display()))
}

/// Makes `root/NAME` with this mode, user and group. Only root can give a file away.
fn plant(home: &Scratch, name: &str, (mode, user, group): (u32, u32, u32)) {
    let file = home.write(&format!("root/{name}"), "one\n");
    chown(&file, Some(user), Some(group)).expect("this test needs root");
    fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
}

fn rights(home: &Scratch, name: &str) -> (u32, u32, u32) {
    let found = home.path().join("root").join(name).metadata().unwrap();
    (found.mode() & 0o7777, found.uid(), found.gid())
}

#[test]
#[ignore = "needs OpenSSH's sftp-server, and root"]
fn an_edit_or_a_move_keeps_the_mode_and_the_owner() {
    let home = Scratch::default();
    let log = home.path().join("log");
    let (mirage, mount) = start_with(&home, &format!("exec {SERVER} -e -l INFO 2>> {log:?}"));
    let before = (0o640, 4242, 4243);
    plant(&home, "key", before);
    plant(&home, "old", before);
    mirage.run(&[&mount], "cd /s; echo two >> key; mv old new").ok();
    assert_eq!(home.text("root/key").unwrap(), "one\ntwo\n");
    assert_eq!([rights(&home, "key"), rights(&home, "new")], [before; 2]);
    assert_eq!(home.directory("root").read_dir().unwrap().count(), 2);

    // Nobody else could open either file before it had its mode.
    let log = home.text("log").unwrap();
    let created: Vec<_> = log.lines().filter(|line| line.contains("CREATE")).collect();
    assert_eq!(created.len(), 2, "{log}");
    for line in created {
        let (directory, _) = line.split('"').nth(1).unwrap().rsplit_once('/').unwrap();
        assert!(log.contains(&format!("mkdir name \"{directory}\" mode 0700")), "{log}");
    }
}

#[test]
#[ignore = "needs OpenSSH's sftp-server, setpriv, and root"]
fn another_users_file_gets_a_new_owner_but_loses_its_group_only_by_leave() {
    let home = Scratch::default();
    let server = format!("exec setpriv --reuid {NOBODY} --regid {NOBODY} --groups 4243 {SERVER}");
    let (mirage, mount) = start_with(&home, &server);
    fs::set_permissions(home.path(), fs::Permissions::from_mode(0o755)).unwrap();
    chown(home.directory("root"), Some(NOBODY), None).unwrap();
    plant(&home, "shared", (0o660, 4242, 4243));
    plant(&home, "foreign", (0o664, 4242, 4244));
    mirage.run(&[&mount], "echo two >> /s/shared").ok();
    assert_eq!(rights(&home, "shared"), (0o660, NOBODY, 4243));

    let script = "echo two >> /s/foreign";
    assert!(mirage.run(&[&mount], script).failed().contains("allow_attribute_loss"));
    assert_eq!(home.directory("root").read_dir().unwrap().count(), 2);
    let source = mount.trim_end_matches("@write:/s");
    let settings = "prefix: /s, mode: write, options: {allow_attribute_loss: 'true'}";
    mirage.files().write("mounts.yaml", format!("mounts: [{{source: '{source}', {settings}}}]"));
    mirage.cli(&["run", "--config", "mounts.yaml", script]).ok();
    assert_eq!(rights(&home, "foreign"), (0o644, NOBODY, NOBODY));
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

#[test]
#[ignore = "needs OpenSSH's sftp-server"]
fn a_sync_that_met_an_outage_does_not_take_equal_bytes_for_its_own() {
    let home = Scratch::default();
    home.write("root/log", "start\n");
    let down = home.path().join("down");
    let (mirage, mount) = start_with(&home, &format!("test -e {down:?} || exec {SERVER}"));
    let [first, second] = [(); 2].map(|()| mirage.mount(&[&mount]));
    an_outage_does_not_hide_a_conflict([&first, &second], &home, "root", |is_down| {
        if is_down {
            fs::write(&down, "").unwrap();
            // This ends the sessions that are open.
            mirage.restart();
        } else {
            fs::remove_file(&down).unwrap();
        }
    });
}
