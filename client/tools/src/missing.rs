//! The name that a model may have meant, when a file is missing.

use futures::TryStreamExt;
use mirage_sdk::{Errno, Error, Printable, WalkOptions, Workspace, path};

/// How many entries of a directory are looked at.
const MAX_ENTRIES: usize = 5000;

/// How alike two names must be, from 0 to 1.
const LEAST_LIKENESS: f64 = 0.75;

/// A name without the differences that a model does not notice: letter case, and the kind of a space.
fn folded(name: &str) -> String {
    name.replace(char::is_whitespace, " ").to_lowercase()
}

/// The first names in a directory, or `None` if it cannot be listed.
async fn names_in(workspace: &Workspace, directory: &str) -> Option<Vec<String>> {
    let options = WalkOptions { max_depth: Some(1), kinds_only: true, peek: true, seen: None };
    let mut batches = workspace.walk_with(directory, options).await.ok()?;
    let mut names = Vec::new();
    while names.len() < MAX_ENTRIES
        && let Some(batch) = batches.try_next().await.ok()?
    {
        names.extend(batch.into_iter().map(|entry| entry.path));
    }
    Some(names)
}

/// The path in the same directory that is most like `wanted`, if one is alike enough.
async fn nearest(workspace: &Workspace, wanted: &str) -> Option<String> {
    let (directory, wanted_name) = path::split(wanted);
    let wanted_name = folded(wanted_name);
    let mut best_name = None;
    let mut best_likeness = LEAST_LIKENESS;
    for name in names_in(workspace, directory).await? {
        let likeness = strsim::normalized_levenshtein(&folded(&name), &wanted_name);
        if likeness >= best_likeness {
            best_name = Some(name);
            best_likeness = likeness;
        }
    }
    let found = path::join(directory, &best_name?);
    (found != wanted).then_some(found)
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
