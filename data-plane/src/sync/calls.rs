//! The last step of a sync: sending its calls to services, in order.
//!
//! A call often announces the files or builds on the call before it. So it waits while any of those has a
//! problem. One that was sent and did not succeed is a conflict, which is settled only by a sync that names it:
//! an `--ours` that is meant for a file must not repeat a call.

use mirage_types::{
    CALLS, Conflict, Errno, Printable, Resolution, Result, SyncOutcome, SyncResult, path,
};

use super::run::Run;
use crate::{
    calls::{Sent, StagedCall, Toolbox, send_once, unsettled},
    files::{Operation, staging},
    store::{Base, Record, Staged, now},
};

/// What is to be done about a call.
enum Step {
    /// It is to be sent, as the attempt with this number.
    Send(i64),
    /// It has been sent, from here or from a relative, and has succeeded.
    Forget,
    Drop,
    Hold(Conflict),
}

fn remove(op: &mut Operation<'_>, path: &str, left: Record) -> Result<()> {
    let Some(entry) = op.overlay.entry(path)? else { return Ok(()) };
    staging::detach(op, path, Some(&entry))?;
    op.set_path(path, left)
}

impl Run<'_> {
    fn next_step(&self, path: &str, call: &StagedCall) -> Result<Step> {
        let workspace = self.workspace;
        let Some(last) = workspace.store().last_sending(&call.key(workspace))? else {
            return Ok(Step::Send(1));
        };
        let Some(conflict) = unsettled(&last) else { return Ok(Step::Forget) };
        let is_under_way =
            last.outcome.is_none() && last.workspace != *workspace.id() && now() < last.deadline;
        Ok(match self.resolution {
            _ if !self.named_paths.contains(path) => Step::Hold(conflict),
            Resolution::Ours if is_under_way => {
                return Err(
                    Errno::Busy.because("another workspace may still be waiting for its answer")
                );
            }
            Resolution::Ours => Step::Send(last.attempt + 1),
            Resolution::Theirs => Step::Drop,
            Resolution::Report | Resolution::Merge => Step::Hold(conflict),
        })
    }

    fn hold_call(&mut self, path: &str, versions: Conflict) {
        self.problems.insert(path.to_owned(), SyncOutcome::Conflict { versions, unmerged: None });
    }

    /// Notes a problem for each call that could not be sent now.
    pub(super) async fn rehearse_calls(&mut self) {
        for change in self.calls.clone() {
            let rehearse = async {
                let call = StagedCall::load(self.workspace, &change).await?;
                let step = self.next_step(&change.path, &call)?;
                if let Step::Send(_) = step {
                    Toolbox::open(self.workspace, &call.service).await?.readmit(&call).await?;
                }
                Result::<_>::Ok(step)
            };
            match rehearse.await {
                Ok(Step::Hold(conflict)) => self.hold_call(&change.path, conflict),
                Ok(_) => {}
                Err(error) => self.fail(&change.path, error),
            }
        }
    }

    pub(super) async fn send_calls(&mut self) {
        // A call's problem holds up only those after it.
        let is_in_the_way = |path: &&String| {
            !self.own_open_files.contains(*path) && path::below(CALLS, path).is_none()
        };
        let mut obstacle = self.problems.keys().find(is_in_the_way).cloned();
        for change in std::mem::take(&mut self.calls) {
            let path = &change.path;
            if self.is_dry && obstacle.is_none() && !self.problems.contains_key(path) {
                self.tell(vec![SyncResult { path: path.clone(), outcome: SyncOutcome::Published }]);
            } else if !self.problems.contains_key(path)
                && let Err(error) = self.settle_call(&change, obstacle.as_deref()).await
            {
                self.fail(path, error);
            }
            if obstacle.is_none() && self.problems.contains_key(path) {
                obstacle = Some(path.clone());
            }
        }
    }

    async fn settle_call(&mut self, change: &Staged, obstacle: Option<&str>) -> Result<()> {
        let path = &change.path;
        let call = StagedCall::load(self.workspace, change).await?;
        let mut answer = "it had been sent before, and is not sent again".to_owned();
        let mut step = self.next_step(path, &call)?;
        if let Some(obstacle) = obstacle.filter(|_| self.is_dry || matches!(step, Step::Send(_))) {
            return Err(Errno::Again.because(format_args!("it waits for {}", Printable(obstacle))));
        }
        if let Step::Send(attempt) = step {
            if let Some(excerpt) = self.send_call(path, &call, attempt).await? {
                answer = format!("sent: {excerpt}");
            }
            // Only what was unsettled before this sync is settled by it.
            self.named_paths.remove(path);
            step = self.next_step(path, &call)?;
        }
        let outcome = match step {
            Step::Forget => {
                self.record(|op| remove(op, path, Record::Published(Base::Absent)))?;
                self.warn(vec![format!("{}: {answer}", Printable(path))]);
                SyncOutcome::Published
            }
            Step::Drop => {
                // As the caller's own step, so that undo can bring it back.
                self.workspace.write_now(|op| remove(op, path, Record::Clear))?;
                SyncOutcome::Dropped
            }
            Step::Hold(conflict) => {
                self.hold_call(path, conflict);
                return Ok(());
            }
            Step::Send(_) => {
                return Err(Errno::Again.because("another workspace has just tried to send it"));
            }
        };
        self.tell(vec![SyncResult { path: path.clone(), outcome }]);
        Ok(())
    }

    /// Gives the start of the answer, if there is one.
    async fn send_call(
        &self,
        path: &str,
        call: &StagedCall,
        attempt: i64,
    ) -> Result<Option<String>> {
        let workspace = self.workspace;
        let toolbox = Toolbox::open(workspace, &call.service).await?;
        toolbox.readmit(call).await?;
        // This also confirms the lock.
        if self.record(|op| op.overlay.entry(path))?.is_none_or(|entry| entry.names.is_none()) {
            return Err(
                Errno::Cancelled.because("it was taken back during the sync, and is not sent")
            );
        }
        let key = call.key(workspace);
        let arguments = call.arguments.clone();
        match send_once(workspace, &toolbox.client, &key, attempt, &call.tool, arguments).await? {
            Sent::Answered(result) => Ok(Some(result.excerpt())),
            Sent::Unanswered(_) | Sent::ByAnother => Ok(None),
        }
    }
}
