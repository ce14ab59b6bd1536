//! Saying who wrote the two sides of a conflict, and when.

use mirage_types::{Conflict, Result, SyncOutcome};

use super::run::Run;
use crate::{
    blame::authors,
    files::{Operation, Workspace, states},
    store::Base,
};

/// Each costs a request, and nobody reads more.
const MAX_DESCRIBED: usize = 100;

/// Adds the authors, and gives the base of the change.
async fn describe(
    workspace: &Workspace,
    path: &str,
    conflict: &mut Conflict,
) -> Result<Option<Base>> {
    let staged = |op: &mut Operation<'_>| {
        let Some(change) = states::staged(op, &op.overlay, path)? else { return Ok(None) };
        Ok(Some((authors::of_change(&op.overlay, &change)?, change.entry.base)))
    };
    let Some((author, base)) = workspace.read(staged).await? else { return Ok(None) };
    conflict.staged_by = author.is_known().then(|| Box::new(author));
    if let Some(theirs) = &conflict.theirs
        && let Ok(Some(stat)) = workspace.sources.stat_live(path).await
        && stat.version.as_ref() == Some(theirs)
    {
        let file = workspace.mounts().of(path)?.file(path, theirs);
        let author = authors::of_source(workspace, &file, stat.modified)?;
        conflict.changed_by = author.is_known().then(|| Box::new(author));
    }
    Ok(Some(base))
}

impl Run<'_> {
    pub(super) async fn describe_conflicts(&mut self) -> Result<()> {
        let mut described = Vec::new();
        for (path, outcome) in &mut self.problems {
            if let SyncOutcome::Conflict { versions, .. } = outcome
                && described.len() < MAX_DESCRIBED
                && let Some(base) = describe(self.workspace, path, versions).await?
            {
                described.push((path.clone(), base, versions.clone()));
            }
        }
        if described.is_empty() {
            return Ok(());
        }
        self.record(|op| {
            described.iter().try_for_each(|(path, base, it)| op.tx.note_conflict(path, base, it))
        })
    }
}
