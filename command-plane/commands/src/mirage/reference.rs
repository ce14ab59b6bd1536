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
    let mut page = INTRODUCTION.to_owned();
    for Command { name, cost, summary, .. } in commands.iter() {
        page += &format!("| [`{name}`](#{name}) | {cost} | {} |\n", cell(summary));
    }
    for command in commands.iter() {
        page += &entry(commands, command);
    }
    page
}

fn entry(commands: &Registry, command: &Command) -> String {
    let Command { name, cost, summary, .. } = command;
    let mut text = format!("\n## {name}\n\n{summary} Cost: `{cost}`.\n\n```\n");
    for form in command.usage.split('\n') {
        text += format!("{name} {form}").trim_end();
        text += "\n";
    }
    text += "```\n";
    if !command.flags.is_empty() {
        text += &flags(commands, command);
    }
    if !command.differences.is_empty() {
        text += "\nDifferences:\n\n";
    }
    for difference in command.differences {
        text += &format!("- {difference}\n");
    }
    text
}

/// The table of a command's flags, or a link to an earlier command that has the same.
fn flags(commands: &Registry, command: &Command) -> String {
    let spellings = |command: &Command| {
        command.flags.iter().map(|flag| (flag.spelling, flag.help)).collect::<Vec<_>>()
    };
    let first = commands.iter().find(|other| spellings(other) == spellings(command));
    if let Some(Command { name, .. }) = first
        && *name != command.name
    {
        return format!("\nIt takes the flags of [`{name}`](#{name}).\n");
    }
    let mut table = "\n| Flag | Meaning |\n|---|---|\n".to_owned();
    for flag in command.flags {
        let spelling = cell(&flag.spelling.replace(';', ","));
        table += &format!("| `{spelling}` | {} |\n", cell(flag.help));
    }
    table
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
