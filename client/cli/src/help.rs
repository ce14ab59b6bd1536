//! The command line with its examples, and completions for it.

use std::io::{self, Write};

use clap::{Command, CommandFactory, builder::Resettable};
use clap_complete::Shell;
use mirage_sdk::Result;

use crate::flags::Flags;

const EXIT_CODES: &str = "\
Exit codes:
  0              success; run, exec and shell give the script's own code
  1              an error, a change that is not published, or a failed check
  2              a mistake in the command line
  124, 125       the script passed its time, or another limit
  130, 141, 143  interrupted, or nobody reads the output

NO_COLOR turns colours off.";

/// Each is shown in the help of the command that it starts with.
const EXAMPLES: &[&str] = &[
    "mount s3://logs:/s3 ./out@write:/out --name job",
    "exec job 'grep -c ERROR /s3/app.log'",
    "exec job --atomic 'sed -i s/foo/bar/ /out/*.txt'",
    "shell job",
    "status job /out",
    "diff job --stat",
    "diff attempt --against job",
    "diff job /out/orders.parquet --content",
    "review job",
    "review --auth --listen 0.0.0.0:7415 --origin https://review.example.com",
    "sync job --merge",
    "sync job --expect 6f1c0b52d9e84a7f93b1c2d4e5a60718 -m 'Fix the totals'",
    "merge attempt other --into job /out",
    "log job",
    "revert job 3",
    "blame job /out/report.md",
    "watch job /s3/incoming",
    "check add job json 'jq empty /out/*.json'",
    "reset job /out/draft.txt",
    "refresh job /s3",
    "snapshot job before",
    "snapshot export job job.tar",
    "restore job before",
    "fork job --name attempt",
    "undo job",
    "redo job",
    "kill job --discard",
    "presign job /s3/app.log --expires 600",
    "mcp job",
    "mcp -m s3://logs:/s3 -m ./out@write:/out --sync-policy manual",
    "mcp job --listen 127.0.0.1:7412 --auth",
    "doctor s3://logs@write:/s3",
    "command add job hostsort -- sort",
    "command add job ocr --url https://ocr.internal:7413 --secret-file /run/secrets/ocr",
    "view add job ipynb@text --url http://127.0.0.1:7414 --writable",
    "command-server --config commands.yaml",
    "conformance provider://127.0.0.1:9000 --json",
    "workspace ls --json",
    "workspace policy job manual",
    "workspace mount job s3://archive:/archive",
    "session rm job default",
    "fuse job ./mnt",
    "token create --workspace job --rights read,exec --expires 3600",
    "observe log job --follow",
    "observe status --json",
    "serve --detach",
    "completions bash > ~/.local/share/bash-completion/completions/mirage",
];

fn append(command: Command, text: &str) -> Command {
    let whole = match command.get_after_help() {
        Some(before) => format!("{before}\n\n{text}"),
        None => text.to_owned(),
    };
    command.after_help(whole)
}

pub(crate) fn command() -> Command {
    let bare = Flags::command();
    let mut built = Flags::command();
    built.build();
    append(built, EXIT_CODES).mut_subcommands(|mut command| {
        // Building a command gives it the description of the last struct that it flattens.
        if let Some(bare) = bare.find_subcommand(command.get_name()) {
            let about = bare.get_about().cloned();
            let long = bare.get_long_about().cloned();
            command = command.about(Resettable::from(about)).long_about(Resettable::from(long));
        }
        let own =
            EXAMPLES.iter().filter(|example| example.split(' ').next() == Some(command.get_name()));
        let lines: String = own.map(|example| format!("\n  mirage {example}")).collect();
        if lines.is_empty() { command } else { append(command, &format!("Examples:{lines}")) }
    })
}

pub(crate) fn completions(shell: Shell) -> Result<()> {
    // The generator panics if a write fails, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "mirage", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_parses() {
        command().debug_assert();
        for example in EXAMPLES {
            let words = example.split(" > ").next().unwrap().split('\'').enumerate().flat_map(
                |(index, part)| {
                    if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
                },
            );
            let parsed = command().try_get_matches_from(["mirage"].into_iter().chain(words));
            assert!(parsed.is_ok(), "{example}: {parsed:?}");
        }
    }
}
