//! What a change waits for. Above all, a delete waits for the writes of its script, which may hold
//! the only copy of what it deletes.

use std::collections::{BTreeMap, HashMap, HashSet};

use mirage_types::{Kind, Result, SyncOutcome, path};

use super::{repositories, run::Run, task::Phase};
use crate::{
    files::{
        Operation,
        changes::{self, Scope},
    },
    store::{Base, Exec, ExecId, JobId, Staged, subtree},
};

/// Why a change cannot be published now.
pub(super) enum Obstacle {
    /// Another path is not published. It has handles for writing, each perhaps a script's.
    Path { path: String, writers: Vec<Option<ExecId>> },
    /// The script with this id, which deleted the file, still runs.
    Script(ExecId),
}

/// What a delete may wait for, by the id of each script.
struct Unfinished {
    /// A write of the script that is not published.
    writes: BTreeMap<JobId, Staged>,
    /// A write that is not published, whichever script made it.
    any_write: Option<Staged>,
    /// The scripts that still run.
    running: BTreeMap<JobId, ExecId>,
}

/// Finds the obstacles of some changes, within one operation.
pub(super) struct Obstacles<'a> {
    run: &'a Run<'a>,
    op: &'a Operation<'a>,
    /// The paths that are published with those changes, or right after them.
    together: HashSet<&'a str>,
    /// Loaded for the first delete.
    unfinished: Option<Unfinished>,
    /// For each repository's directory of objects, one of them that is not published.
    missing_objects: HashMap<String, Option<Staged>>,
}

impl<'a> Obstacles<'a> {
    pub(super) fn new(run: &'a Run<'a>, op: &'a Operation<'a>, together: &[&'a Staged]) -> Self {
        let paths = together.iter().map(|change| change.path.as_str());
        let together = paths.filter(|path| !run.problems.contains_key(*path)).collect();
        Self { run, op, together, unfinished: None, missing_objects: HashMap::new() }
    }

    pub(super) fn find(&mut self, change: &Staged, phase: Phase) -> Result<Option<Obstacle>> {
        let problems = &self.run.problems;
        let problem = |path: &str| Obstacle::Path { path: path.to_owned(), writers: Vec::new() };
        let mut above = path::ancestors(&change.path).skip(1);
        if let Some(directory) = above.find(|directory| problems.contains_key(*directory)) {
            return Ok(Some(problem(directory)));
        }
        if phase == Phase::Remove && change.entry.base == Base::Directory {
            let (after, before) = subtree(&change.path);
            return Ok(problems.range(after..before).next().map(|(path, _)| problem(path)));
        }
        let mut destinations = changes::destinations(self.op, &change.entry)?;
        destinations.retain(|it| it.path != change.path && !self.run.arrived.contains(&it.path));
        if phase == Phase::Write
            && let Some(object) = self.missing_object(change)?
        {
            return self.unpublished(&object).map(Some);
        }
        if phase != Phase::Remove {
            let failed = destinations.iter().find(|it| problems.contains_key(&it.path));
            return Ok(failed.map(|destination| problem(&destination.path)));
        }
        if let Some(destination) = destinations.iter().find(|it| !self.together.contains(&*it.path))
        {
            return self.unpublished(destination).map(Some);
        }
        // The old name of a moved file needs only the new one.
        let has_arrived =
            change.entry.moved_to.is_some_and(|id| self.run.arrived_inodes.contains(&id));
        if has_arrived || !destinations.is_empty() {
            return Ok(None);
        }
        self.of_delete(change)
    }

    /// For a ref of a git repository: an object that it may name, and that the source lacks.
    fn missing_object(&mut self, change: &Staged) -> Result<Option<Staged>> {
        let Some(objects) = repositories::objects_named_by(&change.path) else { return Ok(None) };
        if let Some(known) = self.missing_objects.get(&objects) {
            return Ok(known.clone());
        }
        // An object is named for its content, so one that is in conflict is there.
        let is_there = |path: &String| {
            self.together.contains(&**path)
                || self.run.arrived.contains(path)
                || matches!(self.run.problems.get(path), Some(SyncOutcome::Conflict { .. }))
        };
        let mut staged = changes::changes(self.op, &Scope::Trees(vec![objects.clone()]))?;
        staged
            .retain(|it| it.kind() == Some(Kind::File) && !it.keeps_bytes() && !is_there(&it.path));
        let missing = staged.pop();
        self.missing_objects.insert(objects, missing.clone());
        Ok(missing)
    }

    fn unpublished(&self, write: &Staged) -> Result<Obstacle> {
        Ok(Obstacle::Path {
            path: write.path.clone(),
            writers: changes::writers_of(self.op, write)?,
        })
    }

    fn of_delete(&mut self, change: &Staged) -> Result<Option<Obstacle>> {
        if self.unfinished.is_none() {
            self.unfinished = Some(self.load_unfinished()?);
        }
        let Some(unfinished) = &self.unfinished else { return Ok(None) };
        let deleters = &change.entry.deleters;
        let write = match deleters.is_empty() {
            true => unfinished.any_write.as_ref(),
            false => deleters.iter().find_map(|script| unfinished.writes.get(script)),
        };
        if let Some(write) = write {
            return self.unpublished(write).map(Some);
        }
        let running = deleters.iter().find_map(|script| unfinished.running.get(script));
        Ok(running.cloned().map(Obstacle::Script))
    }

    fn load_unfinished(&self) -> Result<Unfinished> {
        let mut unfinished =
            Unfinished { writes: BTreeMap::new(), any_write: None, running: self.running()? };
        for mut inode in self.op.overlay.inodes(|inode| inode.kind != Kind::Directory)? {
            inode
                .paths
                .retain(|it| !self.together.contains(&**it) && !self.run.arrived.contains(it));
            let Some(write) = changes::changes(self.op, &Scope::Paths(inode.paths))?.pop() else {
                continue;
            };
            let is_held = self.run.held.contains(&write.path);
            for script in inode.writers {
                // A write that has failed says more than one that is merely open.
                if !is_held || !unfinished.writes.contains_key(&script) {
                    unfinished.writes.insert(script, write.clone());
                }
            }
            unfinished.any_write = Some(write);
        }
        Ok(unfinished)
    }

    /// The other scripts that may still write what they have deleted.
    fn running(&self) -> Result<BTreeMap<JobId, ExecId>> {
        if self.run.is_write_through {
            return Ok(BTreeMap::new());
        }
        let is_other =
            |exec: &Exec| !exec.has_expired() && Some(&exec.id) != self.run.own_script.as_ref();
        let others = self.op.tx.execs()?.into_iter().filter(is_other);
        Ok(others.map(|exec| (exec.call.into(), exec.id)).collect())
    }
}
