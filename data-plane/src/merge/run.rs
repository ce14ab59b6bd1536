//! One merge, from freezing its forks to noting who wrote what.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Author, Errno, MergeConflict, Merged, Resolution, Result};

use super::{
    bases::{self, Ancestry},
    file::Unstored,
    fork::{Clash, Decider, Decision},
    sides::{self, Items},
};
use crate::{
    blame::{self, View, authors},
    files::{
        Flow, Frozen, Operation, Workspace, changes::Scope, knowledge, placing, staging, states,
        texts::Text,
    },
    lines::Side,
    store::{BranchId, CallId, Content, InodeId, Lock, MergePoint, Overlay, Record, Revision},
};

pub(crate) const MAX_FORKS: usize = 100;

/// How many paths and conflicts an answer names.
const NAMED: usize = 1000;

pub(crate) struct Request<'a> {
    /// Each as the caller has named it.
    pub(crate) forks: &'a [(String, Workspace)],
    pub(crate) paths: &'a [String],
    pub(crate) resolution: Resolution,
    pub(crate) id: &'a str,
}

/// The files that a merged one was made from.
struct Parents {
    ours: String,
    /// Each with the index of its fork.
    theirs: Vec<(usize, String)>,
}

/// What an attempt has gathered from the forks so far.
#[derive(Default)]
struct Merging {
    favoured: Option<Side>,
    unstored: Unstored,
    conflicts: Vec<MergeConflict>,
    authors: BTreeMap<CallId, Author>,
    parents: BTreeMap<InodeId, Parents>,
    /// The workspace's head before it.
    start: Revision,
    /// The contents whose lines have several authors.
    mixed: Vec<(Content, Parents)>,
}

/// Drops what is staged at a path, in favour of what a fork has left at the source.
fn give_way(op: &mut Operation<'_>, theirs: &Overlay<'_>, path: &str) -> Result<()> {
    let Some(entry) = op.overlay.entry(path)? else { return Ok(()) };
    staging::detach(op, path, Some(&entry))?;
    op.tx.forget_conflict(path);
    if let Record::Published(left) = theirs.at_path(path)? {
        knowledge::note_published(op, path, &left)?;
    }
    op.set_path(path, Record::Clear)
}

impl Merging {
    /// Who last changed a path of the workspace, perhaps in an earlier fork of this merge.
    fn our_author(&self, op: &Operation<'_>, path: &str) -> Flow<Author> {
        let staged = states::staged(op, &op.overlay, path)?;
        let last_call = staged.iter().flat_map(|it| it.jobs()).filter_map(|job| job.call()).max();
        if let Some(author) = last_call.and_then(|call| self.authors.get(&call)) {
            return Ok(author.clone());
        }
        let file = states::current(op, &op.overlay, path)?;
        Ok(authors::at_path(op, &op.overlay, path, file.as_ref())?)
    }

    fn note_conflict(
        &mut self,
        op: &Operation<'_>,
        name: &str,
        theirs: &Overlay<'_>,
        clash: Clash,
    ) -> Flow<()> {
        if self.conflicts.len() < NAMED {
            self.conflicts.push(MergeConflict {
                ours: self.our_author(op, &clash.our_path)?,
                theirs: authors::at_path(op, theirs, &clash.path, None)?,
                path: clash.path,
                fork: name.to_owned(),
                reason: clash.reason,
            });
        }
        Ok(())
    }

    /// Carries out a decision, and gives the paths that something is in the way of.
    fn apply(
        &mut self,
        op: &mut Operation<'_>,
        theirs: &Overlay<'_>,
        decision: &Decision,
    ) -> Flow<Vec<String>> {
        for path in &decision.dropped {
            give_way(op, theirs, path)?;
        }
        let blocked = placing::apply(op, &decision.plan)?;
        for put in &decision.plan.puts {
            let inode = states::staged(op, &op.overlay, &put.path)?.and_then(|staged| staged.inode);
            if let Some(text @ (Text::Source(..) | Text::Merged(_))) = &put.bytes
                && let Some(log) = inode.and_then(|inode| inode.content.log)
            {
                self.unstored.insert(log, text.clone());
            }
        }
        Ok(blocked)
    }

    /// Notes what the next merge of a fork starts from, and what its files were made from.
    fn note_merged(
        &mut self,
        op: &mut Operation<'_>,
        index: usize,
        (fork, revision): (BranchId, Revision),
        items: Items,
        decision: &Decision,
    ) -> Result<()> {
        for (path, item) in items {
            let destination = decision.destinations.get(&path);
            let became = op
                .overlay
                .entry(destination.map_or(&path, |it| &it.path))?
                .and_then(|entry| entry.inode());
            if let (Some(id), Some(destination), Some(_)) = (became, destination, &item.theirs) {
                let new = || Parents { ours: destination.came_from.clone(), theirs: Vec::new() };
                self.parents.entry(id).or_insert_with(new).theirs.push((index, path.clone()));
            }
            if item.base != item.theirs {
                let became = became.filter(|_| item.theirs.is_some());
                let point = bases::point_of(op, revision, item.theirs, item.staged.as_ref());
                bases::note(op, fork, path, MergePoint { became, ..point })?;
            }
        }
        Ok(())
    }

    fn add_fork(
        &mut self,
        op: &mut Operation<'_>,
        index: usize,
        (name, fork): (&str, &Frozen),
        scope: Option<&Scope>,
    ) -> Flow<()> {
        let theirs = fork.open(op)?;
        let ancestry = Ancestry::of(op, &theirs)?;
        let items = sides::items(op, fork, &theirs, &ancestry, scope)?;
        let mut decision =
            Decider { op, items: &items, unstored: &self.unstored, favoured: self.favoured }
                .decide()?;
        for clash in std::mem::take(&mut decision.clashes) {
            if self.favoured.is_none() {
                self.note_conflict(op, name, &theirs, clash)?;
            }
        }
        for path in self.apply(op, &theirs, &decision)? {
            let reason =
                "one side has a file where the other has a directory: move or remove one of them"
                    .to_owned();
            self.note_conflict(op, name, &theirs, Clash { our_path: path.clone(), path, reason })?;
        }
        let jobs = items.values().flat_map(|item| &item.staged).flat_map(|staged| staged.jobs());
        let calls: BTreeSet<_> = jobs.filter_map(|job| job.call()).collect();
        self.authors.extend(theirs.authors(&calls)?);
        let mounts = fork.workspace.mounts();
        let is_merged = |path: &str| match scope {
            Some(scope) if !scope.covers("/") => scope.covers(path),
            _ => !mounts.is_temporary(path),
        };
        ancestry.note_others(op, is_merged)?;
        let revision = theirs.last_of(fork.origin).unwrap_or_default();
        Ok(self.note_merged(op, index, (fork.origin, revision), items, &decision)?)
    }

    fn finish(&mut self, op: &Operation<'_>) -> Result<Merged> {
        if !self.conflicts.is_empty() {
            return Err(Errno::Stale.into());
        }
        for author in self.authors.values().filter(|_| !op.changed.is_empty()) {
            op.overlay.add_author(author)?;
        }
        for (id, parents) in std::mem::take(&mut self.parents) {
            if let Some(inode) =
                op.overlay.find_inode(id)?.filter(|inode| !blame::is_traceable_later(inode))
            {
                self.mixed.push((inode.content, parents));
            }
        }
        let paths = op.changed.iter().take(NAMED).cloned().collect();
        Ok(Merged { paths, count: op.changed.len() as u64, conflicts: Vec::new() })
    }
}

async fn merge_frozen(
    workspace: &Workspace,
    lock: &Lock,
    request: &Request<'_>,
    forks: &[Frozen],
) -> Result<Merged> {
    let favoured = match request.resolution {
        Resolution::Ours => Some(Side::Ours),
        Resolution::Theirs => Some(Side::Theirs),
        Resolution::Report | Resolution::Merge => None,
    };
    let mut merging = Merging::default();
    let attempt = |op: &mut Operation<'_>| {
        merging = Merging { favoured, start: op.tx.seen(), ..Merging::default() };
        op.tx.confirm(lock)?;
        let scope =
            (!request.paths.is_empty()).then(|| Scope::of(op, request.paths)).transpose()?;
        for (index, ((name, _), fork)) in request.forks.iter().zip(forks).enumerate() {
            merging.add_fork(op, index, (name, fork), scope.as_ref())?;
        }
        Ok(merging.finish(op)?)
    };
    let merged = match workspace.write_idempotent(request.id, attempt).await {
        Err(_) if !merging.conflicts.is_empty() => {
            return Ok(Merged { conflicts: merging.conflicts, ..Merged::default() });
        }
        merged => merged?,
    };
    workspace.store().flush()?;
    for (content, Parents { ours, theirs }) in &merging.mixed {
        let mut parents = vec![(View::At(merging.start), ours.as_str())];
        parents
            .extend(theirs.iter().map(|(index, path)| (View::Of(&forks[*index]), path.as_str())));
        blame::keep(workspace, *content, &parents).await;
    }
    Ok(merged)
}

/// Merges forks into a workspace, whose lock the caller holds.
pub(crate) async fn merge(
    workspace: &Workspace,
    lock: &Lock,
    request: &Request<'_>,
) -> Result<Merged> {
    if request.forks.iter().any(|(_, fork)| fork.id() == workspace.id()) {
        return Err(Errno::Invalid.because("a workspace cannot be merged into itself"));
    }
    let mut forks = Vec::new();
    let merged = async {
        for (_, fork) in request.forks {
            forks.push(Frozen::take(fork)?);
        }
        merge_frozen(workspace, lock, request, &forks).await
    };
    let merged = merged.await;
    for fork in forks {
        fork.release().await;
    }
    merged
}
