//! What a fork has changed, and what each change started from.

use std::collections::{BTreeMap, HashMap, HashSet};

use mirage_types::{Errno, Kind, Printable, Result};

use super::bases::{Ancestry, Shared};
use crate::{
    files::{Flow, Frozen, Operation, changes::Scope, facts::gather, states},
    store::{FileState, InodeId, Key, Overlay, Staged},
};

/// A path that a fork has written.
pub(super) struct Item {
    pub(super) base: Option<FileState>,
    /// The inode that the base is in the workspace, if it is known to be one.
    pub(super) our_inode: Option<InodeId>,
    pub(super) theirs: Option<FileState>,
    /// `None` if the fork shows its source there.
    pub(super) staged: Option<Staged>,
    /// The path whose base the fork has moved here.
    pub(super) moved_from: Option<String>,
}

pub(super) type Items = BTreeMap<String, Item>;

/// Whether the fork showed its source at the last merge, and has not written there since.
fn is_settled(theirs: &Overlay<'_>, path: &str, shared: &Shared) -> Result<bool> {
    if shared.was_staged {
        return Ok(false);
    }
    let writes = theirs.writes_of(&[Key::Path(path.to_owned())])?;
    Ok(writes.into_values().flatten().all(|(revision, _)| revision <= shared.since))
}

fn item(
    op: &Operation<'_>,
    fork: &Frozen,
    theirs: &Overlay<'_>,
    ancestry: &Ancestry<'_>,
    path: &str,
) -> Flow<Option<Item>> {
    let staged = states::staged(op, theirs, path)?;
    if staged.as_ref().is_some_and(|staged| staged.is_scratch && !staged.entry.is_whiteout()) {
        return Ok(None);
    }
    let (base, our_inode) = match (ancestry.shared(op, path)?, &staged) {
        (Some(shared), None) if is_settled(theirs, path, &shared)? => return Ok(None),
        (Some(shared), _) => (shared.file, shared.our_inode),
        (None, Some(staged)) => {
            let mount = fork.workspace.mounts().of(path)?;
            (states::of_base(mount, path, &staged.entry), None)
        }
        (None, None) => return Ok(None),
    };
    let mut file = states::current(op, theirs, path)?;
    let follows_source = staged.iter().flat_map(|it| &it.inode).any(|inode| inode.follows_source);
    if let (Some(file), Some(base)) = (&mut file, &base)
        && follows_source
        && base.inode.is_none()
    {
        // It has changed no byte, whatever its source has come to have.
        file.source.clone_from(&base.source);
    }
    Ok(Some(Item { base, our_inode, theirs: file, staged, moved_from: None }))
}

/// Notes which items are files under a new name.
fn find_moves(items: &mut Items) {
    let inode = |file: &Option<FileState>| file.as_ref().and_then(|file| file.inode);
    let mut old_names = HashMap::new();
    for (path, item) in items.iter() {
        let is_file = item.base.as_ref().is_some_and(|base| base.kind != Kind::Directory);
        let source_went_to = item.staged.as_ref().and_then(|staged| staged.entry.moved_to);
        if let Some(id) = inode(&item.base).or(source_went_to)
            && is_file
            && Some(id) != inode(&item.theirs)
        {
            old_names.insert(id, path.clone());
        }
    }
    for (path, item) in items {
        if let Some(id) = inode(&item.theirs).filter(|&id| Some(id) != inode(&item.base)) {
            item.moved_from = old_names.remove(&id).filter(|from| from != path);
        }
    }
}

/// Leaves the items in a scope, and the other names of those that were moved.
fn narrow(items: &mut Items, is_wanted: impl Fn(&str) -> bool) {
    let mut wanted: HashSet<String> =
        items.keys().filter(|path| is_wanted(path)).cloned().collect();
    let moves: Vec<_> = items
        .iter()
        .filter_map(|(to, item)| Some([item.moved_from.clone()?, to.clone()]))
        .collect();
    loop {
        let count = wanted.len();
        for names in &moves {
            if names.iter().any(|name| wanted.contains(name)) {
                wanted.extend(names.iter().cloned());
            }
        }
        if wanted.len() == count {
            return items.retain(|path, _| wanted.contains(path));
        }
    }
}

/// Refuses a path that is not the same file in both workspaces, or that is half written.
fn check(op: &Operation<'_>, fork: &Frozen, path: &str, item: &Item) -> Result<()> {
    let ours = op.mounts.find(path).map(|mount| mount.file(path, ""));
    if ours != fork.workspace.mounts().find(path).map(|mount| mount.file(path, "")) {
        return Err(Errno::Invalid.because("the two workspaces have different mounts there"));
    }
    if item.theirs.iter().flat_map(|file| file.inode).any(|id| fork.open_files.contains(&id)) {
        return Err(Errno::Busy.because("the fork has it open for writing"));
    }
    Ok(())
}

/// What a fork has written in a scope. With none, that is all but `/tmp`.
pub(super) fn items(
    op: &Operation<'_>,
    fork: &Frozen,
    theirs: &Overlay<'_>,
    ancestry: &Ancestry<'_>,
    scope: Option<&Scope>,
) -> Flow<Items> {
    let mut paths = states::paths_of(theirs, theirs.keys_since(&ancestry.common)?)?;
    paths.extend(ancestry.merged_paths(op)?);
    let mounts = fork.workspace.mounts();
    let is_named = |path: &str| scope.is_some_and(|it| it.covers(path) && !it.covers("/"));
    paths.retain(|path| mounts.find(path).is_some() && !mounts.hides(path));
    paths.retain(|path| !mounts.is_temporary(path) || is_named(path));
    let mut items = Items::new();
    for (path, item) in
        paths.iter().zip(gather(&paths, |path| item(op, fork, theirs, ancestry, path))?)
    {
        items.extend(
            item.map_err(|error| error.about(Printable(path)))?.map(|item| (path.clone(), item)),
        );
    }
    find_moves(&mut items);
    narrow(&mut items, |path| scope.is_none_or(|scope| scope.covers(path)));
    items.retain(|_, item| item.base != item.theirs || item.staged.is_none());
    for (path, item) in &items {
        check(op, fork, path, item).map_err(|error| error.about(Printable(path)))?;
    }
    Ok(items)
}
