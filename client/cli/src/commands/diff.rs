//! `diff`: the patch, its statistics, or the rows and the text that have changed.

use std::io::{self, Write};

use clap::Args;
use futures::TryStreamExt;
use mirage_sdk::{Client, ContentDiff, DiffOptions, DiffPiece, Printable, Result, whole_files};
use serde::Serialize;

use crate::{
    flags::{Format, Scope},
    print,
};

/// The longest run of `+` and `-` in the statistics.
const GRAPH_WIDTH: u64 = 40;

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    scope: Scope,
    /// Show only how many lines each file gains and loses
    #[arg(long)]
    stat: bool,
    /// Start from this snapshot or other workspace, and not from the sources
    #[arg(long, value_name = "OTHER")]
    against: Option<String>,
    /// Give binary files too, as `git apply` reads them
    #[arg(long)]
    binary: bool,
    /// Show the changed rows and columns of tables, and the changed text of documents, of up to 16 MiB
    #[arg(long, conflicts_with_all = ["stat", "binary"])]
    content: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct FileStat {
    path: String,
    added: u64,
    removed: u64,
    /// The file is binary or very large, so its lines were not counted.
    summary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<ContentDiff>,
    #[serde(skip_serializing_if = "String::is_empty")]
    changes_id: String,
}

pub(super) async fn command(client: &Client, flags: Flags) -> Result<()> {
    let Flags { scope, stat, against, binary, content, format } = flags;
    let (workspace, paths) = scope.open(client);
    if let Some(other) = against.as_deref().filter(|_| content) {
        // A snapshot is refused even if no table differs.
        workspace.compared_with(other).await?;
    }
    let options = DiffOptions { paths, against: against.clone(), binary };
    let mut diffs = whole_files(workspace.diff_with(options).await?);
    let mut out = io::BufWriter::new(io::stdout());
    let mut files = Vec::new();
    let mut id = String::new();
    while let Some(DiffPiece {
        path, patch, added, removed, summary, changes_id, moved_from, ..
    }) = diffs.try_next().await?
    {
        let old_path = moved_from.as_deref().unwrap_or(&path);
        let content = match content {
            true => workspace.compare(old_path, &path, against.as_deref()).await?,
            false => None,
        };
        if stat || format.json {
            let patch = (!stat).then(|| String::from_utf8_lossy(&patch).into_owned());
            files.push(FileStat {
                path,
                added,
                removed,
                summary,
                patch,
                content,
                changes_id: changes_id.clone(),
            });
        } else if let Some(content) = content {
            write_patch(&content.in_patch(&path, &patch), &mut out)?;
        } else {
            write_patch(&patch, &mut out)?;
        }
        id = changes_id;
    }
    if format.json {
        return print::json(&files);
    }
    if !files.is_empty() {
        tabulate(&files, &mut out)?;
    }
    if !id.is_empty() {
        writeln!(out, "# id {id}")?;
    }
    Ok(out.flush()?)
}

/// Writes a patch as it is, or for a terminal if standard output is one.
pub(super) fn write_patch(patch: &[u8], out: &mut impl Write) -> io::Result<()> {
    if print::uses_colour() { paint(patch, out) } else { out.write_all(patch) }
}

/// Writes one file's patch for a terminal. Its control characters are shown, since they could hide a
/// line from the reviewer.
fn paint(patch: &[u8], out: &mut impl Write) -> io::Result<()> {
    let mut in_hunk = false;
    for line in String::from_utf8_lossy(patch).split_terminator('\n') {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        let colour = match line.chars().next() {
            _ if !in_hunk => "1",
            Some('@') => "36",
            Some('+') => "32",
            Some('-') => "31",
            _ => "0",
        };
        let shown: Vec<_> = line.split('\t').map(|part| Printable(part).to_string()).collect();
        writeln!(out, "\x1b[{colour}m{}\x1b[0m", shown.join("\t"))?;
    }
    Ok(())
}

fn tabulate(files: &[FileStat], out: &mut impl Write) -> io::Result<()> {
    let width = files.iter().map(|file| file.path.chars().count()).max().unwrap_or(0);
    let most =
        files.iter().map(|file| file.added + file.removed).max().unwrap_or(0).max(GRAPH_WIDTH);
    for file in files {
        let bar =
            |sign: &str, lines: u64| sign.repeat((lines * GRAPH_WIDTH).div_ceil(most) as usize);
        let count =
            if file.summary { "Bin".to_owned() } else { (file.added + file.removed).to_string() };
        let name = Printable(&file.path).to_string();
        let line = format!(
            " {name:<width$} | {count:>5} {}{}",
            bar("+", file.added),
            bar("-", file.removed)
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    let total =
        |lines: fn(&FileStat) -> u64, noun| print::count(files.iter().map(lines).sum(), noun);
    let changed = total(|_| 1, "file");
    let added = total(|file| file.added, "insertion");
    let removed = total(|file| file.removed, "deletion");
    writeln!(out, " {changed} changed, {added}(+), {removed}(-)")
}
