//! What a model may publish or replace, and by whose leave.

use futures::TryStreamExt;
use mirage_sdk::{Client, Destination, Errno, Resolution, Script, WriteOptions};
use mirage_tests::{Layout, Mirage, block_on};
use serde_json::json;

use super::agent::Agent;
use crate::product::scene::in_both_layouts;

in_both_layouts! {
    by_default_neither_the_tool_nor_the_shell_publishes,
    with_leave_a_model_publishes_but_never_over_a_conflict,
    no_script_publishes_over_a_conflict,
}

const MOUNT: &str = "./p@write:/p";

fn shell(agent: &mut Agent, command: &str) -> String {
    let (Ok(reply) | Err(reply)) = agent.call("shell", json!({ "command": command }));
    reply
}

fn connect(mirage: &Mirage) -> Client {
    let [data, command] = mirage.addresses().map(|address| format!("http://{address}"));
    Client::connect(&data, &command).unwrap()
}

fn by_default_neither_the_tool_nor_the_shell_publishes(mirage: &Mirage) {
    mirage.files().write("p/x", "kept\n");
    let workspace = mirage.mount(&[MOUNT]);
    let mut agent = Agent::start(mirage, &[&workspace.id]);
    for script in ["rm /p/x; sync", "bash -c sync", "echo /p | xargs sync", "sync --ours & wait"] {
        let reply = shell(&mut agent, script);
        assert!(reply.contains("staged and safe"), "{script}: {reply}");
    }
    assert!(agent.call("sync", json!({})).unwrap_err().contains("staged and safe"));
    assert!(agent.instructions.contains("only the user can publish"));
    assert!(!agent.ask("tools/list", json!({})).to_string().contains(r#""name":"sync""#));
    assert_eq!(mirage.files().text("p/x").unwrap(), "kept\n");
    workspace.exec("sync").ok();
    assert_eq!(mirage.files().text("p/x"), None);
}

fn with_leave_a_model_publishes_but_never_over_a_conflict(mirage: &Mirage) {
    mirage.files().directory("p");
    let mut agent = Agent::start(mirage, &["-m", MOUNT, "--allow-sync"]);
    agent.shell("echo 1 > /p/a; sync; echo 2 > /p/b");
    assert_eq!(mirage.files().text("p/a").unwrap(), "1\n");
    assert_eq!(agent.call("sync", json!({})).unwrap(), "published /p/b");
    agent.shell("echo ours >> /p/a");
    mirage.files().write("p/a", "theirs\n");
    assert!(shell(&mut agent, "sync --ours").contains("staged and safe"));
    assert_eq!(mirage.files().text("p/a").unwrap(), "theirs\n");
}

fn no_script_publishes_over_a_conflict(mirage: &Mirage) {
    mirage.files().write("p/a", "base\n");
    let workspace = mirage.mount(&[MOUNT]);
    workspace.exec("echo ours >> /p/a").ok();
    mirage.files().write("p/a", "theirs\n");
    workspace.exec("sync --ours").refused("`mirage sync --ours`");
    assert_eq!(mirage.files().text("p/a").unwrap(), "theirs\n");
    workspace.cli("sync", &["--ours"]).ok();
    assert_eq!(mirage.files().text("p/a").unwrap(), "base\nours\n");
}

#[test]
fn manual_is_stricter_than_the_leave_and_immediate_needs_none() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().directory("p");
    let mut agent =
        Agent::start(&mirage, &["-m", MOUNT, "--allow-sync", "--sync-policy", "manual"]);
    assert!(shell(&mut agent, "echo 1 > /p/a; sync").contains("manual"));
    assert!(agent.call("sync", json!({})).unwrap_err().contains("manual"));
    assert_eq!(mirage.files().text("p/a"), None);

    let mut agent = Agent::start(&mirage, &["-m", MOUNT, "--sync-policy", "immediate"]);
    agent.shell("echo 2 > /p/b");
    assert_eq!(mirage.files().text("p/b").unwrap(), "2\n");
}

#[test]
fn a_second_mark_gives_no_right_back() {
    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.files().directory("p");
    let id = mirage.mount(&[MOUNT]).id;
    block_on(async {
        let client = connect(&mirage);
        let with_leave = client.as_tool_allowing_sync();
        for marked in [client.as_tool().as_tool_allowing_sync(), with_leave.as_tool()] {
            let script = Script::new("touch /p/a; sync");
            assert_eq!(marked.workspace(&id).exec(script, "", None).await.unwrap().exit_code, 1);
        }
        let steps = with_leave.workspace(&id).sync(Vec::new(), Resolution::Ours).await.unwrap();
        assert_eq!(steps.try_collect::<Vec<_>>().await.err().unwrap().errno(), Errno::NotPermitted);
    });
    assert_eq!(mirage.files().text("p/a"), None);
}

#[test]
fn no_tool_replaces_a_table_by_its_preview() {
    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.files().write("p/big.csv", format!("a,b\n{}", "1,2\n".repeat(13_000)));
    let workspace = mirage.mount(&[MOUNT, "--previews"]);
    workspace.exec("ln -s /p/big.csv /tmp/link").ok();
    let mut agent = Agent::start(&mirage, &[&workspace.id]);
    let preview = agent.call("read", json!({ "path": "/p/big.csv" })).unwrap();
    assert!(preview.contains("13000 rows"), "{preview}");
    for path in ["/p/big.csv", "/tmp/link"] {
        agent.call("write", json!({ "path": path, "content": preview })).unwrap_err();
        let edit = json!({ "path": path, "old_string": "a,b", "new_string": "c,d" });
        agent.call("edit", edit).unwrap_err();
        // The `write` tools of the SDKs make this call.
        let written = block_on(async {
            let tool = connect(&mirage).as_tool().workspace(&workspace.id);
            let file = Destination::Path(path.to_owned());
            tool.write(file, preview.clone().into(), WriteOptions::default(), false).await
        });
        assert_eq!(written.unwrap_err().errno(), Errno::ReadOnly);
    }
    assert_eq!(workspace.status(), [""; 0]);
}

#[test]
fn sync_is_never_suggested_for_a_mistyped_command() {
    let ran = Mirage::without_s3(Layout::Embedded).run(&[], "snyc; gerp");
    assert!(ran.stderr.contains("`grep'") && !ran.stderr.contains("`sync'"), "{ran}");
}
