//! Finding out what a round could not publish, before it publishes anything.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use mirage_types::{Conflict, Errno, Kind, Result, Stat, path};

use super::{obstacles::Obstacles, run::Run, task::Phase};
use crate::{
    files::{Operation, staging},
    store::{Base, Staged},
};

const LOOKUPS: usize = 32;

/// What a source must have for a change to go.
struct Condition<'a> {
    change: &'a Staged,
    path: String,
    base: Base,
}

impl Condition<'_> {
    fn is_met_by(&self, found: Option<&Stat>) -> bool {
        // To delete what is gone is a success.
        let is_plain_delete = self.change.inode.is_none() && self.change.entry.moved_to.is_none();
        let version = found.and_then(|stat| stat.version.as_deref());
        version == self.base.version() || (is_plain_delete && found.is_none())
    }
}

fn conditions<'a>(op: &Operation<'_>, changes: &[&'a Staged]) -> Result<Vec<Condition<'a>>> {
    let mut conditions = Vec::new();
    for &change in changes.iter().filter(|change| change.entry.base != Base::Directory) {
        conditions.push(Condition {
            change,
            path: change.path.clone(),
            base: change.entry.base.clone(),
        });
        if let Some(inode) = &change.inode
            && let Some((path, left)) = staging::left_behind(op, inode)?
        {
            conditions.push(Condition { change, path, base: left.base });
        }
    }
    Ok(conditions)
}

impl Run<'_> {
    /// Notes a problem for each change that its mount would refuse, whose base is gone, or that waits for another.
    pub(super) async fn rehearse(&mut self, changes: &[Staged]) -> Result<()> {
        let workspace = self.workspace;
        for change in changes {
            match workspace.mounts().writable(&change.path) {
                Ok(mount) if change.kind() == Some(Kind::Symlink) && !mount.can.symlinks => {
                    self.fail(
                        &change.path,
                        Errno::Unsupported.because("its source has no symbolic links"),
                    );
                }
                Ok(_) => {}
                Err(error) => self.fail(&change.path, error),
            }
        }
        let due: Vec<_> =
            changes.iter().filter(|change| !self.problems.contains_key(&change.path)).collect();
        self.check_bases(&due).await?;
        self.check_directories(&due).await?;
        let find = |op: &mut Operation<'_>| {
            let mut obstacles = Obstacles::new(self, op, &due);
            let mut found = Vec::new();
            for change in due.iter().filter(|change| !self.problems.contains_key(&change.path)) {
                let phase = if change.removes_base() { Phase::Remove } else { Phase::Write };
                found.extend(
                    obstacles.find(change, phase)?.map(|obstacle| (change.path.clone(), obstacle)),
                );
            }
            Ok(found)
        };
        for (path, obstacle) in workspace.read(find).await? {
            self.hold(path, obstacle);
        }
        Ok(())
    }

    /// Notes a problem for each write below a directory that someone else has replaced with a file.
    async fn check_directories(&mut self, due: &[&Staged]) -> Result<()> {
        let workspace = self.workspace;
        let mounts = workspace.mounts();
        // On an object store, one name can be both.
        let has_directories = |path: &str| mounts.find(path).is_some_and(|it| it.can.attributes);
        let written: Vec<_> =
            due.iter().filter(|it| it.inode.is_some() && has_directories(&it.path)).collect();
        let mut above: BTreeSet<String> = BTreeSet::new();
        for change in &written {
            let directories = path::ancestors(&change.path).skip(1);
            above.extend(directories.take_while(|it| !mounts.holds_mount(it)).map(str::to_owned));
        }
        for change in due.iter().filter(|change| change.changes_kind()) {
            above.remove(&change.path);
        }
        let look_up =
            |path: String| async move { (workspace.sources.stat_live(&path).await, path) };
        let found: Vec<_> = stream::iter(above).map(look_up).buffered(LOOKUPS).collect().await;
        let is_file =
            |found: &Result<Option<Stat>>| matches!(found, Ok(Some(stat)) if !stat.is_dir());
        let files: BTreeSet<_> =
            found.into_iter().filter(|(found, _)| is_file(found)).map(|(_, path)| path).collect();
        for change in written {
            if path::ancestors(&change.path).skip(1).any(|above| files.contains(above)) {
                self.fail(&change.path, Errno::NotADirectory.into());
            }
        }
        Ok(())
    }

    async fn check_bases(&mut self, due: &[&Staged]) -> Result<()> {
        let workspace = self.workspace;
        let conditions = workspace.read(|op| Ok(conditions(op, due)?)).await?;
        let paths: Vec<_> = conditions.iter().map(|condition| condition.path.clone()).collect();
        let look_up = |path: String| async move { workspace.sources.stat_live(&path).await };
        let found: Vec<_> = stream::iter(paths).map(look_up).buffered(LOOKUPS).collect().await;
        let mut conflicts = Vec::new();
        for (condition, found) in conditions.into_iter().zip(found) {
            let change = condition.change;
            let is_local =
                workspace.mounts().find(&change.path).is_some_and(|mount| mount.can.in_place);
            match found {
                Ok(Some(stat))
                    if stat.is_dir() && is_local && change.inode.is_some() && change.is_file() =>
                {
                    self.fail(&change.path, Errno::IsADirectory.into());
                }
                Ok(found) if condition.is_met_by(found.as_ref()) => {}
                Ok(found) => {
                    let base = condition.base.version().map(str::to_owned);
                    conflicts
                        .push((change, Conflict::new(base, found.and_then(|stat| stat.version))));
                }
                Err(error) => self.fail(&change.path, error),
            }
        }
        self.hold_in_conflict(conflicts, None)
    }
}
