//! The policy `immediate`, which publishes each change as it is made.
//!
//! A file waits for its close. A change that waits for someone else's close, or a delete that waits
//! for one of its own script's, is *deferred*: it is tried again after the next file is published,
//! and when a script ends.

use std::collections::{BTreeMap, BTreeSet};

use mirage_types::{Errno, Error, Kind, Result, SyncOutcome, SyncResult, path};

use super::run::Run;
use crate::{
    files::{
        Operation, Workspace,
        changes::{self, Scope},
        scratch,
    },
    store::{Base, CallId},
};

/// What to publish for one call.
#[derive(Default)]
struct Due {
    /// The caller's own changes, whose failure is the caller's.
    own: BTreeSet<String>,
    /// Those that other calls have deferred.
    others: BTreeSet<String>,
    /// The script that its own are deferred for, if they are held up.
    script: Option<CallId>,
}

/// What is due after a call that has touched `paths`.
fn due_after(op: &Operation<'_>, paths: &[String]) -> Result<Due> {
    let mut due = Due { script: op.call(), ..Due::default() };
    let mut has_file = false;
    for change in changes::changes(op, &Scope::Paths(paths.to_vec()))? {
        // A commit cannot hold an empty directory, which would be gone before it is filled.
        let is_new_directory = change.is_directory() && change.entry.base == Base::Absent;
        if is_new_directory && op.mounts.find(&change.path).is_some_and(|mount| mount.can.commits) {
            continue;
        }
        // The caller's own close will publish it.
        let mut writers = changes::writers_of(op, &change)?;
        for destination in changes::destinations(op, &change.entry)? {
            writers.extend(changes::writers_of(op, &destination)?);
        }
        if writers.contains(&op.workspace.exec) {
            continue;
        }
        has_file |= change.kind() == Some(Kind::File);
        due.own.insert(change.path);
    }
    if has_file {
        due.others = op.tx.deferred()?.into_iter().map(|(path, _)| path).collect();
    }
    Ok(due)
}

/// Publishes what a mutation has touched.
pub(crate) async fn write_through(workspace: &Workspace, paths: &[String]) -> Result<()> {
    let workspace = &scratch::with_ignores(workspace, &[]).await?;
    let due = workspace.read(|op| Ok(due_after(op, paths)?)).await?;
    if due.own.is_empty() {
        return Ok(());
    }
    // A script goes on, and waits at its end.
    publish(workspace, &due, workspace.exec.is_none()).await
}

/// Publishes what was deferred, at the end of a script.
pub(crate) async fn publish_deferred(workspace: &Workspace, script: CallId) -> Result<()> {
    let mut due = Due { script: Some(script), ..Due::default() };
    for (path, deferrer) in workspace.read(|op| Ok(op.tx.deferred()?)).await? {
        let paths = if deferrer == due.script { &mut due.own } else { &mut due.others };
        paths.insert(path);
    }
    if due.own.is_empty() && due.others.is_empty() {
        return Ok(());
    }
    let workspace = &scratch::with_ignores(workspace, &[]).await?;
    publish(workspace, &due, !due.own.is_empty()).await
}

/// With `waits`, it makes sure that a script which holds a change up is alive to publish it.
async fn publish(workspace: &Workspace, due: &Due, waits: bool) -> Result<()> {
    let unscripted = workspace.for_script(None);
    let mut run = Run::begin(&unscripted, workspace.exec.clone(), "", Box::new(drop)).await?;
    run.is_write_through = true;
    let paths: Vec<_> = due.own.union(&due.others).cloned().collect();
    run.recover().await?;
    run.round(&Scope::Paths(paths.clone())).await?;
    if waits {
        run.outwait_holders().await?;
    }
    let held = std::mem::take(&mut run.held);
    run.record(|op| {
        let deferred: BTreeMap<_, _> = op.tx.deferred()?.into_iter().collect();
        for path in &paths {
            if !held.contains(path) {
                if deferred.contains_key(path) {
                    op.tx.stop_deferring(path);
                }
                op.tx.set_known_listing(path::split(path).0, None)?;
            } else if due.own.contains(path) || !deferred.contains_key(path) {
                op.tx.defer(path, due.script);
            }
        }
        Ok(())
    })?;
    run.problems.retain(|path, _| !held.contains(path));
    match run.finish().await?.iter().find(|problem| due.own.contains(&problem.path)) {
        Some(problem) => Err(failure(problem)),
        None => Ok(()),
    }
}

fn failure(result: &SyncResult) -> Error {
    let errno = match &result.outcome {
        SyncOutcome::Failed(error) => error.errno(),
        _ => Errno::Stale,
    };
    errno
        .because(format_args!("staged but not published: {}", result.problem().unwrap_or_default()))
}
