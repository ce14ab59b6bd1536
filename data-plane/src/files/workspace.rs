//! A workspace as one call uses it, and running operations on it.

use std::sync::Arc;

use mirage_types::{Errno, Result, Right};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    CallContext, Flow, Halt, Operation, Workspaces,
    facts::{Facts, Need},
    knowledge,
    registry::Opened,
    scratch::Ignores,
};
use crate::{
    sources::{MountTable, Sources},
    store::{ExecId, Owner, RequestId, Revision, Store, Transaction, WorkspaceId},
};

#[derive(Clone)]
pub(crate) struct Workspace {
    pub(crate) shared: Arc<Workspaces>,
    pub(crate) opened: Arc<Opened>,
    pub(crate) sources: Sources,
    pub(crate) call: Arc<CallContext>,
    /// The script whose operations these are.
    pub(crate) exec: Option<ExecId>,
    /// See [`super::scratch::with_ignores`].
    pub(super) ignores: Arc<Ignores>,
}

/// How many bytes of replaced content a workspace with this quota keeps for undo. As many more may wait
/// for the next collection.
pub(crate) fn history_budget(quota: u64) -> u64 {
    quota.max(1 << 20)
}

/// Whether an operation may change the store.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

impl Workspace {
    pub(crate) fn id(&self) -> &WorkspaceId {
        &self.sources.workspace
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.opened.stored.owner
    }

    pub(crate) fn mounts(&self) -> &MountTable {
        &self.sources.mounts
    }

    pub(crate) fn store(&self) -> &Store {
        &self.sources.store
    }

    /// The same workspace, for operations of this script or of none.
    #[must_use]
    pub(crate) fn for_script(&self, exec: Option<ExecId>) -> Self {
        Self { exec, ..self.clone() }
    }

    /// Runs an operation that changes nothing.
    pub(crate) async fn read<T>(
        &self,
        work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.read_knowing(Facts::default(), work).await
    }

    pub(super) async fn read_knowing<T>(
        &self,
        facts: Facts,
        work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.run(Access::Read, facts, work).await
    }

    /// Runs an operation that may change the store.
    pub(crate) async fn write<T>(
        &self,
        work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.run(Access::Write, Facts::default(), work).await
    }

    /// The same, for one that asks nothing of a source.
    pub(crate) fn write_now<T>(
        &self,
        mut work: impl FnMut(&mut Operation<'_>) -> Result<T>,
    ) -> Result<T> {
        let facts = Facts::default();
        self.store().write(self.id(), |tx| {
            let mut op = Operation::begin(self, tx, &facts)?;
            let answer = work(&mut op)?;
            op.finish()?;
            Ok(answer)
        })
    }

    /// Applies a caller's change and journals it. The repeat of a request gets the first answer.
    pub(crate) async fn write_idempotent<T: Serialize + DeserializeOwned>(
        &self,
        request: &str,
        work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.write_idempotent_knowing(Facts::default(), request, work).await
    }

    pub(super) async fn write_idempotent_knowing<T: Serialize + DeserializeOwned>(
        &self,
        facts: Facts,
        request: &str,
        mut work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        let request = RequestId::in_workspace(self.id(), request)?;
        let mut is_wasteful = false;
        let mut change = |op: &mut Operation<'_>| {
            let answer = work(op)?;
            if !op.touched.is_empty() {
                self.call
                    .caller
                    .require(Right::Publish)
                    .map_err(|error| error.about("the policy is immediate"))?;
            }
            op.check_quota()?;
            self.shared.journal.note_change(
                op.tx,
                &self.call.record,
                op.call(),
                &self.call.label,
                std::mem::take(&mut op.changed),
            )?;
            is_wasteful = op.tx.replaced_bytes() > history_budget(self.opened.quota);
            Flow::Ok((answer, std::mem::take(&mut op.touched)))
        };
        let (answer, touched) =
            self.run(Access::Write, facts, |op| once(op, &request, &mut change)).await?;
        let mut aftermath = self.call.aftermath.lock();
        aftermath.touched.extend(touched);
        aftermath.needs_collection |= is_wasteful;
        Ok(answer)
    }

    async fn run<T>(
        &self,
        access: Access,
        mut facts: Facts,
        mut work: impl FnMut(&mut Operation<'_>) -> Flow<T>,
    ) -> Result<T> {
        loop {
            let mut epoch = Revision::default();
            let mut absences = Vec::new();
            let attempt = |tx: &Transaction<'_>| {
                let mut op = Operation::begin(self, tx, &facts)?;
                epoch = tx.epoch();
                let answer = work(&mut op).and_then(|answer| Ok(op.finish().map(|()| answer)?));
                let has_told_of_absence = match &answer {
                    Ok(_) => access == Access::Read,
                    Err(Halt::Fail(error)) => error.errno() == Errno::NotFound,
                    Err(Halt::Need(needs)) => {
                        // Such questions do no harm even if they rest on a state that is out of date.
                        if needs.iter().all(Need::is_harmless) {
                            tx.abandon();
                        }
                        false
                    }
                };
                let told = if has_told_of_absence { op.absences.take() } else { Vec::new() };
                absences = knowledge::unknown_among(&op, told)?;
                answer
            };
            let tried = match access {
                Access::Read => self.store().read(self.id(), attempt),
                Access::Write => self.store().write(self.id(), attempt),
            };
            if !absences.is_empty() {
                self.write_now(|op| knowledge::note_absences(op, &absences, epoch))?;
            }
            match tried {
                Ok(answer) => return Ok(answer),
                Err(Halt::Fail(error)) => return Err(error),
                Err(Halt::Need(needs)) => Box::pin(facts.fetch(self, needs, epoch)).await?,
            }
        }
    }
}

/// Runs `work`, unless a request with this id has been answered: then gives that answer.
pub(crate) fn once<'a, T: Serialize + DeserializeOwned>(
    op: &mut Operation<'a>,
    request: &RequestId,
    work: impl FnOnce(&mut Operation<'a>) -> Flow<T>,
) -> Flow<T> {
    if let Some(first) = op.tx.known_answer(request)? {
        return Ok(first);
    }
    let start = op.tx.savepoint();
    match work(op) {
        Ok(answer) => {
            op.tx.keep_answer(request, &answer)?;
            Ok(answer)
        }
        // A repeat is often in its own way: what it is to make is there.
        Err(Halt::Fail(error)) => {
            op.tx.roll_back_to(&start);
            Ok(op.tx.find_answer(request)?.ok_or(error)?)
        }
        Err(need) => Err(need),
    }
}
