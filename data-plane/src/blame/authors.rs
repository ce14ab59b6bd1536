//! The authors of whole changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use mirage_types::{Author, Identity, Result};

use crate::{
    access::reach,
    files::{Operation, Workspace, states},
    store::{CallId, Cause, FileState, Key, Overlay, SourceFile, Staged, Store},
};

pub(crate) struct Authors {
    /// The calls that made each change, in order.
    pub(crate) calls: Vec<Vec<CallId>>,
    pub(crate) known: BTreeMap<CallId, Author>,
}

fn key_of(change: &Staged) -> Key {
    change.entry.inode().map_or_else(|| Key::Path(change.path.clone()), Key::Inode)
}

/// Whether a change itself says which calls have made it. One of a mode, or one through FUSE, does not.
fn names_its_calls(change: &Staged) -> bool {
    !change.jobs().is_empty() && change.jobs().iter().all(|job| job.call().is_some())
}

pub(crate) fn of_changes(overlay: &Overlay<'_>, changes: &[&Staged]) -> Result<Authors> {
    let silent: Vec<_> =
        changes.iter().filter(|it| !names_its_calls(it)).map(|it| key_of(it)).collect();
    let writes = overlay.writes_of(&silent)?;
    let mut calls = Vec::new();
    for change in changes {
        let mut own: BTreeSet<_> = change.jobs().iter().filter_map(|job| job.call()).collect();
        let mut causes = writes.get(&key_of(change)).into_iter().flatten();
        own.extend(
            causes.find_map(
                |(_, cause)| if let Cause::Call(call) = cause { Some(call) } else { None },
            ),
        );
        calls.push(Vec::from_iter(own));
    }
    let known = overlay.authors(&calls.iter().flatten().copied().collect())?;
    Ok(Authors { calls, known })
}

/// Who last changed something that is staged, and when. It has no script.
pub(crate) fn of_change(overlay: &Overlay<'_>, change: &Staged) -> Result<Author> {
    let Authors { calls, mut known } = of_changes(overlay, &[change])?;
    let last =
        calls.iter().flatten().last().and_then(|call| known.remove(call)).unwrap_or_default();
    let time = last.time.or(change.inode.as_ref().and_then(|inode| inode.modified));
    Ok(Author { time, script: String::new(), ..last })
}

/// The same for a source's file that was written at `time`. Only a sync says by whom.
pub(crate) fn of_source(
    workspace: &Workspace,
    file: &SourceFile,
    time: Option<Timestamp>,
) -> Result<Author> {
    let store = workspace.store();
    let history = store.history_of_file(&workspace.owner().tenant, file)?;
    let Some(landed) = history.first().filter(|it| it.after.version() == Some(&file.version))
    else {
        return Ok(Author::at(time));
    };
    let record = store.publication_record(landed.publication)?.unwrap_or_default();
    let author = record.authors.into_iter().find(|it| Some(CallId(it.id)) == landed.record.author);
    let time = record.approver.time;
    Ok(Author { time, script: String::new(), ..author.unwrap_or(record.approver) })
}

/// The same for whatever a branch has at a path.
pub(crate) fn at_path(
    op: &Operation<'_>,
    overlay: &Overlay<'_>,
    path: &str,
    file: Option<&FileState>,
) -> Result<Author> {
    if let Some(change) = states::staged(op, overlay, path)? {
        return of_change(overlay, &change);
    }
    Ok(Author::at(file.and_then(|file| file.modified)))
}

/// Takes the scripts from authors whose workspace the caller does not reach.
pub(crate) fn screen<'a>(
    store: &Store,
    caller: &Identity,
    authors: impl IntoIterator<Item = &'a mut Author>,
) {
    if caller.workspaces.is_empty() {
        return;
    }
    let mut reached = HashMap::new();
    for author in authors {
        let is_reached = reached
            .entry(author.workspace.clone())
            .or_insert_with(|| reach::find_or_former(store, caller, &author.workspace).is_ok());
        if !*is_reached {
            author.script.clear();
        }
    }
}
