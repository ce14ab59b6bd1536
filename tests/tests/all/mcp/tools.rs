//! The tools, on standard input and output.

use mirage_tests::{Layout, Mirage, eventually};
use serde_json::json;

use super::agent::Agent;

fn project() -> Mirage {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().directory("p/src");
    mirage.files().write("p/src/a.txt", "one\ntwo\ntwo\n");
    mirage
}

const MOUNT: &[&str] = &["-m", "./p@write:/p"];
const FILE: &str = "/p/src/a.txt";

fn edit(agent: &mut Agent, old: &str, new: &str) -> Result<String, String> {
    agent.call("edit", json!({ "path": FILE, "old_string": old, "new_string": new }))
}

#[test]
fn an_edit_needs_one_match_in_the_bytes_that_were_read() {
    let mirage = project();
    let mut agent = Agent::start(&mirage, &[MOUNT, &["--allow-sync"]].concat());
    assert_eq!(agent.call("read", json!({ "path": FILE, "offset": 3 })).unwrap(), "3\ttwo\n");
    assert!(edit(&mut agent, "six", "6").unwrap_err().contains("not in the file"));
    assert!(edit(&mut agent, "two", "2").unwrap_err().contains("more than once"));
    mirage.files().write("p/src/a.txt", "one\ntwo\nthree\n");
    assert!(edit(&mut agent, "one", "1").unwrap_err().contains("changed since"));
    agent.call("read", json!({ "path": FILE })).unwrap();
    edit(&mut agent, "one", "1").unwrap();
    agent.call("sync", json!({})).unwrap();
    edit(&mut agent, "two", "2").unwrap();
    assert_eq!(agent.call("undo", json!({})).unwrap(), "reverted /p/src/a.txt");
    assert_eq!(agent.leave().stderr, "");
    assert_eq!(mirage.files().text("p/src/a.txt").unwrap(), "1\ntwo\nthree\n");
    assert_eq!(mirage.cli(&["workspace", "ls"]).ok(), "");
}

#[test]
fn an_edit_keeps_bytes_that_are_not_utf8() {
    let mirage = project();
    mirage.files().write("p/src/a.txt", b"one caf\xe9\n");
    let mut agent = Agent::start(&mirage, MOUNT);
    agent.call("read", json!({ "path": FILE })).unwrap();
    edit(&mut agent, "one", "1").unwrap();
    assert_eq!(agent.shell(&format!("cat -v {FILE}")), "1 cafM-i\n");
}

#[test]
fn files_are_found_searched_and_shown() {
    let mirage = project();
    mirage.files().write(
        "p/dot.gif",
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
    );
    let mut agent = Agent::start(&mirage, MOUNT);
    agent.call("write", json!({ "path": "/p/new/b.txt", "content": "it's\n" })).unwrap();
    let found = agent.call("glob", json!({ "pattern": "/p/*/*.txt" }));
    assert_eq!(found.unwrap(), "/p/new/b.txt\n/p/src/a.txt\n");
    let found = agent.call("grep", json!({ "pattern": "it's", "path": "/p" }));
    assert_eq!(
        found.unwrap(),
        "/p/new/b.txt:1:it's\n[stderr]\nrg: skipped as binary: /p/dot.gif\n"
    );
    agent.shell("cd /p");
    assert_eq!(agent.shell("rg one"), "src/a.txt:one\n");
    let image =
        agent.ask("tools/call", json!({ "name": "read", "arguments": { "path": "/p/dot.gif" } }));
    assert_eq!(image["content"][0]["mimeType"], "image/gif");
}

#[test]
fn every_reply_fits_the_budget() {
    let mirage = project();
    let mut agent = Agent::start(&mirage, MOUNT);
    for script in ["head -c 50M /dev/zero", "head -c 1M /dev/urandom", "seq 9000; seq 9000 >&2"] {
        let reply = agent.shell(script);
        assert!(reply.len() <= 30_000 && reply.contains("output is in /tmp/"), "{script}");
    }
    agent.shell("printf %0999999d 1 > /tmp/line; seq 20000 > /p/many");
    let line = agent.call("read", json!({ "path": "/tmp/line" })).unwrap();
    assert!(line.len() <= 30_000 && line.contains("line 1 is cut"));
    let diff = agent.call("diff", json!({})).unwrap();
    assert!(diff.len() <= 30_000 && diff.ends_with("+20000\n"));
    let path = diff.split_once("output is in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(agent.shell(&format!("grep -c '^+[0-9]' {path}")), "20000\n");
}

#[test]
fn cancelling_stops_the_script() {
    let mirage = project();
    let workspace = mirage.mount(&["memory:/m"]);
    let mut agent = Agent::start(&mirage, &[&workspace.id]);
    let arguments = json!({ "command": "while :; do echo >> /m/beat; sleep 0.01; done" });
    let params = json!({ "name": "shell", "arguments": arguments });
    agent.send(json!({ "id": "long", "method": "tools/call", "params": params }));
    eventually("it runs", || workspace.exec("test -s /m/beat").succeeded());
    agent.send(json!({ "method": "notifications/cancelled", "params": { "requestId": "long" } }));
    let is_still = "a=$(wc -c < /m/beat); sleep 0.5; test $a = $(wc -c < /m/beat)";
    eventually("it stops", || workspace.exec(is_still).succeeded());
}

#[test]
fn under_manual_the_changes_wait_for_the_user() {
    let mirage = project();
    let mut agent = Agent::start(&mirage, &[MOUNT, &["--sync-policy", "manual"]].concat());
    assert!(agent.instructions.contains("only the user can publish"));
    assert!(!agent.ask("tools/list", json!({})).to_string().contains(r#""name":"sync""#));
    edit(&mut agent, "one", "1").unwrap();
    assert!(agent.call("sync", json!({})).unwrap_err().contains("a tool may not sync"));
    let said = agent.leave().stderr;
    let id = said.split_once("`mirage diff ").unwrap().1.split_once('`').unwrap().0;
    assert_eq!(mirage.workspace(id).status(), ["changed /p/src/a.txt"]);
}

#[test]
fn the_instructions_stay_short_with_many_mounts() {
    let mounts: Vec<_> = (0..300).map(|n| format!("--mount=memory:/m{n}")).collect();
    let mirage = project();
    let mounts = mounts.iter().map(String::as_str).collect::<Vec<_>>();
    let instructions = Agent::start(&mirage, &mounts).instructions;
    assert!(instructions.contains("/m0:") && instructions.split_whitespace().count() < 600);
}

#[test]
fn the_instructions_tell_of_added_commands_and_views() {
    let mirage = project();
    let provider = "provider: {url: 'unix:/no/provider'}";
    let command = format!("ocr: {{description: Reads scans., cost: network, {provider}}}");
    let config = format!("commands: {{{command}}}\nviews: {{txt@words: {{{provider}}}}}");
    mirage.files().write("job.yaml", config);
    let told = Agent::start(&mirage, &["--mount=memory:/m", "--config", "job.yaml"]).instructions;
    assert!(told.contains("- ocr (network, on copies): Reads scans."), "{told}");
    assert!(told.contains("- FILE.txt@words (read-only)"), "{told}");
}

#[test]
fn documents_and_compressed_files_are_searched_and_what_is_skipped_is_named() {
    let mirage = project();
    let mut agent = Agent::start(&mirage, MOUNT);
    agent.shell(
        r#"cd /p; echo needle | gzip > a.log.gz; printf 'needle\0' > b.bin; mkdir -p /tmp/x/_rels; cd /tmp/x
        echo '<Relationships><Relationship Id="1" Type="x/officeDocument" Target="d.xml"/></Relationships>' > _rels/.rels
        echo '<document><body><p><r><t>nee</t></r><r><t>dle</t></r></p></body></document>' > d.xml
        zip -qr /p/c.docx .; printf 'Title\n\na,b\n1,2\n' > /p/t.csv"#,
    );
    let found = agent.call("grep", json!({ "pattern": "needle", "path": "/p" })).unwrap();
    assert!(found.starts_with("/p/a.log.gz:1:needle\n/p/c.docx:1:needle\n"), "{found}");
    assert!(found.contains("skipped as binary: /p/b.bin"), "{found}");
    let none = agent.call("grep", json!({ "pattern": "thread", "path": "/p" }));
    assert_eq!(none.unwrap(), "no matches\nrg: skipped as binary: /p/b.bin");
    assert_eq!(agent.call("read", json!({ "path": "/p/c.docx" })).unwrap(), "1\tneedle\n");
    let table = agent.call("read", json!({ "path": "/p/t.csv@csv" })).unwrap();
    assert!(table.starts_with("1\ta,b\n2\t1,2\n[mirage: /p/t.csv: line 1 ('Title')"), "{table}");
}

#[test]
fn a_request_that_cannot_be_parsed_gets_an_error_and_writes_nothing() {
    let mirage = project();
    let mut agent = Agent::start(&mirage, MOUNT);
    let arguments = json!({ "path": FILE, "content": "CONTENT" });
    let params = json!({ "name": "write", "arguments": arguments });
    let request = json!({ "jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": params });
    let deeply_nested = "[".repeat(500) + &"]".repeat(500);
    for content in [r#""a\ud800""#, r#""\udc00b""#, deeply_nested.as_str()] {
        let reply = agent.ask_verbatim(&request.to_string().replace("\"CONTENT\"", content));
        assert_eq!(reply["id"], "x", "{reply}");
        assert_eq!(reply["error"]["code"], -32700, "{reply}");
    }
    assert_eq!(agent.shell("cat /p/src/a.txt"), "one\ntwo\ntwo\n");
}

#[test]
fn a_workspace_that_is_killed_under_the_server_is_named_once() {
    let mirage = project();
    let workspace = mirage.mount(&["./p@write:/p"]);
    let agent = Agent::start(&mirage, &[workspace.id.as_str()]);
    workspace.cli("kill", &[]).ok();
    let ended = agent.leave();
    assert_eq!(ended.stderr, format!("mirage: no such workspace: {}\n", workspace.id));
}
