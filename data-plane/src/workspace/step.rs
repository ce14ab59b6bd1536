//! Operations as functions of one transaction.
//!
//! An operation often needs a source's word, and a transaction must not wait for the network. So an
//! operation is a plain function of the transaction and of the [`Facts`] fetched so far. When it lacks
//! one it halts, the transaction is rolled back, the fact is fetched, and it runs again. Whatever
//! commits was thus decided on one consistent state, with no lock held across a request.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc, time::Duration};

use mirage_types::{Errno, Error, Identity, Result, Right, SyncPolicy};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Author, Table,
    catalog::unknown,
    facts::{Facts, Need},
};
use crate::{
    DataPlane,
    journal::Visit,
    store::{Branch, Json, Lock, PUBLICATION, Record, Sql, Transaction, json, later, now, params},
};

/// How long the answer to a request is kept.
const REPLAY_WINDOW: Duration = Duration::from_secs(3600);
const MAX_REQUEST_ID: usize = 128;

/// Why an operation did not finish.
pub(crate) enum Halt {
    Fail(Error),
    Need(Vec<Need>),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Fail(error.into())
    }
}

impl Halt {
    /// For `or_else`: makes a failure `value`, and lets a need pass.
    pub(super) fn or<T>(value: T) -> impl FnOnce(Self) -> Flow<T> {
        |halt| if matches!(halt, Self::Fail(_)) { Ok(value) } else { Err(halt) }
    }
}

pub(crate) type Flow<T> = Result<T, Halt>;

/// A workspace, as one call uses it.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub(crate) plane: DataPlane,
    pub(crate) table: Arc<Table>,
    /// Whose call it is.
    pub(crate) caller: Arc<Identity>,
    /// The script that the call is made for.
    pub(crate) exec: Option<String>,
    /// Whether a model chose the call.
    pub(crate) is_tool: bool,
    /// A path at which the caller has just found nothing.
    pub(crate) absent: Option<String>,
    pub(crate) author: Author,
}

/// One try at an operation.
pub(crate) struct Step<'a> {
    pub(crate) sql: &'a dyn Sql,
    plane: &'a DataPlane,
    pub(crate) table: &'a Table,
    pub(crate) policy: SyncPolicy,
    pub(crate) branch: Branch<'a>,
    /// The call that its rows belong to. A raw call draws one at its first row.
    pub(crate) call: Option<i64>,
    /// Whether the branch is a script's private one.
    pub(crate) isolated: bool,
    pub(super) exec: Option<&'a str>,
    /// Whose step of undo it is: the credential's agent, and the caller's label.
    agent: &'a str,
    pub(super) label: String,
    pub(super) job: Option<i64>,
    /// The paths that it has found absent at their source.
    pub(super) absences: RefCell<Vec<String>>,
    pub(super) facts: &'a Facts,
    pub(super) absent: Option<&'a str>,
    pub(super) epoch: i64,
    /// The paths that the policy `immediate` should now publish.
    pub(super) touched: Vec<String>,
    /// The paths that a raw call has changed, for the journal.
    changed: BTreeSet<String>,
}

/// Runs `work`, unless a request with this id has been answered: then gives that answer.
pub(super) fn once<T: Serialize + DeserializeOwned, E: From<Error>>(
    sql: &dyn Sql,
    workspace: &str,
    request: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    if request.is_empty() {
        return work();
    }
    if request.len() > MAX_REQUEST_ID {
        return Err(Errno::Invalid
            .because(format_args!("a request id has at most {MAX_REQUEST_ID} bytes"))
            .into());
    }
    let statement = "SELECT record FROM requests WHERE workspace = ?1 AND id = ?2";
    if let Some(Json(answer)) = sql.row(statement, params![workspace, request])? {
        let reused = |_| Errno::Invalid.because("the request id was used for another call");
        return Ok(serde_json::from_value(answer).map_err(reused)?);
    }
    let answer = work()?;
    let statement = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4)";
    sql.execute(statement, params![workspace, request, later(REPLAY_WINDOW), json(&answer)?])?;
    Ok(answer)
}

impl Workspace {
    /// Runs an operation that changes nothing.
    pub(crate) async fn inspect<T>(&self, work: impl FnMut(&mut Step<'_>) -> Flow<T>) -> Result<T> {
        self.run(Transaction::Read, Facts::default(), work).await
    }

    /// As [`Workspace::inspect`], for an operation of a few statements.
    pub(super) async fn glance<T>(&self, work: impl FnMut(&mut Step<'_>) -> Flow<T>) -> Result<T> {
        self.run(Transaction::Read, Facts::brief(), work).await
    }

    /// Runs an operation that may change the store.
    pub(crate) async fn update<T>(&self, work: impl FnMut(&mut Step<'_>) -> Flow<T>) -> Result<T> {
        self.run(Transaction::Write, Facts::default(), work).await
    }

    /// Applies a caller's mutation once, and publishes it if the policy says so.
    pub(crate) async fn mutate<T: Serialize + DeserializeOwned>(
        &self,
        request: &str,
        work: impl FnMut(&mut Step<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.mutate_holding(None, Facts::default(), request, work).await
    }

    /// As [`Workspace::mutate`], for an operation of a few statements.
    pub(super) async fn mutate_briefly<T: Serialize + DeserializeOwned>(
        &self,
        request: &str,
        work: impl FnMut(&mut Step<'_>) -> Flow<T>,
    ) -> Result<T> {
        self.mutate_holding(None, Facts::brief(), request, work).await
    }

    /// As [`Workspace::mutate`], for what drops staged changes: that waits for a running sync, and
    /// first finds out what one that was cut off has done.
    pub(crate) async fn between_syncs<T: Serialize + DeserializeOwned>(
        &self,
        request: &str,
        mut work: impl FnMut(&mut Step<'_>) -> Result<T>,
    ) -> Result<T> {
        let lock = Box::pin(self.lock_and_recover()).await?;
        self.mutate_holding(Some(lock), Facts::default(), request, |step| Ok(work(step)?)).await
    }

    async fn mutate_holding<T: Serialize + DeserializeOwned>(
        &self,
        lock: Option<Lock>,
        facts: Facts,
        request: &str,
        mut work: impl FnMut(&mut Step<'_>) -> Flow<T>,
    ) -> Result<T> {
        Visit::intend();
        let (answer, touched): (T, Vec<String>) = self
            .run(Transaction::Write, facts, |step| {
                lock.as_ref().map_or(Ok(()), |lock| lock.confirm(step.sql))?;
                once(step.sql, &self.table.id, request, || {
                    let answer = work(step)?;
                    if !step.touched.is_empty() {
                        self.caller
                            .require(Right::Publish)
                            .map_err(|error| error.about("the policy is immediate"))?;
                    }
                    Visit::record(step.sql, std::mem::take(&mut step.changed))?;
                    Flow::Ok((answer, std::mem::take(&mut step.touched)))
                })
            })
            .await?;
        drop(lock);
        if !touched.is_empty() {
            Box::pin(self.write_through(touched)).await?;
        }
        Ok(answer)
    }

    pub(super) async fn run<T>(
        &self,
        kind: Transaction,
        mut facts: Facts,
        mut work: impl FnMut(&mut Step<'_>) -> Flow<T>,
    ) -> Result<T> {
        // Where the worker is handed over anyway, long work need not start again to have that done.
        facts.is_brief &= self.plane.store.may_keep_worker();
        loop {
            let (mut epoch, store) = (0, &self.plane.store);
            let mut absences = Vec::new();
            let attempt = |sql: &dyn Sql| {
                let mut step = Step::begin(self, sql, &facts)?;
                if kind == Transaction::Read {
                    step.branch.stay_as_it_is();
                }
                epoch = step.epoch;
                let answer = step.perform(&mut work);
                let has_told_of_absence = match &answer {
                    Ok(_) => kind == Transaction::Read,
                    Err(Halt::Fail(error)) => error.errno() == Errno::NotFound,
                    Err(Halt::Need(_)) => false,
                };
                let told = if has_told_of_absence { step.absences.take() } else { Vec::new() };
                absences = step.unknown_among(told)?;
                answer
            };
            let tried = match facts.is_brief {
                true => store.transact_briefly(kind, &self.table.id, attempt),
                false => store.transact(kind, &self.table.id, attempt),
            };
            self.note_absences(&absences, epoch)?;
            match tried {
                Ok(answer) => return Ok(answer),
                Err(Halt::Fail(error)) => return Err(error),
                Err(Halt::Need(needs)) => facts.fetch(self, needs, epoch).await?,
            }
        }
    }

    /// Remembers that the caller is told of absent paths, by lookups that were made in `epoch`.
    fn note_absences(&self, paths: &[String], epoch: i64) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.plane.store.transact_briefly(Transaction::Write, &self.table.id, |sql| {
            self.within(sql, |step| {
                for path in paths {
                    if step.still_stands(path, epoch)? {
                        step.learn(path, None)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// Runs an operation that asks nothing of a source, in a transaction that is open already.
    pub(crate) fn within<T>(
        &self,
        sql: &dyn Sql,
        work: impl FnOnce(&mut Step<'_>) -> Flow<T>,
    ) -> Result<T> {
        Step::begin(self, sql, &Facts::default())?.perform(work).map_err(|halt| match halt {
            Halt::Fail(error) => error,
            Halt::Need(_) => Errno::Io.because("a source was needed inside a transaction"),
        })
    }
}

impl<'a> Step<'a> {
    fn begin(workspace: &'a Workspace, sql: &'a dyn Sql, facts: &'a Facts) -> Result<Self> {
        let (table, exec) = (&*workspace.table, workspace.exec.as_deref());
        sql.enter(&table.id)?;
        let statement = "SELECT branch, epoch, policy FROM workspaces WHERE id = ?1";
        let (head, epoch, policy): (i64, i64, String) =
            sql.row(statement, params![table.id])?.ok_or_else(|| unknown(&table.id))?;
        let (call, private, label): (Option<i64>, Option<i64>, String) = match exec {
            None => (None, None, workspace.author.label.clone()),
            Some(exec) => {
                let statement = "SELECT call, branch, label FROM execs WHERE id = ?1 AND workspace = ?2 AND expires > ?3";
                sql.row(statement, params![exec, table.id, now()])?.ok_or_else(ended)?
            }
        };
        call.into_iter().for_each(Visit::serve);
        let branch = Branch::load(sql, private.unwrap_or(head))?;
        Ok(Self {
            sql,
            plane: &workspace.plane,
            table,
            policy: policy.parse()?,
            branch,
            call,
            isolated: private.is_some(),
            exec,
            agent: &workspace.caller.agent,
            label,
            job: workspace.author.job,
            absences: RefCell::default(),
            facts,
            absent: workspace.absent.as_deref(),
            epoch,
            touched: Vec::new(),
            changed: BTreeSet::new(),
        })
    }

    fn perform<T>(&mut self, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let before = self.branch.bytes;
        let answer = work(self)?;
        let (bytes, Table { id, owner, quota, .. }) = (self.branch.bytes, self.table);
        if bytes > before && self.call != Some(PUBLICATION) {
            if bytes > *quota {
                return Err(Errno::Quota.into());
            }
            self.plane.check_staged(self.sql, (&owner.tenant, id), bytes, bytes - before)?;
        }
        if let (Some(call @ 1..), Some(revision)) = (self.call, self.branch.revision()) {
            self.sql.execute(
                "INSERT INTO calls VALUES (?1, ?2, ?3, 'stands', ?4, ?5)
                 ON CONFLICT (branch, id) DO UPDATE SET revision = excluded.revision, state = 'stands'",
                params![self.branch.id, call, revision, self.agent, self.label],
            )?;
        }
        Ok(answer)
    }

    /// The call that its rows belong to.
    pub(super) fn call_id(&mut self) -> Result<i64> {
        match self.call {
            Some(call) => Ok(call),
            None => Ok(*self.call.insert(self.sql.next_id()?)),
        }
    }

    /// Gives a key of the overlay a new value.
    pub(crate) fn set(&mut self, key: &str, record: &Record) -> Result<()> {
        let call = self.call_id()?;
        self.touch(key);
        if let Record::Inode(inode) = record {
            inode.paths.iter().chain(&inode.origin).for_each(|path| self.touch(path));
        }
        match record {
            _ if self.exec.is_some() || call == PUBLICATION => {}
            Record::Inode(inode) => self.changed.extend(inode.paths.iter().cloned()),
            _ => self.changed.extend(key.starts_with('/').then(|| key.to_owned())),
        }
        self.branch.set(key, record, call)
    }

    /// Marks a path for the policy `immediate`.
    pub(super) fn touch(&mut self, path: &str) {
        let is_immediate = self.policy == SyncPolicy::Immediate && !self.isolated;
        if is_immediate && path.starts_with('/') && self.table.published(path).is_some() {
            self.touched.push(path.to_owned());
        }
    }
}

pub(super) fn ended() -> Error {
    Errno::Cancelled.because("the script has ended, or has run out of time")
}
