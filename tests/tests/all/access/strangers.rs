//! A server without authentication, and the other users of its machine.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use mirage_tests::{
    ADMIN_TOKEN, Guarded, Layout, Mirage, Output, Process, Scratch, binary, closed_endpoint,
    isolate, output,
};

const REFUSAL: &str = "admits only its own user and root";

/// A user other than root, with a home that holds the binaries.
struct User {
    id: u32,
    home: Scratch,
}

impl User {
    fn new(id: u32) -> Self {
        let home = Scratch::default();
        std::os::unix::fs::chown(home.path(), Some(id), Some(id)).unwrap();
        fs::set_permissions(home.path(), fs::Permissions::from_mode(0o755)).unwrap();
        Self { id, home }
    }

    /// One of Mirage's binaries. The place where it was built may be closed to this user.
    fn install(&self, name: &str) -> PathBuf {
        let path = self.home.path().join(name);
        if !path.exists() && fs::hard_link(binary(name), &path).is_err() {
            fs::copy(binary(name), &path).unwrap();
        }
        path
    }

    fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        isolate(&mut command, self.home.path(), &closed_endpoint());
        command.uid(self.id).gid(self.id).current_dir(self.home.path());
        command
    }

    fn mirage(&self, [data, command]: [&str; 2], arguments: &[&str]) -> Command {
        let mut mirage = self.command(self.install("mirage"));
        mirage.env("MIRAGE_DATA_URL", format!("http://{data}"));
        mirage.env("MIRAGE_COMMAND_URL", format!("http://{command}"));
        mirage.args(arguments);
        mirage
    }

    fn cli(&self, addresses: [&str; 2], arguments: &[&str]) -> Output {
        output(&mut self.mirage(addresses, arguments), b"")
    }
}

#[test]
#[ignore = "needs root"]
fn neither_plane_serves_another_user() {
    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.files().write("out/a", "one\n");
    let workspace = mirage.mount(&["./out@write:/out", "--name", "w"]);
    let stranger = User::new(4242);
    let [data, command] = mirage.addresses();
    stranger.cli([data, command], &["exec", "w", "echo two > /out/a; sync"]).refused(REFUSAL);
    let mapped = data.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    for server in [data, command, &mapped] {
        stranger.cli([server, server], &["workspace", "ls"]).refused(REFUSAL);
    }
    assert_eq!(workspace.exec("cat /out/a").ok(), "one\n");
    let mut own = mirage.command(&["workspace", "ls"]);
    output(own.env("MIRAGE_DATA_URL", format!("http://{mapped}")), b"").ok();
}

#[test]
#[ignore = "needs root"]
fn a_command_plane_of_their_own_does_not_let_another_user_in() {
    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.mount(&["memory:/m", "--name", "w"]);
    let stranger = User::new(4242);
    let mut plane = stranger.command(stranger.install("mirage-command-plane"));
    plane.args(["--listen", "127.0.0.1:0", "--data-plane", mirage.addresses()[0]]);
    let (_plane, address) = Process::serve(&mut plane, "listening on ").unwrap();
    stranger.cli([mirage.addresses()[0], &address], &["exec", "w", "true"]).refused(REFUSAL);
}

#[test]
#[ignore = "needs root"]
fn a_server_admits_its_own_user_and_root() {
    let owner = User::new(4242);
    let mut plane = owner.command(owner.install("mirage-data-plane"));
    plane.args(["--listen", "127.0.0.1:0", "--state", "state"]);
    let (_plane, address) = Process::serve(&mut plane, "listening on ").unwrap();
    let addresses = [address.as_str(); 2];
    owner.cli(addresses, &["workspace", "ls"]).ok();
    User::new(0).cli(addresses, &["workspace", "ls"]).ok();
    User::new(4243).cli(addresses, &["workspace", "ls"]).refused("not the user 4243");
}

#[test]
#[ignore = "needs root"]
fn with_authentication_a_token_lets_any_user_in() {
    let guarded = Guarded::start("{}");
    let stranger = User::new(4242);
    let mut run = stranger.mirage(guarded.mirage.addresses(), &["run", "echo hello"]);
    assert_eq!(output(run.env("MIRAGE_TOKEN", ADMIN_TOKEN), b"").ok(), "hello\n");
}

#[test]
#[ignore = "needs root"]
fn a_command_server_serves_no_other_user() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("server.yaml", "commands: {host: {program: [sh, -c]}}");
    let mut server =
        mirage.command(&["command-server", "--listen", "127.0.0.1:0", "--config", "server.yaml"]);
    server.env("TMPDIR", mirage.files().directory("tmp"));
    let (_server, address) = Process::serve(&mut server, "listening on ").unwrap();
    User::new(4242).cli([&address, &address], &["workspace", "ls"]).refused(REFUSAL);
}

#[test]
#[ignore = "needs root"]
fn an_mcp_server_serves_no_other_user() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut server = mirage.command(&["mcp", "-m", "memory:/m", "--listen", "127.0.0.1:0"]);
    let (_server, url) = Process::serve(&mut server, "listening on ").unwrap();
    let port = url.trim_end_matches("/mcp").rsplit(':').next().unwrap();
    let request = r#"exec 3<> /dev/tcp/127.0.0.1/$0
        printf 'GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n' >&3
        read -r _ status _ <&3; echo "$status""#;
    let status = |id| output(User::new(id).command("bash").args(["-c", request, port]), b"").ok();
    assert_eq!(status(4242), "403\n");
    // It gets as far as MCP, which wants other headers.
    assert_eq!(status(0), "406\n");
}
