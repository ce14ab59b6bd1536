//! The policy `immediate`, which publishes each change as it is made.
//!
//! A file waits for its close. A change that waits for someone else's close, or a delete that waits
//! for one of its own script's, is *deferred*: it is tried again after the next file is published,
//! and when a script ends.

use std::collections::BTreeSet;

use mirage_types::{Errno, Kind, Result, SyncOutcome, SyncResult, path};

use super::{Scope, run::Run};
use crate::{
    store::{Base, params},
    workspace::{Step, Workspace},
};

/// Stands for a raw call in the table `deferred`.
const NO_SCRIPT: i64 = 0;

/// What to publish for one call.
#[derive(Default)]
struct Due {
    /// The caller's own changes, whose failure is the caller's.
    own: BTreeSet<String>,
    /// Those that other calls have deferred.
    others: BTreeSet<String>,
    /// The script that they are deferred for, if they are held up again.
    script: i64,
}

impl Step<'_> {
    fn deferred(&self) -> Result<Vec<(String, i64)>> {
        self.sql
            .rows("SELECT path, call FROM deferred WHERE workspace = ?1", params![self.table.id])
    }

    /// What is due after a call that has touched `paths`.
    fn due_after(&self, paths: &[String], script: Option<&String>) -> Result<Due> {
        let mut due = Due { script: self.call.unwrap_or(NO_SCRIPT), ..Due::default() };
        let mut has_file = false;
        for change in self.changes(&Scope::Paths(paths.to_vec()))? {
            // A commit cannot hold an empty directory, which would be gone before it is filled.
            if change.kind() == Some(Kind::Directory)
                && change.entry.base == Base::Absent
                && self.table.mount(&change.path).is_some_and(|mount| mount.can.commits)
            {
                continue;
            }
            // The caller's own close will publish it.
            let mut writers = self.writers_of(&change)?;
            for destination in self.destinations(&change.entry)? {
                writers.extend(self.writers_of(&destination)?);
            }
            if writers.iter().any(|writer| writer.as_ref() == script) {
                continue;
            }
            has_file |= change.kind() == Some(Kind::File);
            due.own.insert(change.path);
        }
        if has_file {
            due.others = self.deferred()?.into_iter().map(|(path, _)| path).collect();
        }
        Ok(due)
    }
}

impl Workspace {
    /// Publishes what a mutation has touched.
    pub(crate) async fn write_through(&self, paths: Vec<String>) -> Result<()> {
        let due = self.inspect(|step| Ok(step.due_after(&paths, self.exec.as_ref())?)).await?;
        if due.own.is_empty() {
            return Ok(());
        }
        // A script goes on, and waits at its end.
        self.publish_due(due, self.exec.is_none()).await
    }

    /// Publishes what was deferred, at the end of the script with this id.
    pub(crate) async fn publish_deferred(&self, script: i64) -> Result<()> {
        let mut due = Due { script, ..Due::default() };
        for (path, deferrer) in self.inspect(|step| Ok(step.deferred()?)).await? {
            if deferrer == script {
                due.own.insert(path)
            } else {
                due.others.insert(path)
            };
        }
        if due.own.is_empty() && due.others.is_empty() {
            return Ok(());
        }
        let waits = !due.own.is_empty();
        self.publish_due(due, waits).await
    }

    /// With `waits`, it makes sure that a script which holds a change up is alive to publish it.
    async fn publish_due(&self, due: Due, waits: bool) -> Result<()> {
        let unscripted = self.unscripted();
        let mut run = Run::begin(&unscripted, self.exec.clone(), Box::new(drop)).await?;
        run.is_write_through = true;
        let paths: Vec<_> = due.own.union(&due.others).cloned().collect();
        run.recover().await?;
        run.round(&Scope::Paths(paths.clone())).await?;
        if waits {
            run.outwait_holders().await?;
        }
        run.record(|step| {
            let id = &step.table.id;
            for path in &paths {
                if run.held.contains(path) {
                    let statement =
                        "INSERT INTO deferred VALUES (?1, ?2, ?3) ON CONFLICT (workspace, path)
                                     DO UPDATE SET call = excluded.call WHERE ?4 = 1";
                    let is_own = i64::from(due.own.contains(path));
                    step.sql.execute(statement, params![id, path, due.script, is_own])?;
                } else {
                    let statement = "DELETE FROM deferred WHERE workspace = ?1 AND path = ?2";
                    step.sql.execute(statement, params![id, path])?;
                    step.forget_listing(path::split(path).0)?;
                }
            }
            Ok(())
        })
        .await?;
        let held = std::mem::take(&mut run.held);
        run.problems.retain(|path, _| !held.contains(path));
        let problems = run.finish()?;
        match problems.into_iter().find(|problem| due.own.contains(&problem.path)) {
            Some(problem) => Err(failure(&problem)),
            None => Ok(()),
        }
    }
}

fn failure(result: &SyncResult) -> mirage_types::Error {
    let errno = match &result.outcome {
        SyncOutcome::Failed(error) => error.errno(),
        _ => Errno::Stale,
    };
    errno
        .because(format_args!("staged but not published: {}", result.problem().unwrap_or_default()))
}
