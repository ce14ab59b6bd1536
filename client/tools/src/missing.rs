//! The name that a model may have meant, when a file is missing.

use futures::TryStreamExt;
use mirage_sdk::{Errno, Error, Printable, WalkOptions, Workspace, path};

/// How many entries of a directory are looked at.
const MAX_ENTRIES: usize = 5000;

/// How alike two names must be, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.75;

/// A name without what a model does not see, or does not copy.
fn plain(name: &str) -> String {
    name.replace(char::is_whitespace, " ").to_lowercase()
}

async fn nearest(workspace: &Workspace, wanted: &str) -> Option<String> {
    let (directory, name) = path::split(wanted);
    let name = plain(name);
    let options = WalkOptions { max_depth: Some(1), kinds_only: true, peek: true, seen: None };
    let mut batches = workspace.walk_with(directory, options).await.ok()?;
    let mut entries = Vec::new();
    while entries.len() < MAX_ENTRIES
        && let Some(batch) = batches.try_next().await.ok()?
    {
        for entry in batch {
            entries.push((strsim::normalized_levenshtein(&plain(&entry.path), &name), entry.path));
        }
    }
    let (likeness, best) = entries.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let found = path::join(directory, &best);
    (likeness >= LEAST_LIKENESS && found != wanted).then_some(found)
}

/// An error about a path, with a near name if there is no such file.
pub(crate) async fn explain(workspace: &Workspace, wanted: &str, error: Error) -> Error {
    let error = error.about(wanted);
    if error.errno() != Errno::NotFound {
        return error;
    }
    let Some(found) = nearest(workspace, &path::normalize(wanted)).await else { return error };
    let remark = match found.chars().find(|c| c.is_whitespace() && *c != ' ') {
        Some(space) => format!(" It has U+{:04X} in place of a space.", u32::from(space)),
        None => String::new(),
    };
    Errno::NotFound.because(format_args!("{error}. Did you mean {}?{remark}", Printable(&found)))
}
