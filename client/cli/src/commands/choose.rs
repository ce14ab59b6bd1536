//! `sync -p`: asking which files and hunks to publish.

use std::{
    collections::HashSet,
    io::{self, BufRead, Write},
};

use futures::TryStreamExt;
use mirage_sdk::{
    Approval, ChangeKind, DiffPiece, Hunk, Kind, Result, Review, Workspace, path, whole_files,
};

use super::diff::write_patch;

const HELP: &str = "\
y  publish this
n  leave it staged
a  publish this and the rest of the file
d  leave this and the rest of the file staged
q  ask no more, and publish what has been chosen";

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Yes,
    No,
    All,
    Done,
    Quit,
}

/// Shows part of a diff, and asks about it. The end of the input is `q`.
fn prompt(shown: &[u8], what: &str) -> io::Result<Answer> {
    let mut out = io::stdout().lock();
    write_patch(shown, &mut out)?;
    loop {
        write!(out, "Publish this {what} [y,n,a,d,q,?]? ")?;
        out.flush()?;
        let mut line = String::new();
        let has_ended = io::stdin().lock().read_line(&mut line)? == 0;
        let answer = match line.trim() {
            _ if has_ended => Answer::Quit,
            "y" => Answer::Yes,
            "n" => Answer::No,
            "a" => Answer::All,
            "d" => Answer::Done,
            "q" => Answer::Quit,
            _ => {
                writeln!(out, "{HELP}")?;
                continue;
            }
        };
        writeln!(out)?;
        return Ok(answer);
    }
}

/// A patch in parts, each with its hunk. The file's header goes with the first, and its notes do too.
fn split(patch: &[u8]) -> Vec<(Hunk, Vec<u8>)> {
    let mut header = Vec::new();
    let mut parts = Vec::<(Hunk, Vec<u8>)>::new();
    for line in patch.split_inclusive(|&byte| byte == b'\n') {
        parts.extend(Hunk::parse(line).map(|hunk| (hunk, Vec::new())));
        match parts.last_mut() {
            // A file that becomes a link has two headers, and goes only whole.
            Some(_) if line.starts_with(b"diff --git") => return Vec::new(),
            Some((_, text)) if !line.starts_with(b"#") => text.extend(line),
            _ => header.extend(line),
        }
    }
    if let Some((_, first)) = parts.first_mut() {
        first.splice(..0, header);
    }
    parts
}

/// Asks about one file. It gives what is approved of it, and whether to ask no more.
fn ask_file(file: &DiffPiece) -> io::Result<(Option<Approval>, bool)> {
    let mut approval = Approval { path: file.path.clone(), id: file.id.clone(), hunks: Vec::new() };
    let parts = split(&file.patch);
    if parts.len() < 2 {
        let answer = prompt(&file.patch, "change")?;
        return Ok((
            matches!(answer, Answer::Yes | Answer::All).then_some(approval),
            answer == Answer::Quit,
        ));
    }
    let mut answer = Answer::No;
    for (index, (hunk, text)) in parts.iter().enumerate() {
        if matches!(answer, Answer::Yes | Answer::No) {
            answer = prompt(text, &format!("hunk ({}/{})", index + 1, parts.len()))?;
        }
        approval.hunks.extend(matches!(answer, Answer::Yes | Answer::All).then_some(hunk));
    }
    let is_chosen = !approval.hunks.is_empty();
    if approval.hunks.len() == parts.len() {
        approval.hunks.clear();
    }
    Ok((is_chosen.then_some(approval), answer == Answer::Quit))
}

/// The removals of directories that a diff does not show, and all of whose files are to go.
fn emptied_directories(
    review: &Review,
    shown: &HashSet<String>,
    approvals: &[Approval],
) -> Vec<Approval> {
    let approved: HashSet<_> = approvals.iter().map(|approval| &approval.path).collect();
    let mut staying = HashSet::new();
    for line in &review.changes {
        let change = &line.change;
        if shown.contains(&change.path) && !approved.contains(&change.path) {
            staying.extend(
                [&change.path]
                    .into_iter()
                    .chain(&change.moved_from)
                    .flat_map(|it| path::ancestors(it)),
            );
        }
    }
    let mut emptied = Vec::new();
    for line in &review.changes {
        let change = &line.change;
        let is_removed = change.kind == Kind::Directory && change.change == ChangeKind::Deleted;
        if is_removed && !shown.contains(&change.path) && !staying.contains(&*change.path) {
            emptied.push(Approval {
                path: change.path.clone(),
                id: line.id.clone(),
                hunks: Vec::new(),
            });
        }
    }
    emptied
}

/// What the user approves of the changes at or below `paths`.
pub(super) async fn ask(workspace: &Workspace, paths: &[String]) -> Result<Vec<Approval>> {
    let review = workspace.review(paths.to_vec()).await?;
    // All of it is fetched first, so that the server holds nothing while the user thinks.
    let files: Vec<_> = whole_files(workspace.diff(paths.to_vec()).await?).try_collect().await?;
    let mut approvals = Vec::new();
    for file in &files {
        let (approval, is_last) = tokio::task::block_in_place(|| ask_file(file))?;
        approvals.extend(approval);
        if is_last {
            break;
        }
    }
    if !approvals.is_empty() {
        let shown = files.into_iter().map(|file| file.path).collect();
        approvals.extend(emptied_directories(&review, &shown, &approvals));
    }
    Ok(approvals)
}
