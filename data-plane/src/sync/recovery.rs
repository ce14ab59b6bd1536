//! Finding out what became of the writes of a sync that was cut off.

use std::collections::BTreeMap;

use futures::StreamExt;
use mirage_backend::{Expect, Outcome, Publication};
use mirage_types::{Errno, Error, Result, SyncOutcome};

use super::{
    Staged,
    round::{by_mount, landed},
    run::Run,
};
use crate::workspace::Step;

/// A version that no source has. A write that expects it changes nothing, but says whether an earlier
/// attempt at that write arrived.
const NO_VERSION: &str = "none";

impl Run<'_> {
    /// Settles the attempts that arrived, and forgets those that did not.
    pub(super) async fn recover(&mut self) -> Result<()> {
        let workspace = self.workspace;
        let attempts = workspace.inspect(|step| Ok(step.attempts()?)).await?;
        self.repeated.extend(attempts.iter().map(|change| change.path.clone()));
        self.repeated.sort();
        for (mount, changes) in by_mount(workspace, attempts.iter()) {
            let plan = |step: &Step<'_>, change: &Staged| {
                workspace.task(step, mount, change, change.inode.is_none())
            };
            let tasks: Vec<_> = workspace
                .inspect(|step| {
                    Ok(changes.iter().map(|change| plan(step, change)).collect::<Result<_>>()?)
                })
                .await?;
            let probe = |publication: Publication| Publication {
                expect: Expect::Version(NO_VERSION.to_owned()),
                repeated: true,
                ..publication
            };
            let probes = changes.iter().zip(&tasks).filter_map(|(change, task)| {
                Some(((*change, task), probe(task.publication.clone()?)))
            });
            let (asked, batch): (Vec<_>, Vec<_>) = probes.unzip();
            let outcomes: Vec<_> = mount.backend.publish(batch).collect().await;
            let mut unknown = BTreeMap::new();
            self.record(|step| {
                for (index, outcome) in &outcomes {
                    let Some(&(change, task)) = asked.get(*index) else { continue };
                    match outcome {
                        Outcome::Done(version) => landed(
                            step,
                            mount,
                            change,
                            task,
                            change.inode.is_none(),
                            version.clone(),
                        )?,
                        // Any other failure is the source's answer, and it would have refused the write too.
                        Outcome::Failed(error) if is_silence(error) => {
                            unknown.insert(change.path.clone(), SyncOutcome::Failed(error.clone()));
                        }
                        Outcome::Conflict(_) | Outcome::Failed(_) => {}
                    }
                }
                changes
                    .iter()
                    .filter(|change| !unknown.contains_key(&change.path))
                    .try_for_each(|change| step.drop_attempt(&change.path))
            })
            .await?;
            self.problems.extend(unknown);
        }
        Ok(())
    }
}

/// Whether a failure leaves it unknown what the source holds.
fn is_silence(error: &Error) -> bool {
    matches!(
        error.errno(),
        Errno::Unreachable | Errno::TimedOut | Errno::Io | Errno::Again | Errno::Busy
    )
}
