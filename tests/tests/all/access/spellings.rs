//! The ways in which a rule, and the path that it is for, may be written.

use mirage_tests::{Layout, Mirage, Store};

#[test]
fn a_rule_may_be_written_as_a_workspace_path() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for name in ["p/.env", "p/app/.env", "p/LICENSE", "q/.env"] {
        mirage.files().write(name, "text\n");
    }
    let file = "mounts:
  - {source: ./p, prefix: /a/p, mode: write, hide: [/a/p/.env], read_only: [/a/p/LICENSE]}
  - {source: ./q, prefix: /q}";
    mirage.files().write("workspace.yaml", file);
    let flags = ["./p@write:/a/p", "./q:/q", "--hide", "/a/p/.env", "--read-only", "/a/*/LICENSE"];
    for workspace in [mirage.mount(&flags), mirage.mount(&["--config", "workspace.yaml"])] {
        assert_eq!(workspace.exec("find /a /q -name .env").ok(), "/a/p/app/.env\n/q/.env\n");
        workspace.exec("echo >> /a/p/LICENSE").refused("Permission denied");
    }
    let anchored = mirage.mount(&["./p:/p", "./q:/q", "--hide", "/.env"]);
    assert_eq!(anchored.exec("find /p /q -name .env").ok(), "/p/app/.env\n");
}

/// On a filesystem that folds, each of these opens `passwords` or `café`. Here each is a file of its own,
/// which is all that Mirage can tell of it there too.
const SPELLINGS: [&str; 6] =
    ["PASSWORDS", "paßwords", "paſſwords", "passwords.", "cafe\u{301}", "CAF\u{c9}"];
const RULES: [&str; 6] = ["--hide", "passwords", "--hide", "caf\u{e9}", "--read-only", "/p/Office"];

#[test]
fn on_a_directory_a_rule_holds_for_every_spelling() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for name in SPELLINGS.into_iter().chain(["cafe", "oﬃce/plan"]) {
        mirage.files().write(name, "text\n");
    }
    let workspace = mirage.mount(&[&[".@write:/p"], &RULES[..]].concat());
    assert_eq!(workspace.exec("ls /p").ok(), "cafe\noﬃce\n");
    for name in SPELLINGS {
        workspace.exec(&format!("cat /p/{name}")).refused("No such file");
        workspace.exec(&format!("echo > /p/{name}")).refused("Permission denied");
    }
    workspace.exec("echo >> /p/oﬃce/plan").refused("Permission denied");
}

#[test]
fn in_a_bucket_each_spelling_is_another_key() {
    let store = Store::in_process();
    for name in SPELLINGS.into_iter().chain(["passwords"]) {
        store.put(name, "text\n");
    }
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let workspace = mirage.mount(&[&["s3://data:/p"], &RULES[..]].concat());
    assert_eq!(workspace.exec("ls /p | wc -l").ok(), "6\n");
}
