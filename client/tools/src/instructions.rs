//! What a model is told about the workspace, in under 600 words however large that is, and up to
//! 400 more on what the operator has added. Claude Code keeps only the first 2,048 characters, so the rules
//! come before the lists.

use mirage_sdk::{
    CALLS, CommandInfo, CustomView, Mode, MountInfo, Printable, SyncPolicy, WorkspaceInfo,
};

/// The most words for each of the lists: mounts, hosts, and commands of one cost.
const MOUNT_WORDS: usize = 170;
const HOST_WORDS: usize = 15;
const COMMAND_WORDS: usize = 100;
const ADDED_WORDS: usize = 180;

/// As many items as `words` allows, and a count of the rest.
fn list(items: impl IntoIterator<Item = String>, mut words: usize, separator: &str) -> String {
    let mut shown = Vec::new();
    let mut more = 0;
    for item in items {
        match words.checked_sub(item.split_whitespace().count()).filter(|_| more == 0) {
            Some(left) => {
                words = left;
                shown.push(item);
            }
            None => more += 1,
        }
    }
    shown.extend((more > 0).then(|| format!("and {more} more")));
    shown.join(separator)
}

fn mount(MountInfo { prefix, source, mode, previews, .. }: &MountInfo) -> String {
    let source = if source == "memory" { "scratch, never published" } else { source };
    let mode = match mode {
        Mode::Read => "read-only",
        Mode::Write => "writable",
        Mode::Exec => "writable, and its scripts can be run",
    };
    let previews =
        if *previews { "; `read`, cat and head show large tables as previews" } else { "" };
    format!("- {}: {} ({mode}{previews})", Printable(prefix), Printable(source))
}

/// A paragraph with a list, or nothing if that is empty.
fn section(heading: &str, items: impl Iterator<Item = String>) -> String {
    match list(items.map(|item| format!("- {item}")), ADDED_WORDS, "\n") {
        none if none.is_empty() => none,
        lines => format!("{heading}\n{lines}\n\n"),
    }
}

/// `may_sync` is whether the caller has the tool `sync`.
pub(crate) fn compose(
    workspace: &WorkspaceInfo,
    commands: &[CommandInfo],
    views: &[CustomView],
    may_sync: bool,
    budget: usize,
) -> String {
    let mounts =
        list(workspace.mounts.iter().filter(|it| it.prefix != CALLS).map(mount), MOUNT_WORDS, "\n");
    let changes = match workspace.sync_policy {
        SyncPolicy::Immediate => {
            "Changes are not staged here: each file is published to its source as it is closed, \
             and that cannot be undone."
        }
        _ if may_sync => {
            "Changes are staged: you see them at once, but no source changes until you call `sync`. \
             Check them with `diff` first. `undo` reverts your last change."
        }
        _ => {
            "Changes are staged: you see them at once, but only the user can publish them. Check \
             them with `diff`, and say when they are ready. `undo` reverts your last change."
        }
    };
    let network = match list(workspace.allowed_hosts.clone(), HOST_WORDS, ", ") {
        hosts if hosts.is_empty() => "There is no network.".to_owned(),
        hosts if workspace.programs.is_on() => {
            format!("curl, wget and programs reach only {hosts}.")
        }
        hosts => format!("curl and wget reach only {hosts}."),
    };
    let costly = commands.iter().filter(|it| it.cost == "expensive").map(|it| it.name.clone());
    let costly = list(costly, COMMAND_WORDS, " ");
    let describe = |it: &CommandInfo| {
        let sight = if it.gets_copies { ", on copies" } else { "" };
        format!("{} ({}{sight}): {}", it.name, it.cost, it.summary)
    };
    let heading = if commands.iter().any(|it| it.gets_copies) {
        "These commands were added. One that works on copies sees only the working directory and what its arguments name:"
    } else {
        "These commands were added:"
    };
    let added = section(heading, commands.iter().filter(|it| it.custom).map(describe));
    let services = section(
        "These services are commands. `NAME --help` lists its tools, `help -k WORD` searches them, and \
         `NAME TOOL --flag VALUE` calls one. A call that changes something is staged like a file, and has no result yet:",
        workspace.services.iter().map(|it| format!("{}: {}", it.name, it.summary())),
    );
    let added = added + &services;
    let programs = match list(workspace.programs.names.clone(), HOST_WORDS, ", ") {
        _ if workspace.programs.all => {
            "Installed programs such as python3 and git run too, on the same files, and end with the call".to_owned()
        }
        names if !names.is_empty() => format!("These programs run too, on the same files: {names}"),
        _ if added.is_empty() => "There is no python, git or other program".to_owned(),
        _ => "There is no other program but those below".to_owned(),
    };
    let has_sql = commands.iter().any(|it| it.name == "sql" && !it.custom);
    let sql =
        if has_sql { "`sql \"select … from '/path'\"` joins and sums tables. " } else { "" };
    let views = section("These views were added:", views.iter().map(CustomView::summary));
    let id = &workspace.id;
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
