//! Who may add a service, and what the operator's rules do.

use mirage_sdk::Right::{Exec, Publish, Read, Write};
use mirage_tests::{Guarded, Layout, Mirage};
use serde_json::json;

use super::{Chat, add, staged};

#[test]
fn the_operators_rules_overrule_the_servers_marks() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let chat = Chat::default();
    let trusting = chat.workspace(&mirage, &["--allow", "post", "--stage", "l*"]);
    assert_eq!(trusting.exec("chat post --text a; chat look --text b").ok(), "a\n");
    assert_eq!((chat.posts().len(), staged(&trusting).len()), (1, 1));

    let strict = chat.workspace(&mirage, &["--deny", "*", "--allow", "look"]);
    strict.exec("chat post --text a").refused("the operator has denied post");
    assert!(!strict.exec("chat --help; help -k tells").text().contains("post"));
    let program = chat.program();
    add(&strict, "slip", &["--deny", "psot", "--", &program[0], &program[1], &program[2]])
        .refused("has no tool psot");

    // A rule holds for what was staged before it, too.
    mirage.cli(&["service", "rm", &trusting.id, "chat"]).ok();
    assert!(trusting.sync().failed().contains("no such service: chat"));
    add(&trusting, "chat", &["--deny", "look", "--", &program[0], &program[1], &program[2]]).ok();
    assert!(trusting.sync().failed().contains("denied look"));
}

#[test]
fn a_tenant_adds_only_a_connection_and_learns_nothing_of_its_server() {
    let chat = Chat::default();
    let services = json!({ "services": { "chat": { "server": { "program": chat.program() }, "tenants": ["red"] } } });
    let guarded = Guarded::start(&services.to_string());
    let all = [Read, Write, Exec, Publish];
    let red = guarded.token("red", &all);
    let blue = guarded.token("blue", &all);
    for token in [&red, &blue] {
        guarded.cli(token, &["mount", "--name", "w", "memory:/m"]).ok();
        guarded
            .cli(token, &["service", "add", "w", "own", "--", "true"])
            .refused("only the operator");
    }
    let add = ["service", "add", "w", "chat", "--connection", "chat"];
    guarded.cli(&blue, &add).refused("no service 'chat' for this tenant");
    guarded.cli(&red, &[&add[..], &["--allow", "post"]].concat()).refused("its own rules");
    guarded.cli(&red, &add).ok();
    for listing in [&["service", "ls", "w", "--json"][..], &["workspace", "ls", "--json"]] {
        assert!(!guarded.cli(&red, listing).ok().contains("server.py"));
    }

    let reader = guarded.token("red", &[Read, Exec]);
    assert_eq!(guarded.cli(&reader, &["exec", "w", "chat look --text a"]).ok(), "a\n");
    guarded.cli(&reader, &["exec", "w", "chat post --text a"]).refused("write");
    let agent = guarded.token("red", &[Read, Write, Exec]);
    guarded.cli(&agent, &["exec", "w", "chat post --text a; sync"]).failed();
    assert!(chat.posts().is_empty());
    guarded.cli(&red, &["sync", "w"]).ok();
    assert_eq!(chat.posts(), ["a"]);
}

#[test]
fn no_mount_shows_a_services_secret() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("d/key", "hunter2");
    let chat = Chat::default();
    chat.workspace(&mirage, &["--secret", "KEY=d/key"]).exec("cat /d/key").failed();
}
