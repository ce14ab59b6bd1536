//! The reference page of the commands, made from their definitions.

use mirage_runtime::{Command, Registry};

const INTRODUCTION: &str = "\
# Commands

This page is generated from the definitions of the commands. In a script, `help` prints the index and
`help NAME` one entry. Each command takes the flags listed here, and refuses any other by name.

A command's cost says how much it asks of a source: `cheap` is metadata at most, `partial` a range of
each file, `expensive` whole files, and `network` requests to other hosts.

| Command | Cost | What it does |
|---|---|---|
";

/// The text of `docs/commands.md`.
pub fn reference(commands: &Registry) -> String {
    let index = commands.iter().map(|Command { name, cost, summary, .. }| {
        format!("| [`{name}`](#{name}) | {cost} | {} |\n", cell(summary))
    });
    let entries = commands.iter().map(|command| entry(commands, command));
    std::iter::once(INTRODUCTION.to_owned()).chain(index).chain(entries).collect()
}

fn entry(commands: &Registry, command: &Command) -> String {
    let Command { name, cost, summary, .. } = command;
    let mut text = format!("\n## {name}\n\n{summary} Cost: `{cost}`.\n\n```\n");
    for form in command.usage.split('\n') {
        text.extend([format!("{name} {form}").trim_end(), "\n"]);
    }
    text.push_str("```\n");
    let spellings = |command: &Command| {
        command.flags.iter().map(|flag| (flag.spelling, flag.help)).collect::<Vec<_>>()
    };
    let first = commands.iter().find(|other| spellings(other) == spellings(command));
    let twin = first.filter(|first| first.name != *name);
    match twin {
        _ if command.flags.is_empty() => {}
        Some(Command { name, .. }) => {
            text.push_str(&format!("\nIt takes the flags of [`{name}`](#{name}).\n"))
        }
        None => text.push_str("\n| Flag | Meaning |\n|---|---|\n"),
    }
    for flag in command.flags.iter().filter(|_| twin.is_none()) {
        let spelling = cell(&flag.spelling.replace(';', ","));
        text.push_str(&format!("| `{spelling}` | {} |\n", cell(flag.help)));
    }
    if !command.differences.is_empty() {
        text.push_str("\nDifferences:\n\n");
    }
    text.extend(command.differences.iter().flat_map(|difference| ["- ", difference, "\n"]));
    text
}

/// A bar would end the cell, even inside backticks.
fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry;

    #[test]
    fn every_command_has_an_index_line_and_an_entry() {
        let page = reference(registry());
        for Command { name, cost, .. } in registry().iter() {
            assert!(page.contains(&format!("| [`{name}`](#{name}) | {cost} |")), "{name}");
            assert!(page.contains(&format!("\n## {name}\n")), "{name}");
        }
        assert!(page.contains("| `--merge` | on a conflict"));
    }
}
