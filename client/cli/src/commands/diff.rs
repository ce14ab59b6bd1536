//! `diff`: the patch, or its statistics.

use std::io::{self, Write};

use futures::{TryStreamExt, stream::BoxStream};
use mirage_sdk::{DiffPiece, Printable, Result};
use serde::Serialize;

use crate::{flags::Format, print};

/// The longest run of `+` and `-` in the statistics.
const GRAPH_WIDTH: u64 = 40;

#[derive(Serialize)]
struct FileStat {
    path: String,
    added: u64,
    removed: u64,
    /// The file is binary or very large, so its lines were not counted.
    summary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

pub(super) async fn show(
    mut pieces: BoxStream<'static, Result<DiffPiece>>,
    stat: bool,
    format: Format,
) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout());
    let colours = print::uses_colour();
    let mut files = Vec::new();
    let mut next = pieces.try_next().await?;
    while let Some(DiffPiece { path, patch, added, removed, summary }) = next {
        let mut patch = Vec::from(patch);
        next = pieces.try_next().await?;
        while let Some(more) = next.take_if(|piece| piece.path == path) {
            patch.extend(more.patch);
            next = pieces.try_next().await?;
        }
        if stat || format.json {
            let patch =
                if stat { None } else { Some(String::from_utf8_lossy(&patch).into_owned()) };
            files.push(FileStat { path, added, removed, summary, patch });
        } else if colours {
            paint(&patch, &mut out)?;
        } else {
            out.write_all(&patch)?;
        }
    }
    if format.json {
        return print::json(&files);
    }
    if !files.is_empty() {
        tabulate(&files, &mut out)?;
    }
    Ok(out.flush()?)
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
