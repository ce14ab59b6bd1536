//! Ids for changes, and choosing those that have been approved.
//!
//! An id is a digest of what a sync would act on: the path, the base, and the inode with its stamp, which is
//! new at each change. So an id that still fits proves that nothing has been written since it was shown.

use std::collections::{BTreeMap, HashMap};

use data_encoding::HEXLOWER;
use mirage_types::{Approval, Choice, Errno, Error, Hunk, Kind, Printable, Result, Stat, path};
use sha2::{Digest, Sha256};

use super::repositories;
use crate::{
    files::{
        Operation,
        changes::{self, Scope},
    },
    store::{Base, InodeId, Revision, Staged, json},
};

/// Tells one state of a change from all others, whatever becomes of its base.
pub(super) type Mark = Option<(InodeId, Revision)>;

pub(super) fn mark(change: &Staged) -> Mark {
    change.inode.as_ref().map(|inode| (inode.id, inode.stamp))
}

pub(super) fn digest(text: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(text)[..16])
}

pub(super) fn id_of<'a>(changes: impl IntoIterator<Item = &'a Staged>) -> Result<String> {
    let facts = |change: &'a Staged| {
        let origin = change.inode.as_ref().and_then(|inode| inode.origin.as_ref());
        (&change.path, &change.entry.base, change.entry.source_mode, mark(change), origin)
    };
    Ok(digest(json(&Vec::from_iter(changes.into_iter().map(facts)))?))
}

/// The delete of the name that a change was moved from, if the two are shown as one.
pub(super) fn other_half(op: &Operation<'_>, change: &Staged) -> Result<Option<Staged>> {
    changes::moved_from(op, change)?.map(|(path, entry)| changes::load(op, path, entry)).transpose()
}

/// The changes that are to be published.
pub(super) struct Chosen {
    /// By their paths.
    pub(super) changes: BTreeMap<String, Staged>,
    /// For those of which only some hunks are.
    pub(super) hunks: BTreeMap<String, Vec<Hunk>>,
    /// The id of all the changes in the scope.
    pub(super) scope_id: String,
}

impl Chosen {
    /// Names exactly what would be published.
    pub(super) fn id(&self) -> Result<String> {
        Ok(digest(id_of(self.changes.values())? + &json(&self.hunks)?))
    }
}

pub(super) fn outdated(what: impl std::fmt::Display) -> Error {
    Errno::Stale.because(format_args!("{what}, so nothing is published: review it again"))
}

/// The changes that each id of a review or a diff stands for.
fn by_id(
    op: &Operation<'_>,
    scope: &Scope,
    all: &[Staged],
) -> Result<HashMap<String, Vec<Staged>>> {
    let mut groups = Vec::new();
    let mut folded = BTreeMap::<&str, Vec<Staged>>::new();
    for change in all {
        groups.push(vec![change.clone()]);
        groups.extend(other_half(op, change)?.map(|half| vec![change.clone(), half]));
        if let Some(top) = repositories::folded_into(change, scope) {
            folded.entry(top).or_default().push(change.clone());
        }
    }
    groups
        .into_iter()
        .chain(folded.into_values())
        .map(|group| Ok((id_of(&group)?, group)))
        .collect()
}

/// The new directories that chosen changes lie in. Without them the source would make more open ones.
fn directories_above(op: &Operation<'_>, chosen: &BTreeMap<String, Staged>) -> Result<Vec<Staged>> {
    let written = chosen.values().filter(|change| change.inode.is_some());
    let mut above: Vec<_> =
        written.flat_map(|change| path::ancestors(&change.path).skip(1)).collect();
    above.sort_unstable();
    above.dedup();
    let mut directories =
        changes::changes(op, &Scope::Paths(above.into_iter().map(str::to_owned).collect()))?;
    let usual_mode = Stat::of(Kind::Directory).mode;
    directories.retain(|it| {
        let is_no_more_open = it.inode.as_ref().is_some_and(|inode| inode.mode & !usual_mode == 0);
        it.is_directory() && it.entry.base == Base::Absent && is_no_more_open
    });
    Ok(directories)
}

/// The changes in a scope that a choice names. It is `ESTALE` if they are not as they were shown.
pub(super) fn choose(op: &Operation<'_>, scope: &Scope, choice: &Choice) -> Result<Chosen> {
    let all = changes::changes(op, scope)?;
    let mut chosen =
        Chosen { changes: BTreeMap::new(), hunks: BTreeMap::new(), scope_id: id_of(&all)? };
    if choice.expect.as_ref().is_some_and(|id| *id != chosen.scope_id) {
        return Err(outdated("the staged changes are not those of that id"));
    }
    let by_path = |change: Staged| (change.path.clone(), change);
    if choice.approvals.is_empty() {
        chosen.changes.extend(all.into_iter().map(by_path));
        return Ok(chosen);
    }
    let groups = by_id(op, scope, &all)?;
    for Approval { path, id, hunks } in &choice.approvals {
        let Some(group) = groups.get(id) else {
            return Err(outdated(format_args!(
                "{} has changed since it was shown",
                Printable(path)
            )));
        };
        if !hunks.is_empty() {
            chosen.hunks.entry(group[0].path.clone()).or_default().extend(hunks);
        }
        chosen.changes.extend(group.iter().cloned().map(by_path));
    }
    let directories = directories_above(op, &chosen.changes)?;
    chosen.changes.extend(directories.into_iter().map(by_path));
    Ok(chosen)
}
