//! `log` and `revert`.

use std::collections::BTreeSet;

use clap::Args;
use mirage_sdk::{
    ChangeKind, Client, Printable, Publication, PublishedFile, Result, SyncPolicy, path,
};

use crate::{
    flags::{Format, Named},
    print,
};

#[derive(Args)]
pub(crate) struct LogFlags {
    /// The workspace's id or name, even if it has been deleted. Without one, all that you reach
    #[arg(value_name = "WS")]
    workspace: Option<String>,
    /// List the paths of this publication
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    number: Option<u64>,
    /// List at most so many
    #[arg(short = 'n', long, value_name = "N", default_value = "100")]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub(crate) struct RevertFlags {
    #[command(flatten)]
    of: Named,
    /// The publication's number, if not the latest. Any other word is a path: then only what is at or below such
    /// paths is reverted
    #[arg(value_name = "NUMBER|PATH")]
    words: Vec<String>,
    #[command(flatten)]
    format: Format,
}

fn describe(publication: &Publication, names_workspace: bool) -> String {
    let Publication { number, approver, files, irreversible, .. } = publication;
    let mut text = String::new();
    if names_workspace {
        text += &format!("{}  ", publication.workspace);
    }
    text += &format!("{number}  {}, approved {approver}", print::count(*files, "change"));
    if *irreversible > 0 {
        text += &format!(" ({irreversible} cannot be reverted)");
    }
    let authors: BTreeSet<_> = publication.authors.iter().map(|author| author.name()).collect();
    if !authors.is_empty() {
        text += &format!("\n    authors: {}", Vec::from_iter(authors).join(", "));
    }
    for line in publication.message.lines() {
        text += &format!("\n    {}", Printable(line));
    }
    text
}

fn describe_file(file: &PublishedFile) -> String {
    let word = match file.change {
        ChangeKind::Added => "added",
        ChangeKind::Changed => "changed",
        ChangeKind::Deleted => "deleted",
        ChangeKind::Moved => "moved",
    };
    let from =
        file.moved_from.as_ref().map(|from| format!("{} -> ", Printable(from))).unwrap_or_default();
    let loss = file
        .irreversible
        .as_ref()
        .map(|why| format!("  (cannot be reverted: {why})"))
        .unwrap_or_default();
    format!("{word:<8} {from}{}{loss}", Printable(&file.path))
}

pub(super) async fn log(client: &Client, flags: LogFlags) -> Result<()> {
    let LogFlags { workspace, number, limit, format } = flags;
    let Some(workspace) = workspace.map(|name| client.workspace(name)) else {
        return print::list(&client.publications(limit).await?, format, |it| describe(it, true));
    };
    if number.is_some() {
        return print::list(&workspace.published_files(number).await?, format, describe_file);
    }
    print::list(&workspace.publications(limit).await?, format, |it| describe(it, false))
}

pub(super) async fn revert(client: &Client, flags: RevertFlags) -> Result<u8> {
    let mut words = flags.words.into_iter().peekable();
    let number = words.peek().and_then(|word| word.parse().ok()).filter(|&number| number > 0);
    let paths = words.skip(number.iter().len()).map(|given| path::join("/", &given)).collect();
    let given = flags.of.workspace;
    let reverted = client.workspace(&given).revert(number, paths).await?;
    for path in &reverted.conflicts {
        print::warn(format_args!(
            "conflict: {}: it has changed since the publication",
            Printable(path)
        ));
    }
    if flags.format.json {
        print::json(&reverted)?;
    } else {
        let info = client.workspace(&reverted.workspace).info().await?;
        // If the given workspace has been deleted, the inverse is staged in a new one.
        let name = if info.name.as_ref() == Some(&given) { &given } else { &info.id };
        let changes = print::count(reverted.count, "change");
        print::line(format_args!(
            "staged the inverse of publication {} in {name}: {changes}",
            reverted.number
        ))?;
        if info.sync_policy == SyncPolicy::Immediate {
            print::line("the policy is immediate, so that is published with no review")?;
        } else {
            print::line(format_args!(
                "review with `mirage diff {name}`, then `mirage sync {name}`"
            ))?;
        }
    }
    Ok((!reverted.conflicts.is_empty()).into())
}
