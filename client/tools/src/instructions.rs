//! What a model is told about the workspace, in under 600 words however large that is, and up to
//! 400 more on what the operator has added. Claude Code keeps only the first 2,048 characters, so the rules
//! come before the lists.

use mirage_sdk::{
    CALLS, CommandInfo, CustomView, Mode, MountInfo, Printable, SyncPolicy, WorkspaceInfo,
};

/// The most words for each of the lists: mounts, hosts or programs, costly commands, and added things.
const MOUNT_WORDS: usize = 170;
const HOST_WORDS: usize = 15;
const COMMAND_WORDS: usize = 100;
const ADDED_WORDS: usize = 180;

/// The first items, up to `max_words` words in all, and a count of the rest.
fn list(items: impl IntoIterator<Item = String>, max_words: usize, separator: &str) -> String {
    let mut shown = Vec::new();
    let mut words = 0;
    let mut left_out = 0;
    for item in items {
        words += item.split_whitespace().count();
        if words <= max_words {
            shown.push(item);
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        shown.push(format!("and {left_out} more"));
    }
    shown.join(separator)
}

/// A paragraph with a list, or nothing if the list is empty.
fn section(heading: &str, items: impl Iterator<Item = String>) -> String {
    let lines = list(items.map(|item| format!("- {item}")), ADDED_WORDS, "\n");
    if lines.is_empty() {
        return String::new();
    }
    format!("{heading}\n{lines}\n\n")
}

fn mount_line(mount: &MountInfo) -> String {
    let source = if mount.source == "memory" { "scratch, never published" } else { &mount.source };
    let mode = match mount.mode {
        Mode::Read => "read-only",
        Mode::Write => "writable",
        Mode::Exec => "writable, and its scripts can be run",
    };
    let previews =
        if mount.previews { "; `read`, cat and head show large tables as previews" } else { "" };
    format!("- {}: {} ({mode}{previews})", Printable(&mount.prefix), Printable(source))
}

fn mount_list(workspace: &WorkspaceInfo) -> String {
    let mounts = workspace.mounts.iter().filter(|mount| mount.prefix != CALLS);
    list(mounts.map(mount_line), MOUNT_WORDS, "\n")
}

fn about_changes(policy: SyncPolicy, may_sync: bool) -> &'static str {
    if policy == SyncPolicy::Immediate {
        "Changes are not staged here: each file is published to its source as it is closed, \
         and that cannot be undone."
    } else if may_sync {
        "Changes are staged: you see them at once, but no source changes until you call `sync`. \
         Check them with `diff` first. `undo` reverts your last change."
    } else {
        "Changes are staged: you see them at once, but only the user can publish them. Check \
         them with `diff`, and say when they are ready. `undo` reverts your last change."
    }
}

fn about_network(workspace: &WorkspaceInfo) -> String {
    let hosts = list(workspace.allowed_hosts.clone(), HOST_WORDS, ", ");
    if hosts.is_empty() {
        "There is no network.".to_owned()
    } else if workspace.programs.is_on() {
        format!("curl, wget and programs reach only {hosts}.")
    } else {
        format!("curl and wget reach only {hosts}.")
    }
}

/// `added` is the text on added commands and services, which comes later.
fn about_programs(workspace: &WorkspaceInfo, added: &str) -> String {
    let names = list(workspace.programs.names.clone(), HOST_WORDS, ", ");
    if workspace.programs.all {
        "Installed programs such as python3 and git run too, on the same files, and end with the call"
            .to_owned()
    } else if !names.is_empty() {
        format!("These programs run too, on the same files: {names}")
    } else if added.is_empty() {
        "There is no python, git or other program".to_owned()
    } else {
        "There is no other program but those below".to_owned()
    }
}

fn costly_commands(commands: &[CommandInfo]) -> String {
    let costly = commands.iter().filter(|command| command.cost == "expensive");
    list(costly.map(|command| command.name.clone()), COMMAND_WORDS, " ")
}

fn added_commands(commands: &[CommandInfo]) -> String {
    let heading = if commands.iter().any(|command| command.gets_copies) {
        "These commands were added. One that works on copies sees only the working directory and what its arguments name:"
    } else {
        "These commands were added:"
    };
    let describe = |command: &CommandInfo| {
        let copies = if command.gets_copies { ", on copies" } else { "" };
        format!("{} ({}{copies}): {}", command.name, command.cost, command.summary)
    };
    section(heading, commands.iter().filter(|command| command.custom).map(describe))
}

fn added_services(workspace: &WorkspaceInfo) -> String {
    section(
        "These services are commands. `NAME --help` lists its tools, `help -k WORD` searches them, and \
         `NAME TOOL --flag VALUE` calls one. A call that changes something is staged like a file, and has no result yet:",
        workspace.services.iter().map(|service| format!("{}: {}", service.name, service.summary())),
    )
}

/// The whole text. `may_sync` is whether the caller has the tool `sync`.
pub(crate) fn compose(
    workspace: &WorkspaceInfo,
    commands: &[CommandInfo],
    views: &[CustomView],
    may_sync: bool,
    budget: usize,
) -> String {
    let id = &workspace.id;
    let changes = about_changes(workspace.sync_policy, may_sync);
    let added = added_commands(commands) + &added_services(workspace);
    let programs = about_programs(workspace, &added);
    let network = about_network(workspace);
    let mounts = mount_list(workspace);
    let has_sql = commands.iter().any(|command| command.name == "sql" && !command.custom);
    let sql =
        if has_sql { "`sql \"select … from '/path'\"` joins and sums tables. " } else { "" };
    let views = section("These views were added:", views.iter().map(CustomView::summary));
    let costly = costly_commands(commands);
    format!(
        "These tools work in the Mirage workspace {id}: one filesystem, apart from the user's own. \
         Give tools absolute paths.\n\n\
         {changes}\n\n\
         `shell` is bash with the usual Unix commands built in, rg, jq, sed and awk among them. \
         `help` lists them. {programs}. {network} The directory, \
         variables and functions last from call to call.\n\n\
         The workspace has these mounts:\n{mounts}\n\n\
         {added}\
         A table (CSV, JSON Lines, Parquet, Excel, SQLite, or a directory of them) has views, which read \
         like files: add @preview, @schema, @csv, @jsonl or @typed to its name. Start with @preview. \
         For jq use @typed, where numbers are numbers. {sql}PDF, Office and HTML files and notebooks have \
         @text.\n\n\
         {views}\
         On a bucket or a web source, ls, find, stat, head and tail are cheap. These commands download \
         whole files, so narrow the paths first: {costly}.\n\n\
         A reply has at most {budget} bytes. A longer one keeps its head and its tail, and names a \
         file in /tmp that has all of it."
    )
}
