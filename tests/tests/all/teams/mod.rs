//! Agents merge their work, and people approve and revert it.

mod approvals;
mod blame;
mod checks;
mod lineage;
mod merging;
mod mounts;
mod one_sided;
mod publications;
mod story;
mod watching;

use mirage_sdk::Client;
use mirage_tests::{Mirage, Workspace, block_on, output};

/// The lines "1" to "30".
fn numbers() -> String {
    (1..=30).map(|number| format!("{number}\n")).collect()
}

/// The same, with some of them replaced.
fn numbers_with(changes: &[(usize, &str)]) -> String {
    let mut lines = Vec::from_iter(numbers().lines().map(str::to_owned));
    for (number, text) in changes {
        lines[number - 1] = (*text).to_owned();
    }
    lines.join("\n") + "\n"
}

/// Runs a script as the agent with this label.
#[track_caller]
fn exec_as(workspace: &Workspace, agent: &str, script: &str) {
    workspace.cli("exec", &["--agent-id", agent, "--", script]).ok();
}

/// A fork in which an agent of the same name has run a script.
#[track_caller]
fn attempt<'a>(parent: &Workspace<'a>, agent: &str, script: &str) -> Workspace<'a> {
    let fork = parent.fork(agent);
    exec_as(&fork, agent, script);
    fork
}

/// Runs `mirage merge WORDS --into WS`.
fn merge(into: &Workspace, words: &[&str]) -> mirage_tests::Output {
    output(into.mirage().command(&["merge", "--into", &into.id]).args(words), b"")
}

#[track_caller]
fn changes_id(workspace: &Workspace) -> String {
    workspace.cli("status", &["--id"]).ok().trim().to_owned()
}

/// Each line of a file that has a known author, as `LABEL TEXT`.
#[track_caller]
fn blamed(workspace: &Workspace, path: &str) -> Vec<String> {
    let json = workspace.cli("blame", &[path, "--json"]).ok();
    let lines: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    let describe = |line: &serde_json::Value| {
        Some(format!("{} {}", line["author"]["label"].as_str()?, line["text"].as_str()?))
    };
    lines.iter().filter_map(describe).collect()
}

fn client(mirage: &Mirage) -> Client {
    let [data, command] = mirage.addresses();
    block_on(async { Client::connect(data, command) }).unwrap()
}
