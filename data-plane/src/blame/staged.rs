//! The staged versions of a file.

use std::collections::BTreeSet;

use mirage_types::{Errno, Kind, Result};

use super::trace::{Credit, Step};
use crate::{
    files::{Flow, Operation, states, texts::Text},
    store::{CallId, Cause, Entry, FileState, Inode, Key, Overlay, Revision},
};

/// The lines of older versions have no known author.
const MAX_STEPS: usize = 200;

pub(super) struct Trail {
    /// From the latest back.
    pub(super) steps: Vec<Step>,
    /// The source's file that the oldest of them was made from.
    pub(super) start: Option<FileState>,
}

/// The last call that wrote an inode, and the revision before it began to.
fn last_write(overlay: &Overlay<'_>, inode: &Inode) -> Result<(Cause, Revision)> {
    let key = Key::Inode(inode.id);
    let writes = overlay.writes_of(std::slice::from_ref(&key))?.remove(&key).unwrap_or_default();
    let run = writes.chunk_by(|(_, a), (_, b)| a == b && matches!(a, Cause::Call(_))).next();
    let &(first, cause) = run.and_then(<[_]>::last).ok_or(Errno::Stale)?;
    Ok((cause, first.previous()))
}

/// The call that made `inode` from `before`, unless rows between the two have been collected.
fn writer(inode: &Inode, before: Option<&Inode>, cause: Cause) -> Option<CallId> {
    let none = BTreeSet::new();
    let mut new = inode.writers.difference(before.map_or(&none, |it| &it.writers));
    let by_cause = if let Cause::Call(call) = cause { Some(call) } else { None };
    match (new.next(), new.next()) {
        (_, Some(_)) => None,
        (Some(job), None) => job.call().or(by_cause),
        (None, None) => by_cause,
    }
}

/// What the source had where a file began, be that under another name.
fn base_of(
    op: &Operation<'_>,
    overlay: &Overlay<'_>,
    inode: &Inode,
    path: &str,
) -> Result<Option<FileState>> {
    let path = inode.origin.as_deref().unwrap_or(path);
    let entry: Option<Entry> = overlay.entry(path)?;
    let mount = op.mounts.of(path)?;
    Ok(entry
        .and_then(|entry| states::of_base(mount, path, &entry))
        .filter(|base| base.kind == Kind::File))
}

pub(super) fn trail(op: &Operation<'_>, overlay: &Overlay<'_>, path: &str) -> Flow<Trail> {
    let mut steps = Vec::new();
    let Some(mut inode) = states::staged(op, overlay, path)?.and_then(|staged| staged.inode) else {
        let start = states::current(op, overlay, path)?.ok_or(Errno::NotFound)?;
        return Ok(Trail { steps, start: Some(start) });
    };
    let mut state = overlay.clone();
    let mut path = path.to_owned();
    while steps.len() < MAX_STEPS && inode.kind == Kind::File {
        let file = states::of_inode(op, &inode)?;
        let Some(content) = file.content else { return Ok(Trail { steps, start: Some(file) }) };
        let text = Some(Text::Stored(content));
        if let Some(stored) = op.tx.line_authors(&content)? {
            steps.push(Step { text, credit: Credit::Stored(stored) });
            return Ok(Trail { steps, start: None });
        }
        let (cause, revision) = last_write(&state, &inode)?;
        let earlier = state.at(revision);
        // An editor may have put a new file in the old one's place.
        let before = match earlier.find_inode(inode.id)? {
            Some(same) => Some(same),
            None => states::staged(op, &earlier, &path)?.and_then(|staged| staged.inode),
        };
        let calls = BTreeSet::from_iter(writer(&inode, before.as_ref(), cause));
        let author = overlay.authors(&calls)?.into_values().next();
        steps.push(Step { text, credit: author.map_or(Credit::Unknown, Credit::Author) });
        let Some(before) = before else {
            return Ok(Trail { steps, start: base_of(op, &state, &inode, &path)? });
        };
        if let Some(name) = before.paths.first().filter(|_| !before.paths.contains(&path)) {
            path.clone_from(name);
        }
        inode = before;
        state = earlier;
    }
    steps.push(Step { text: None, credit: Credit::Unknown });
    Ok(Trail { steps, start: None })
}
