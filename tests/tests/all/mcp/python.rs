//! The official client, over both transports.

use std::process::Command;

use mirage_tests::{Authority, Layout, Mirage, Process, output, send};

/// A script of `tests/mcp`, with the environment of `mirage`.
fn python(mirage: &Mirage, script: &str) -> Command {
    let mut python = Command::new(std::env::var("MIRAGE_MCP_PYTHON").unwrap_or("python3".into()));
    let ours = mirage.command(&[]);
    python.env_clear().envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
    python.arg(format!("{}/mcp/{script}", env!("CARGO_MANIFEST_DIR")));
    python
}

/// Runs the task with the arguments that `server` gives for the workspace `job`.
fn finishes_the_task(server: impl FnOnce(&Mirage, &mut Command) -> Option<Process>) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().directory("p");
    mirage.files().write("p/a.txt", "old\n");
    mirage.mount(&["./p@write:/p", "--name", "job"]);
    let mut python = python(&mirage, "task.py");
    let _server = server(&mirage, &mut python);
    output(&mut python, b"").ok();
    assert_eq!(mirage.files().text("p/a.txt").unwrap(), "new\n");
}

#[test]
#[ignore = "needs the Python package mcp"]
fn on_stdio() {
    finishes_the_task(|mirage, python| {
        python.arg("stdio").arg(mirage.command(&[]).get_program()).args([
            "mcp",
            "job",
            "--allow-sync",
        ]);
        None
    });
}

#[test]
#[ignore = "needs the Python package mcp"]
fn on_http_with_a_token() {
    finishes_the_task(|mirage, python| {
        let token = |rights| mirage.cli(&["token", "create", "--rights", rights]).ok();
        let mut serve =
            mirage.command(&["mcp", "job", "--allow-sync", "--listen", "127.0.0.1:0", "--auth"]);
        let (server, url) = Process::serve(&mut serve, "listening on ").unwrap();
        assert_eq!(send("POST", &url, "{}").0, 401);
        python.args(["http", &url, token("read,write,exec,publish").trim(), token("read").trim()]);
        Some(server)
    });
}

#[test]
#[ignore = "needs the Python package mcp"]
fn on_https() {
    let authority = Authority::default();
    let [certificate, key] = authority.issue(&["127.0.0.1"]);
    finishes_the_task(|mirage, python| {
        let token = |rights| mirage.cli(&["token", "create", "--rights", rights]).ok();
        let mut serve =
            mirage.command(&["mcp", "job", "--allow-sync", "--listen", "127.0.0.1:0", "--auth"]);
        serve.args(["--tls-cert", &certificate, "--tls-key", &key]);
        let (server, url) = Process::serve(&mut serve, "listening on ").unwrap();
        assert!(url.starts_with("https://"), "{url}");
        python.args(["http", &url, token("read,write,exec,publish").trim(), token("read").trim()]);
        python.arg(authority.certificate());
        Some(server)
    });
}

#[test]
#[ignore = "needs the Python package mcp"]
fn the_habits_of_models_are_served_in_the_old_protocol_and_the_newest() {
    for mode in ["legacy", "auto"] {
        let mirage = Mirage::without_s3(Layout::Embedded);
        let directory = mirage.files().directory("p");
        let mut python = python(&mirage, "habits.py");
        python.arg(mode).arg(&directory).arg(mirage.command(&[]).get_program());
        python.args(["mcp", "--allow-sync", "-m", &format!("{}@write:/p", directory.display())]);
        python.args((0..50).map(|number| format!("--mount=memory:/m{number}")));
        output(&mut python, b"").ok();
    }
}
