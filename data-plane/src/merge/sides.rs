//! What a fork has changed, and what each change started from.

use std::collections::{BTreeMap, HashMap, HashSet};

use mirage_types::{Errno, Kind, Printable, Result};

use super::bases::{Ancestry, Shared};
use crate::{
    files::{Flow, Frozen, Operation, changes::Scope, facts::gather, states},
    store::{Cause, FileState, InodeId, Key, Overlay, Record, Staged},
};

/// A change that both sides had, and that the fork has taken back.
struct Cleared {
    was_new: bool,
    origin: Option<String>,
}

/// A path that a fork has written.
pub(super) struct Item {
    pub(super) base: Option<FileState>,
    /// The inode that the base is in the workspace, if it is known to be one.
    pub(super) our_inode: Option<InodeId>,
    pub(super) theirs: Option<FileState>,
    pub(super) staged: Option<Staged>,
    cleared: Option<Cleared>,
    /// Whether `theirs` is what the fork had when it cleared the path, and not what its source has now.
    is_reversal: bool,
    /// The path whose base the fork has moved here.
    pub(super) moved_from: Option<String>,
}

impl Item {
    /// Whether the fork has published its change here, or has dropped it.
    pub(super) fn shows_source(&self) -> bool {
        self.staged.is_none() && !self.is_reversal
    }
}

pub(super) type Items = BTreeMap<String, Item>;

/// Whether the fork has taken back a change that both had, so that it has nothing staged or published there.
fn has_cleared(theirs: &Overlay<'_>, path: &str, shared: &Shared) -> Result<bool> {
    if theirs.at_path(path)? != Record::Clear {
        return Ok(false);
    }
    let writes = theirs.writes_of(&[Key::Path(path.to_owned())])?;
    let mut later = writes.into_values().flatten().take_while(|(at, _)| *at > shared.since);
    Ok(later.all(|(_, cause)| cause != Cause::Publication))
}

/// Finds the new files that the fork has removed, and the moves that it has undone.
///
/// Neither leaves anything staged, so once the workspace has published such a change, the fork shows it again.
fn find_reversals(items: &mut Items) {
    let mut moves_back = BTreeMap::new();
    for (path, item) in items.iter() {
        let Some(Cleared { was_new: true, origin: Some(origin) }) = &item.cleared else { continue };
        let has_same_bytes = item.base.as_ref().is_some_and(|base| base.content.is_none());
        if has_same_bytes && items.get(origin).is_some_and(|it| it.cleared.is_some()) {
            moves_back.insert(origin.clone(), path.clone());
        }
    }
    // After a reset, a new file may hold the only copy of what a published change has replaced.
    let is_reset = |(path, item): (&String, &Item)| {
        item.cleared.as_ref().is_some_and(|it| !it.was_new) && !moves_back.contains_key(path)
    };
    if items.iter().any(is_reset) {
        return;
    }
    for item in items.values_mut().filter(|item| item.cleared.is_some()) {
        item.theirs = None;
        item.is_reversal = true;
    }
    for (old_name, new_name) in moves_back {
        let file = items[&new_name].base.clone();
        items.entry(old_name).and_modify(|item| item.theirs = file);
    }
}

fn item(
    op: &Operation<'_>,
    fork: &Frozen,
    theirs: &Overlay<'_>,
    ancestry: &Ancestry<'_>,
    path: &str,
) -> Flow<Option<Item>> {
    let staged = states::staged(op, theirs, path)?;
    if staged.as_ref().is_some_and(|staged| staged.is_scratch) {
        return Ok(None);
    }
    let mut cleared = None;
    let (base, our_inode) = match (ancestry.shared(op, path)?, &staged) {
        (Some(shared), _) => {
            if has_cleared(theirs, path, &shared)? {
                if !shared.was_staged {
                    return Ok(None);
                }
                cleared = Some(Cleared { was_new: shared.was_new, origin: shared.origin });
            }
            (shared.file, shared.our_inode)
        }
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
    Ok(Some(Item {
        base,
        our_inode,
        theirs: file,
        staged,
        cleared,
        is_reversal: false,
        moved_from: None,
    }))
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
    find_reversals(&mut items);
    find_moves(&mut items);
    narrow(&mut items, |path| scope.is_none_or(|scope| scope.covers(path)));
    items.retain(|_, item| item.base != item.theirs || item.shows_source());
    for (path, item) in &items {
        check(op, fork, path, item).map_err(|error| error.about(Printable(path)))?;
    }
    Ok(items)
}
