//! Running an operation on a workspace, with as few round trips as will do.
//!
//! A workspace has a head, which every commit moves. A replica keeps what it has read at the last head
//! that it knows, and runs operations on that. One that writes commits with a single statement, on the
//! condition that the head has not moved. One that only reads asks for the head afterwards. If the head
//! has moved, the state is dropped and the operation runs again, and after a few misses it runs inside a
//! transaction of the database, where it cannot miss.
//!
//! On one replica, the operations of a workspace take turns at its state, so only others cause misses.
//! An operation runs under `block_in_place`. So it can borrow from its caller, and a call that is
//! cancelled never leaves one running.

use std::{ops::Range, sync::Arc, time::Duration};

use mirage_retry::Polling;
use mirage_types::{Errno, Error, Result};
use parking_lot::{Mutex, MutexGuard};
use quick_cache::{Weighter, sync::Cache};
use tokio::task::block_in_place;

use super::{
    Blobs, Lock, Revision, Transaction, WorkspaceId,
    content::RecentContents,
    database::{Commit, Database, Isolation, Sql, params},
    state::State,
    transaction::Abort,
};

/// The memory for the states of all workspaces.
const STATE_MEMORY: u64 = 96 << 20;

/// How often an operation misses before it takes the lock.
const MISSES: u32 = 2;

/// How often it is run in all, before the others that are in its way count as its failure.
const ATTEMPTS: u32 = 12;

/// How long an operation waits for the one before it.
const TURN_TIMEOUT: Duration = Duration::from_secs(300);

/// How an attempt is kept apart from other replicas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It finds out afterwards whether another was in the way.
    Optimistic,
    /// It reads one state of the database.
    Snapshot,
    /// It holds the workspace's lock.
    Locked,
}

/// The ids that this replica has drawn from the database and not used.
#[derive(Default)]
pub(super) struct Ids(Mutex<Range<i64>>);

impl Ids {
    /// Ids above `floor`, for one transaction. Those that are drawn under a lock are never shared, since
    /// SQLite takes them back if that transaction fails.
    pub(super) fn draw(&self, sql: &dyn Sql, floor: Revision, mode: Mode) -> Result<Range<i64>> {
        /// So that transactions which run side by side seldom draw a block each.
        const SHARE: i64 = 64;

        if mode == Mode::Locked {
            return sql.reserve_ids();
        }
        let mut block = self.0.lock();
        if block.is_empty() || block.start <= floor.0 {
            let new = MutexGuard::unlocked(&mut block, || sql.reserve_ids())?;
            *block = new;
        }
        let taken = block.start..block.end.min(block.start + SHARE);
        block.start = taken.end;
        Ok(taken)
    }

    pub(super) fn give_back(&self, unused: Range<i64>) {
        let mut block = self.0.lock();
        if !unused.is_empty() && unused.end == block.start {
            block.start = unused.start;
        }
    }
}

/// A workspace's state, behind the lock at which its operations take turns.
#[derive(Clone, Default)]
struct Slot {
    state: Arc<Mutex<Option<State>>>,
    memory: u64,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<WorkspaceId, Slot> for ByMemory {
    fn weight(&self, _: &WorkspaceId, slot: &Slot) -> u64 {
        slot.memory.max(1024)
    }
}

struct Shared {
    ids: Ids,
    /// A slot that is evicted while it is in use only costs its workspace a miss.
    slots: Cache<WorkspaceId, Slot, ByMemory>,
}

/// The database and the blobs. Clones are the same store.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) database: Arc<dyn Database>,
    pub(crate) blobs: Blobs,
    pub(super) recent_contents: Arc<RecentContents>,
    shared: Arc<Shared>,
}

/// How an attempt has ended.
enum Attempt<T> {
    Done(T),
    /// It has changed nothing, and its answer holds if the head was still this one.
    Unconfirmed(T, Revision),
    /// Another replica has moved the head.
    Missed,
    /// A key that it took for free was not.
    Clashed,
    NeedsLock,
}

impl Store {
    pub(super) fn new(database: Arc<dyn Database>, blobs: Blobs) -> Self {
        let mut options = quick_cache::OptionsBuilder::new();
        // With one shard, one workspace may have most of the memory.
        options.shards(1).estimated_items_capacity(4096).weight_capacity(STATE_MEMORY);
        let slots = match options.build() {
            Ok(options) => {
                Cache::with_options(options, ByMemory, Default::default(), Default::default())
            }
            Err(_) => Cache::with_weighter(4096, STATE_MEMORY, ByMemory),
        };
        let shared = Arc::new(Shared { ids: Ids::default(), slots });
        Self { database, blobs, recent_contents: Arc::default(), shared }
    }

    /// Runs `work` on one state of a workspace. It may be run more than once.
    pub(crate) fn read<T, E: From<Error>>(
        &self,
        workspace: &WorkspaceId,
        mut work: impl FnMut(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        block_in_place(|| self.run(workspace, Mode::Snapshot, &mut work))?
    }

    /// As [`Store::read`], and stores the changes of the run that succeeds. They survive the death of
    /// this process.
    pub(crate) fn write<T, E: From<Error>>(
        &self,
        workspace: &WorkspaceId,
        mut work: impl FnMut(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        block_in_place(|| self.run(workspace, Mode::Locked, &mut work))?
    }

    fn run<T, E>(
        &self,
        workspace: &WorkspaceId,
        fallback: Mode,
        work: &mut dyn FnMut(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<Result<T, E>> {
        let slot = self.shared.slots.get(workspace).unwrap_or_else(|| {
            let slot = Slot::default();
            self.shared.slots.insert(workspace.clone(), slot.clone());
            slot
        });
        let mut mode = Mode::Optimistic;
        let mut is_careful = false;
        for attempt in 1..=ATTEMPTS {
            let mut state = slot.state.try_lock_for(TURN_TIMEOUT).ok_or_else(|| {
                Errno::Again.because("too many calls are waiting for the workspace")
            })?;
            let ended = match mode {
                Mode::Optimistic => {
                    self.attempt(&*self.database, workspace, &mut state, mode, is_careful, work)
                }
                _ => self.attempt_isolated(workspace, &mut state, mode, is_careful, work),
            };
            let lineage = state.as_ref().map(|state| state.lineage);
            self.weigh(workspace, &slot, &mut state);
            MutexGuard::unlock_fair(state);
            match ended? {
                Attempt::Done(answer) => return Ok(answer),
                Attempt::Unconfirmed(answer, seen) => {
                    if self.confirm(workspace, &slot, seen, lineage)? {
                        return Ok(answer);
                    }
                }
                Attempt::Missed => {}
                Attempt::Clashed => is_careful = true,
                Attempt::NeedsLock => mode = Mode::Locked,
            }
            tracing::debug!(%workspace, attempt, "an operation runs again");
            if attempt >= MISSES && mode == Mode::Optimistic {
                mode = fallback;
            }
        }
        Err(Errno::Again.because("other calls kept getting in the way"))
    }

    /// Runs `work` once, and commits its changes.
    fn attempt<T, E>(
        &self,
        sql: &dyn Sql,
        workspace: &WorkspaceId,
        kept: &mut Option<State>,
        mode: Mode,
        is_careful: bool,
        work: &mut dyn FnMut(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<Attempt<Result<T, E>>> {
        // Until it is put back, a panic or a failure leaves no half-changed state behind.
        let state = match kept.take() {
            Some(state) => state,
            None => State::load(sql, workspace)?,
        };
        let tx = Transaction::begin(sql, workspace, state, &self.shared.ids, mode, is_careful);
        let answer = work(&tx);
        let abort = tx.abort.get();
        if abort.is_some() || answer.is_err() || !tx.has_changes() {
            let seen = tx.seen();
            *kept = Some(tx.into_unchanged());
            return Ok(match abort {
                Some(Abort::Lock) => Attempt::NeedsLock,
                None if mode == Mode::Optimistic => Attempt::Unconfirmed(answer, seen),
                _ => Attempt::Done(answer),
            });
        }
        match sql.commit(&tx.batch()?)? {
            Commit::Stored if tx.is_last.get() => Ok(Attempt::Done(answer)),
            Commit::Stored => {
                *kept = Some(tx.into_committed());
                Ok(Attempt::Done(answer))
            }
            Commit::Missed => Ok(Attempt::Missed),
            Commit::Clashed => {
                *kept = Some(tx.into_unchanged());
                Ok(Attempt::Clashed)
            }
        }
    }

    /// As [`Store::attempt`], inside a transaction of the database.
    fn attempt_isolated<T, E>(
        &self,
        workspace: &WorkspaceId,
        kept: &mut Option<State>,
        mode: Mode,
        is_careful: bool,
        work: &mut dyn FnMut(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<Attempt<Result<T, E>>> {
        let isolation = match mode {
            Mode::Locked => Isolation::Workspace(workspace),
            _ => Isolation::Snapshot,
        };
        let mut ended = Attempt::Missed;
        let mut unchecked = kept.take();
        let committed = self.database.transaction(isolation, &mut |sql| {
            let head = head_of(sql, workspace)?;
            *kept = unchecked.take().filter(|state| Some(state.header.head) == head);
            ended = self.attempt(sql, workspace, kept, mode, is_careful, work)?;
            Ok(matches!(ended, Attempt::Done(_)))
        });
        if committed.is_err() {
            *kept = None;
        }
        committed.map(|()| ended)
    }

    /// Whether the head was still `seen` after an attempt. If not, the state is dropped.
    fn confirm(
        &self,
        workspace: &WorkspaceId,
        slot: &Slot,
        seen: Revision,
        lineage: Option<u64>,
    ) -> Result<bool> {
        if head_of(&*self.database, workspace)? == Some(seen) {
            return Ok(true);
        }
        let mut kept = slot.state.lock();
        let Some(state) = kept.as_ref().filter(|state| Some(state.lineage) == lineage) else {
            return Ok(false);
        };
        // A later commit of this replica has built on the same state, which it could only if that was current.
        let is_built_on = state.header.head != seen;
        if !is_built_on {
            *kept = None;
        }
        Ok(is_built_on)
    }

    /// Tells the cache what a state takes now.
    fn weigh(&self, workspace: &WorkspaceId, slot: &Slot, state: &mut Option<State>) {
        let Some(state) = state else { return };
        let memory = state.memory();
        if memory.abs_diff(slot.memory) > slot.memory / 8 {
            self.shared.slots.insert(workspace.clone(), Slot { state: slot.state.clone(), memory });
        }
    }

    /// Keeps the state of a workspace that has just been made.
    pub(super) fn keep_state(&self, workspace: &WorkspaceId, state: State) {
        let slot = Slot { state: Arc::new(Mutex::new(Some(state))), memory: 0 };
        self.shared.slots.insert(workspace.clone(), slot);
    }

    pub(super) fn forget_state(&self, workspace: &WorkspaceId) {
        self.shared.slots.remove(workspace);
    }

    /// Runs statements that need no transaction.
    pub(super) fn sql<T>(&self, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        block_in_place(|| work(&*self.database))
    }

    /// Runs statements on rows that belong to no workspace, in a transaction that commits if they succeed.
    pub(super) fn transaction<T>(
        &self,
        isolation: Isolation<'_>,
        mut work: impl FnMut(&dyn Sql) -> Result<T>,
    ) -> Result<T> {
        let mut answer = None;
        self.transaction_if(isolation, |sql| {
            answer = Some(work(sql)?);
            Ok(true)
        })?;
        answer.ok_or(Errno::Io.into())
    }

    /// As [`Store::transaction`], which commits only if `work` gives `true`.
    pub(super) fn transaction_if(
        &self,
        isolation: Isolation<'_>,
        mut work: impl FnMut(&dyn Sql) -> Result<bool>,
    ) -> Result<()> {
        block_in_place(|| self.database.transaction(isolation, &mut work))
    }

    /// An id for a row that belongs to no workspace's head.
    pub(super) fn new_id(&self) -> Result<Revision> {
        let mut ids = self.sql(|sql| self.shared.ids.draw(sql, Revision(0), Mode::Optimistic))?;
        let id = ids.next().ok_or(Errno::Io)?;
        self.shared.ids.give_back(ids);
        Ok(Revision(id))
    }

    /// Fails unless the database answers.
    pub(crate) async fn ping(&self) -> Result<()> {
        let database = self.database.clone();
        let ping = tokio::task::spawn_blocking(move || database.ping());
        ping.await.map_err(|error| Errno::Io.because(error))?
    }

    /// Makes every commit so far survive power loss. Blobs are on disk before a row names them.
    pub(crate) fn flush(&self) -> Result<()> {
        block_in_place(|| self.database.flush())
    }

    /// Waits for the lock of this name, which all replicas share.
    pub(crate) async fn lock(&self, name: &str) -> Result<Lock> {
        let mut polling = Polling::new(Duration::from_millis(1), Duration::from_millis(100));
        loop {
            if let Some(lock) = block_in_place(|| self.database.try_lock(name))? {
                return Ok(lock);
            }
            polling.wait().await;
        }
    }

    /// Gives the space of deleted rows back to the system.
    pub(crate) fn compact(&self) -> Result<()> {
        block_in_place(|| self.database.compact())
    }
}

fn head_of(sql: &dyn Sql, workspace: &WorkspaceId) -> Result<Option<Revision>> {
    sql.row("SELECT head FROM workspaces WHERE id = ?1", params![workspace])
}

impl Transaction<'_> {
    /// Fails if another replica has taken this one for dead, and has the lock now. The first thing that
    /// a new holder does is to move the head, so this holds until the commit.
    pub(crate) fn confirm(&self, lock: &Lock) -> Result<()> {
        lock.confirm(self.sql)
    }
}
