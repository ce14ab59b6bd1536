//! `blame`.

use std::io::{self, Write};

use clap::Args;
use mirage_sdk::{Author, Client, Printable, Result, path};
use serde::Serialize;

use crate::{
    flags::{Format, Named},
    print,
};

/// How many characters of a script a line shows.
const SCRIPT_WIDTH: usize = 32;

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    within: Named,
    /// The file's path in the workspace
    path: String,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Line<'a> {
    line: usize,
    text: String,
    author: Option<&'a Author>,
}

/// An author's name, time and script.
fn columns(author: Option<&Author>) -> [String; 3] {
    let Some(author) = author else { return ["-"; 3].map(str::to_owned) };
    let time = author.time.map_or("-".to_owned(), |time| format!("{time:.0}"));
    let words = Vec::from_iter(author.script.split_whitespace()).join(" ");
    let script = Printable(&words).to_string().chars().take(SCRIPT_WIDTH).collect();
    [author.name(), time, script]
}

pub(super) async fn command(client: &Client, flags: Flags) -> Result<()> {
    let path = path::join("/", &flags.path);
    let blamed = client.workspace(flags.within.workspace).blame(&path).await;
    let blamed = blamed.map_err(|error| error.about(Printable(&path)))?;
    let mut lines = Vec::new();
    for run in &blamed {
        for text in String::from_utf8_lossy(&run.text).lines() {
            lines.push(Line {
                line: lines.len() + 1,
                text: text.to_owned(),
                author: run.author.as_ref(),
            });
        }
    }
    if flags.format.json {
        return print::json(&lines);
    }
    let width = |column: usize| {
        blamed
            .iter()
            .map(|run| columns(run.author.as_ref())[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let [name_width, time_width, script_width] = [0, 1, 2].map(width);
    let number_width = lines.len().to_string().len();
    let mut out = io::BufWriter::new(io::stdout());
    for Line { line, text, author } in &lines {
        let [name, time, script] = columns(*author);
        let text =
            Vec::from_iter(text.split('\t').map(|part| Printable(part).to_string())).join("\t");
        writeln!(
            out,
            "{name:<name_width$}  {time:<time_width$}  {script:<script_width$}  {line:>number_width$}  {text}"
        )?;
    }
    Ok(out.flush()?)
}
