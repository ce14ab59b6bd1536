//! What is staged for publishing.

use std::collections::BTreeMap;

use mirage_types::{Errno, Error, Kind, Printable, Result, path};

use super::{Flow, Operation, handles, resolve, scratch, staging};
use crate::store::{Entry, ExecId, Overlay, Staged};

/// The paths that a call covers.
pub(crate) enum Scope {
    /// These, and all below them.
    Trees(Vec<String>),
    /// Just these.
    Paths(Vec<String>),
}

impl Scope {
    pub(crate) fn all() -> Self {
        Self::Trees(vec!["/".to_owned()])
    }

    /// That of a call which names these paths, or none for all.
    pub(crate) fn of(op: &Operation<'_>, paths: &[String]) -> Flow<Self> {
        if paths.is_empty() {
            return Ok(Self::all());
        }
        paths.iter().map(|path| resolve::real_path(op, path)).collect::<Flow<_>>().map(Self::Trees)
    }

    /// As [`Scope::of`], but a path that names nothing is taken for a mistake.
    pub(crate) fn of_existing(op: &Operation<'_>, paths: &[String]) -> Flow<Self> {
        Self::checked(op, paths, |_| Ok(false))
    }

    /// As [`Scope::of_existing`], but it is enough that the workspace has looked for the path.
    pub(crate) fn of_known(op: &Operation<'_>, paths: &[String]) -> Flow<Self> {
        Self::checked(op, paths, |top| Ok(op.tx.known_version(top)?.is_some()))
    }

    fn checked(
        op: &Operation<'_>,
        paths: &[String],
        counts: impl Fn(&str) -> Result<bool>,
    ) -> Flow<Self> {
        let scope = Self::of(op, paths)?;
        for (top, given) in scope.tops().iter().zip(paths) {
            if !counts(top)? && !resolve::has_existed(op, top)? {
                return Err(Error::from(Errno::NotFound).about(Printable(given)).into());
            }
        }
        Ok(scope)
    }

    pub(crate) fn covers(&self, path: &str) -> bool {
        match self {
            Self::Trees(tops) => tops.iter().any(|top| path::below(top, path).is_some()),
            Self::Paths(paths) => paths.iter().any(|own| own == path),
        }
    }

    pub(crate) fn tops(&self) -> &[String] {
        let (Self::Trees(tops) | Self::Paths(tops)) = self;
        tops
    }
}

/// A path's entry, with the inode that it names.
pub(crate) fn load(op: &Operation<'_>, path: String, entry: Entry) -> Result<Staged> {
    load_from(op, &op.overlay, path, entry)
}

/// The same, from any state of any branch.
pub(crate) fn load_from(
    op: &Operation<'_>,
    overlay: &Overlay<'_>,
    path: String,
    entry: Entry,
) -> Result<Staged> {
    let inode = entry.inode().map(|id| overlay.inode(id)).transpose()?;
    let staged = Staged {
        path,
        entry,
        inode,
        is_rename: false,
        has_landed: false,
        publication: None,
        is_scratch: false,
    };
    Ok(Staged { is_scratch: scratch::is_scratch(op, &staged), ..staged })
}

/// Up to `limit` entries in a scope that come after `after`, in the order of their paths. What is on a
/// `memory` mount is left out.
pub(crate) fn entries_after(
    op: &Operation<'_>,
    scope: &Scope,
    after: &str,
    limit: usize,
) -> Result<Vec<Staged>> {
    let mut found = BTreeMap::new();
    for top in scope.tops() {
        if top.as_str() > after && op.mounts.published(top).is_some() {
            found.extend(op.overlay.entry(top)?.map(|entry| (top.clone(), entry)));
        }
        if matches!(scope, Scope::Paths(_)) {
            continue;
        }
        let mut scan = op.overlay.below(top);
        scan.skip_to(after);
        let mut count = 0;
        while count < limit
            && let Some((path, entry)) = scan.next().transpose()?
        {
            if op.mounts.published(&path).is_some() {
                found.insert(path, entry);
                count += 1;
            }
        }
    }
    found.into_iter().take(limit).map(|(path, entry)| load(op, path, entry)).collect()
}

/// All the entries in a scope, likewise.
pub(crate) fn entries(op: &Operation<'_>, scope: &Scope) -> Result<Vec<Staged>> {
    entries_after(op, scope, "", usize::MAX)
}

/// Those of them that their source lacks.
pub(crate) fn changes(op: &Operation<'_>, scope: &Scope) -> Result<Vec<Staged>> {
    let mut all = entries(op, scope)?;
    all.retain(Staged::is_change);
    Ok(all)
}

/// The path that a change was moved from, if nothing else is staged there.
pub(crate) fn moved_from(op: &Operation<'_>, change: &Staged) -> Result<Option<(String, Entry)>> {
    let Some(inode) = &change.inode else { return Ok(None) };
    Ok(staging::left_behind(op, inode)?.filter(|(_, entry)| entry.names.is_none()))
}

/// The unpublished names of what a path's base was moved to.
pub(crate) fn destinations(op: &Operation<'_>, entry: &Entry) -> Result<Vec<Staged>> {
    let Some(id) = entry.moved_to else { return Ok(Vec::new()) };
    let Some(inode) = op.overlay.find_inode(id)? else { return Ok(Vec::new()) };
    changes(op, &Scope::Paths(inode.paths))
}

/// For each handle that has a change open for writing, the script that it belongs to, if any.
pub(crate) fn writers_of(op: &Operation<'_>, change: &Staged) -> Result<Vec<Option<ExecId>>> {
    match &change.inode {
        Some(inode) if inode.kind == Kind::File => handles::writers(op, inode.id),
        _ => Ok(Vec::new()),
    }
}
