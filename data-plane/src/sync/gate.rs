//! Holding a sync to the changes that were approved and checked.

use std::collections::{BTreeMap, HashMap};

use mirage_types::{Errno, Printable, Resolution, Result, SyncOptions};

use super::{
    approval::{self, Mark, mark},
    checks, hunks,
    run::{Progress, Run},
};
use crate::{
    files::{Operation, changes::Scope},
    store::{Body, Staged},
};

const MAX_MESSAGE: usize = 4096;

/// The only changes that a sync may publish.
pub(super) struct Approved {
    marks: HashMap<String, Mark>,
    /// The bytes of those of which only some hunks are approved.
    bodies: BTreeMap<String, Body>,
    /// Checks have passed for exactly these.
    is_checked: bool,
}

impl Approved {
    pub(super) fn covers(&self, change: &Staged) -> bool {
        self.marks.get(&change.path) == Some(&mark(change))
    }

    /// Fails unless all of them are among the changes of a round.
    pub(super) fn require_all(&self, changes: &[Staged]) -> Result<()> {
        let found: HashMap<_, _> =
            changes.iter().map(|change| (&change.path, mark(change))).collect();
        match self.marks.iter().find(|(path, mark)| found.get(path) != Some(mark)) {
            Some((path, _)) => {
                Err(approval::outdated(format_args!("{} has just changed", Printable(path))))
            }
            None => Ok(()),
        }
    }

    pub(super) fn is_partial(&self, path: &str) -> bool {
        self.bodies.contains_key(path)
    }

    /// Leaves a change only its approved hunks.
    pub(super) fn trim(&self, op: &Operation<'_>, change: &mut Staged) -> Result<()> {
        match (self.bodies.get(&change.path), &mut change.inode) {
            (Some(body), Some(inode)) => hunks::substitute(op, inode, body),
            _ => Ok(()),
        }
    }

    /// Lets a change go that the sync itself has merged with its source's, unless no check has seen that.
    pub(super) fn add_merged(&mut self, path: &str, merged: Mark) {
        if !self.is_checked {
            self.marks.insert(path.to_owned(), merged);
        }
    }
}

/// Refuses options that do not go together.
pub(super) fn check_options(options: &SyncOptions) -> Result<()> {
    let has_hunks = options.choice.approvals.iter().any(|approval| !approval.hunks.is_empty());
    let why = match options.resolution != Resolution::Report {
        _ if options.message.len() > MAX_MESSAGE => {
            format!("a message has at most {MAX_MESSAGE} bytes")
        }
        true if options.all_or_nothing => "a sync of all or nothing settles no conflict".to_owned(),
        true if options.dry_run => "a dry run settles no conflict".to_owned(),
        true if has_hunks => "a sync of chosen hunks settles no conflict".to_owned(),
        _ => return Ok(()),
    };
    Err(Errno::Invalid.because(why))
}

impl Run<'_> {
    /// The scope to publish. If there is an approval or a check, it holds this sync to those changes.
    pub(super) async fn pass_gate(&mut self, scope: Scope, options: &SyncOptions) -> Result<Scope> {
        let choice = &options.choice;
        let choose = |op: &mut Operation<'_>| {
            let is_checked = !op.tx.extensions()?.checks.is_empty();
            if !is_checked && choice.expect.is_none() && choice.approvals.is_empty() {
                return Ok(None);
            }
            let chosen = approval::choose(op, &scope, choice)?;
            Ok(Some((checks::pending(op, &chosen)?, chosen, is_checked)))
        };
        let Some((pending_checks, chosen, is_checked)) = self.workspace.read(choose).await? else {
            return Ok(scope);
        };
        let names = pending_checks.join(", ");
        if !pending_checks.is_empty() && self.is_dry {
            self.warn(vec![format!("these checks have yet to pass: {names}")]);
        } else if !pending_checks.is_empty() {
            (self.report)(Progress {
                pending_checks,
                changes_id: chosen.scope_id,
                ..Progress::default()
            });
            let why = format!("these checks have yet to pass: {names}; `mirage sync` runs them");
            return Err(Errno::NotPermitted.because(why));
        }
        // A part of the changes is not what the checks have seen.
        self.is_all_or_nothing |= is_checked && self.resolution == Resolution::Report;
        let bodies = hunks::bodies(self.workspace, &chosen).await?;
        let marks =
            chosen.changes.iter().map(|(path, change)| (path.clone(), mark(change))).collect();
        self.approved = Some(Approved { marks, bodies, is_checked });
        Ok(Scope::Paths(chosen.changes.into_keys().collect()))
    }
}
