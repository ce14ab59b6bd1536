//! `check`.

use clap::Subcommand;
use mirage_sdk::{Check, CheckProgress, Choice, Client, Printable, Result};

use crate::{
    flags::{Item, Listing, Scope},
    print,
};

#[derive(Subcommand)]
pub(crate) enum CheckCommand {
    /// Require a script to exit 0, on exactly the changes to be published, before any sync
    Add {
        #[command(flatten)]
        check: Item,
        /// The bash script, as one word. It starts in /
        script: String,
    },
    /// List a workspace's checks
    Ls(Listing),
    /// Run the checks without a sync; exit 1 if one fails
    Run(Scope),
    /// Remove a check
    Rm(Item),
}

/// Says how a check has ended, with its output if it has failed.
pub(super) fn report(CheckProgress { name, output }: &CheckProgress) {
    let Some(output) = output else { return };
    if output.exit_code == 0 {
        return print::warn(format_args!("check {name}: passed"));
    }
    for stream in [&output.stdout, &output.stderr] {
        for line in String::from_utf8_lossy(stream).lines() {
            print::warn(format_args!("check {name}: {}", Printable(&line.replace('\t', " "))));
        }
    }
    print::warn(format_args!("check {name}: failed, with exit code {}", output.exit_code));
}

pub(super) async fn command(client: &Client, command: CheckCommand) -> Result<u8> {
    match command {
        CheckCommand::Add { check, script } => {
            client
                .workspace(check.within.workspace)
                .add_check(Check { name: check.name, script })
                .await?;
        }
        CheckCommand::Ls(listing) => {
            let checks = client.workspace(listing.within.workspace).checks().await?;
            print::list(&checks, listing.format, |it| {
                format!("{:<16} {}", it.name, Printable(&it.script))
            })?;
        }
        CheckCommand::Rm(item) => {
            client.workspace(item.within.workspace).remove_check(&item.name).await?
        }
        CheckCommand::Run(scope) => {
            let (workspace, paths) = scope.open(client);
            let mut has_failed = false;
            for Check { name, .. } in workspace.checks().await? {
                let output = workspace
                    .run_check(&name, Choice { paths: paths.clone(), ..Choice::default() })
                    .await?;
                has_failed |= output.exit_code != 0;
                report(&CheckProgress { name, output: Some(output) });
            }
            return Ok(has_failed.into());
        }
    }
    Ok(0)
}
