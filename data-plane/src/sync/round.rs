//! One pass over the changes, in an order that creates before it destroys.
//!
//! 1. Directories are opened and files are written, but for those that something is in the way of.
//!    The refs of git repositories come last.
//! 2. What is in their way is removed, and they follow.
//! 3. The other files and directories are removed.
//! 4. Directories get their modes and times.
//!
//! A source that makes commits gets all of its changes at once, after the second step.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};
use mirage_types::{Conflict, Errno, Kind, Result, SyncOutcome, SyncResult, path};

use super::{repositories, run::Run, settle, task::Phase};
use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
        staging,
    },
    sources::Mount,
    store::{Base, ExecId, InodeId, Staged},
};

/// How many old names of moved files are looked up at once.
const LOOKUPS: usize = 32;

/// The changes in a scope.
#[derive(Default)]
struct Sorted {
    /// Those that can go, each noted as an attempt.
    admitted: Vec<Staged>,
    /// The calls to services, which go after all rounds.
    calls: Vec<Staged>,
    /// The paths that are open for writing, with the script of each handle.
    open: Vec<(String, Vec<Option<ExecId>>)>,
    /// The paths that have changed since they were approved.
    unapproved: Vec<String>,
}

impl Run<'_> {
    /// Publishes the changes in a scope, and counts them.
    pub(super) async fn round(&mut self, scope: &Scope) -> Result<u64> {
        let changes = self.admit(scope)?;
        self.total = self.total.max((changes.len() + self.calls.len()) as u64);
        self.tell(Vec::new());
        if self.rounds == 1 && !self.calls.is_empty() {
            let count = self.calls.len();
            self.warn(vec![format!("{count} call(s) to services cannot be reverted once sent")]);
            if self.is_dry || self.is_all_or_nothing {
                Box::pin(self.rehearse_calls()).await;
            }
        }
        if changes.is_empty() {
            return Ok(0);
        }
        self.check_origins(&changes).await?;
        self.check_units(&changes).await?;
        if !Box::pin(self.get_ready(&changes)).await? {
            return Ok(0);
        }
        // Whether a directory is empty must be known before its files leave the overlay.
        self.filled = self.workspace.read(|op| Ok(filled_directories(op, &changes)?)).await?;
        let mounts = self.workspace.mounts();
        let is_committed =
            |change: &&Staged| mounts.find(&change.path).is_some_and(|it| it.can.commits);
        let (committed, direct): (Vec<_>, Vec<_>) = changes.iter().partition(is_committed);

        let changing_kind: HashSet<&str> =
            direct.iter().filter(|it| it.changes_kind()).map(|it| it.path.as_str()).collect();
        let is_entangled = |change: &&Staged| {
            !changing_kind.is_empty()
                && path::ancestors(&change.path).any(|above| changing_kind.contains(above))
        };
        let (entangled, free): (Vec<_>, Vec<_>) = direct.iter().copied().partition(is_entangled);

        let is_ref = |change: &&Staged| {
            change.is_file() && repositories::objects_named_by(&change.path).is_some()
        };
        let (refs, others): (Vec<_>, Vec<_>) = free.iter().copied().partition(is_ref);
        self.create(&others).await?;
        self.create(&refs).await?;
        self.remove(&entangled, &entangled).await?;
        self.create(&entangled).await?;
        let mut commits = by_mount(self.workspace, committed);
        commits.sort_by_key(|(_, due)| due.iter().any(|change| change.removes_base()));
        for (mount, due) in commits {
            self.commit(mount, due).await?;
        }
        self.remove(&free, &[]).await?;
        let deepest_first = direct.iter().copied().rev().filter(|it| it.is_directory());
        self.run_phase(Phase::FinishDirectory, deepest_first.collect(), &[]).await?;
        self.drop_unsent_attempts(&changes)?;
        Ok(changes.len() as u64)
    }

    /// Does what comes before the first change is sent, and says whether to go on.
    async fn get_ready(&mut self, changes: &[Staged]) -> Result<bool> {
        if self.is_dry || self.is_all_or_nothing {
            self.rehearse(changes).await?;
        }
        if self.is_all_or_nothing && !self.problems.is_empty() {
            self.own_open_files.clear();
            self.warn(vec!["nothing is published, since not all of it can be".to_owned()]);
            self.record(|op| {
                changes
                    .iter()
                    .filter(|_| !self.is_dry)
                    .for_each(|change| op.tx.drop_attempt(&change.path));
                Ok(())
            })?;
            return Ok(false);
        }
        self.keep_old(changes).await?;
        if self.is_dry {
            let sound = changes.iter().filter(|change| !self.problems.contains_key(&change.path));
            let published = |change: &Staged| SyncResult {
                path: change.path.clone(),
                outcome: SyncOutcome::Published,
            };
            self.tell(sound.map(published).collect());
        }
        Ok(!self.is_dry)
    }

    /// Takes the changes in a scope as they are now, but for those that are open for writing.
    fn admit(&mut self, scope: &Scope) -> Result<Vec<Staged>> {
        self.rounds += 1;
        let Sorted { admitted: changes, calls, open, unapproved } =
            self.record(|op| self.sort_out(op, scope))?;
        self.calls.extend(calls);
        for path in unapproved {
            self.fail(
                &path,
                Errno::Stale
                    .because("it has changed since it was approved and checked, and stays staged"),
            );
        }
        self.admitted = changes.iter().map(|change| change.path.clone()).collect();
        self.sent.clear();
        self.arrived.clear();
        self.vacated.clear();
        for (path, writers) in open {
            self.hold_open_file(path, writers);
        }
        Ok(changes)
    }

    fn sort_out(&self, op: &mut Operation<'_>, scope: &Scope) -> Result<Sorted> {
        let mut sorted = Sorted::default();
        let entries = changes::entries(op, scope)?;
        if let Some(approved) = self.approved.as_ref().filter(|_| self.rounds == 1) {
            approved.require_all(&entries)?;
        }
        for mut staged in entries {
            if !staged.is_change() {
                // It was staged only while it was open.
                let id = staged.entry.inode().unwrap_or_default();
                if let Some(inode) = op.overlay.find_inode(id)? {
                    staging::tidy(op, inode)?;
                }
                continue;
            }
            // An earlier attempt is in doubt.
            if self.problems.contains_key(&staged.path) {
                continue;
            }
            if self.approved.as_ref().is_some_and(|approved| !approved.covers(&staged)) {
                sorted.unapproved.push(staged.path);
                continue;
            }
            if op.mounts.is_call(&staged.path) {
                sorted.calls.push(staged);
                continue;
            }
            let writers = changes::writers_of(op, &staged)?;
            if !writers.is_empty() {
                sorted.open.push((staged.path, writers));
                continue;
            }
            if let Some(approved) = self.approved.as_ref().filter(|_| !self.is_dry) {
                approved.trim(op, &mut staged)?;
            }
            staged.publication = self.ledger.as_ref().map(|ledger| ledger.id);
            if staged.is_file() && !self.is_dry {
                op.tx.note_attempt(&staged)?;
            }
            sorted.admitted.push(staged);
        }
        Ok(sorted)
    }

    /// Makes it a conflict if a moved file has changed under its old name. A source that is asked
    /// for the old name's bytes finds that out by itself.
    async fn check_origins(&mut self, changes: &[Staged]) -> Result<()> {
        let workspace = self.workspace;
        let unchecked = |op: &mut Operation<'_>| {
            op.tx.load_lenders(
                changes.iter().flat_map(|it| &it.inode).map(|inode| &inode.content),
            )?;
            let mut moves = Vec::new();
            for (index, change) in changes.iter().enumerate() {
                if let Some(inode) = &change.inode
                    && let Some((origin, left)) = staging::left_behind(op, inode)?
                    && let Some(base) = left.base.version()
                    && workspace.mounts().published(&origin).is_some()
                    && op.tx.lender(&inode.content)?.is_none()
                {
                    moves.push((index, origin, base.to_owned()));
                }
            }
            Ok(moves)
        };
        let moves = workspace.read(unchecked).await?;
        let look_up = |(index, origin, base): (usize, String, String)| async move {
            (index, base, workspace.sources.version_live(&origin).await)
        };
        let found: Vec<_> = stream::iter(moves).map(look_up).buffered(LOOKUPS).collect().await;
        let mut conflicts = Vec::new();
        for (index, base, theirs) in found {
            let change = &changes[index];
            let carried = change.inode.as_ref().map(|inode| &inode.version);
            match theirs {
                Ok(theirs) if theirs.as_ref() == Some(&base) || theirs.as_ref() == carried => {}
                Ok(theirs) => {
                    self.changed_origins.insert(change.path.clone());
                    conflicts.push((change, Conflict::new(Some(base), theirs)));
                }
                Err(error) => self.fail(&change.path, error.about("its old name")),
            }
        }
        self.hold_in_conflict(conflicts, None)
    }

    /// Records conflicts that were found before anything was sent, so that those changes stay staged.
    pub(super) fn hold_in_conflict(
        &mut self,
        conflicts: Vec<(&Staged, Conflict)>,
        unmerged: Option<String>,
    ) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        self.record(|op| {
            conflicts.iter().try_for_each(|(it, how)| settle::note_conflict(op, it, how))
        })?;
        for (change, versions) in conflicts {
            let conflict = SyncOutcome::Conflict { versions, unmerged: unmerged.clone() };
            self.problems.insert(change.path.clone(), conflict);
        }
        Ok(())
    }

    /// Opens the directories and writes the files among `changes`.
    async fn create(&mut self, changes: &[&Staged]) -> Result<()> {
        let mounts = self.workspace.mounts();
        let has_modes =
            |change: &Staged| mounts.find(&change.path).is_some_and(|it| it.can.attributes);
        let directories = changes.iter().copied().filter(|it| it.is_directory() && has_modes(it));
        self.run_phase(Phase::OpenDirectory, directories.collect(), &[]).await?;

        // A file whose base was moved away is written only after that has arrived.
        let mut pending: Vec<&Staged> =
            changes.iter().copied().filter(|it| it.inode.is_some() && !it.is_directory()).collect();
        while !pending.is_empty() {
            let inodes: HashSet<InodeId> =
                pending.iter().filter_map(|it| it.entry.inode()).collect();
            let must_wait = |change: &&Staged| {
                let moved_to = change.entry.moved_to.filter(|&id| Some(id) != change.entry.inode());
                moved_to.is_some_and(|id| inodes.contains(&id))
            };
            let (mut waiting, mut ready): (Vec<_>, Vec<_>) =
                pending.into_iter().partition(must_wait);
            // Files that have traded names all wait for each other. They are copied, all at once.
            if ready.is_empty() {
                ready = std::mem::take(&mut waiting);
                self.unrenamable.extend(ready.iter().map(|change| change.path.clone()));
            }
            let unrenamable = self.unrenamable.len();
            self.run_phase(Phase::Write, ready.clone(), &[]).await?;
            if self.unrenamable.len() > unrenamable {
                ready.retain(|it| {
                    self.unrenamable.contains(&it.path) && !self.arrived.contains(&it.path)
                });
                self.run_phase(Phase::Write, ready, &[]).await?;
            }
            pending = waiting;
        }
        Ok(())
    }

    /// Removes the bases that `changes` delete: first the files, and then the directories from the
    /// deepest up. None of that waits for what is to `follow` it.
    async fn remove(&mut self, changes: &[&Staged], follow: &[&Staged]) -> Result<()> {
        let removals = changes.iter().copied().rev().filter(|change| change.removes_base());
        let (directories, files) = removals.partition(|it| it.entry.base == Base::Directory);
        self.run_phase(Phase::Remove, files, follow).await?;
        self.run_phase(Phase::Remove, directories, follow).await
    }

    /// Forgets the attempts that never reached a source, so that none need be asked about them.
    fn drop_unsent_attempts(&mut self, changes: &[Staged]) -> Result<()> {
        let is_unsent =
            |path: &&String| self.problems.contains_key(*path) && !self.sent.contains(*path);
        let unsent: Vec<_> = changes.iter().map(|change| &change.path).filter(is_unsent).collect();
        if unsent.is_empty() {
            return Ok(());
        }
        self.record(|op| {
            unsent.iter().for_each(|path| op.tx.drop_attempt(path));
            Ok(())
        })
    }
}

/// The staged directories that hold something staged.
fn filled_directories(op: &Operation<'_>, changes: &[Staged]) -> Result<HashSet<String>> {
    let mut filled = HashSet::new();
    for change in changes {
        if change.kind() == Some(Kind::Directory) && op.overlay.has_staged_below(&change.path)? {
            filled.insert(change.path.clone());
        }
    }
    Ok(filled)
}

pub(super) fn by_mount<'a, 'b>(
    workspace: &'a Workspace,
    changes: impl IntoIterator<Item = &'b Staged>,
) -> Vec<(&'a Mount, Vec<&'b Staged>)> {
    let mut groups = BTreeMap::<&str, (&Mount, Vec<_>)>::new();
    for change in changes {
        if let Some(mount) = workspace.mounts().find(&change.path) {
            groups.entry(&mount.prefix).or_insert((mount, Vec::new())).1.push(change);
        }
    }
    groups.into_values().collect()
}
