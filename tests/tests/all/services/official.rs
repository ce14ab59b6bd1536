//! The reference servers of MCP's own makers.

use std::{net::TcpListener, process::Command};

use mirage_tests::{Layout, Mirage, Process, Workspace};

use super::add;

fn use_everything(workspace: &Workspace) {
    let exec = |script: &str| workspace.exec(script).ok();
    assert_eq!(
        exec("all echo --message 'a b'; all get_sum --a 2 --b=40"),
        "Echo: a b\nThe sum of 2 and 40 is 42.\n"
    );
    assert_eq!(
        exec("all get-structured-content --location Chicago | jq -r 'keys[0]'"),
        "conditions\n"
    );
    assert_eq!(
        exec(
            "all --raw get-tiny-image | jq -r '.content[1].data' | base64 -d | head -c 4 | tail -c 3"
        ),
        "PNG"
    );
    assert!(exec("all get-sum --help").contains("--a NUMBER  (required)"));
    assert!(exec("help -k 'sum numbers'").starts_with("all get-sum  "));
    assert!(exec("help all").contains("toggle-simulated-logging"));
    workspace
        .exec("all get-structured-content --location Mars")
        .refused("invalid arguments: location");

    workspace.mirage().cli(&["workspace", "mount", &workspace.id, "mcp://all:/all"]).ok();
    assert_eq!(
        exec("grep -rl '^# .*Architecture' /all"),
        "/all/demo/resource/static/document/architecture.md\n"
    );
    workspace.exec("echo > /all/new").refused("read-only");
    workspace.mirage().cli(&["service", "rm", &workspace.id, "all"]).refused("mounted at /all");
}

#[test]
#[ignore = "needs MCP's reference servers"]
fn everything_works_over_standard_input_and_output() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    add(&workspace, "all", &["--", "mcp-server-everything", "stdio"]).ok();
    use_everything(&workspace);
}

/// The server listens on every address unless it is told otherwise, and has no setting for that.
const ON_LOOPBACK: &str = "const { Server } = require('net'), listen = Server.prototype.listen;
    Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, '127.0.0.1', ...rest) };";

#[test]
#[ignore = "needs MCP's reference servers"]
fn everything_works_over_http_and_after_a_restart() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let preload = mirage.files().write("loopback.cjs", ON_LOOPBACK);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let start = || {
        let mut command = Command::new("mcp-server-everything");
        command.arg("streamableHttp").env("PORT", &port);
        command.env("NODE_OPTIONS", format!("--require {}", preload.display()));
        Process::serve(&mut command, "listening on port ").unwrap()
    };
    let server = start();
    let workspace = mirage.mount(&["memory:/m"]);
    add(&workspace, "all", &["--url", &format!("http://127.0.0.1:{port}/mcp")]).ok();
    use_everything(&workspace);
    drop(server);
    let _server = start();
    assert_eq!(workspace.exec("all echo --message again").ok(), "Echo: again\n");
}

#[test]
#[ignore = "needs MCP's reference servers"]
fn a_staged_create_entities_changes_nothing_until_the_sync() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    let file = format!("MEMORY_FILE_PATH={}", mirage.files().path().join("graph").display());
    add(&workspace, "memory", &["--env", &file, "--", "mcp-server-memory"]).ok();
    let names = || workspace.exec("memory read_graph | jq -c '[.entities[].name]'").ok();
    let entity = |name| {
        format!(r#"--entities '{{"name": "{name}", "entityType": "t", "observations": []}}'"#)
    };
    workspace.exec(&format!("memory create_entities {} {}", entity("a"), entity("b"))).ok();
    workspace.exec("memory delete_entities --entity-names a").ok();
    assert_eq!((names(), mirage.files().text("graph")), ("[]\n".to_owned(), None));
    workspace.sync().ok();
    assert_eq!(names(), "[\"b\"]\n");
}
