//! One attempt at an operation on a workspace: what it has read, and what it is to write.
//!
//! Nothing reaches the database before the commit. Each table adds its own methods, in `tables`.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::HashSet,
    ops::Range,
};

use mirage_types::{Errno, Result, SyncPolicy};

use super::{
    BranchId, Revision, WorkspaceId,
    content::Logs,
    database::{Batch, Param, Sql},
    engine::{Ids, Mode},
    rows::Mark,
    state::{Savepoint, State},
};

/// A write to a table of which nothing is kept in memory. The transaction does not see it.
struct BlindWrite {
    mark: Mark,
    /// The table and the key of the row. Of several writes to one row, only the last is made.
    row: Option<(&'static str, String)>,
    statement: &'static str,
    params: Vec<Param>,
}

/// What the work has asked for, in place of a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Abort {
    /// Its answer rests on nothing that it has read.
    Abandon,
    /// It must run again under the workspace's lock.
    Lock,
}

pub(crate) struct Transaction<'a> {
    pub(super) sql: &'a dyn Sql,
    pub(super) workspace: &'a WorkspaceId,
    pub(super) mode: Mode,
    /// An earlier attempt took a key for free that was not, so this one looks first.
    pub(super) is_careful: bool,
    pub(super) logs: RefCell<Logs>,
    pub(super) abort: Cell<Option<Abort>>,
    /// It deletes the workspace.
    pub(super) is_last: Cell<bool>,
    /// The workspace's new record, if it changes the mounts.
    pub(super) record: RefCell<Option<String>>,
    state: RefCell<State>,
    start: Savepoint,
    /// The head that it has read the state of.
    seen: Revision,
    ids: &'a Ids,
    /// Drawn from the database and not used yet.
    spare_ids: Cell<Range<i64>>,
    last_id: Cell<Revision>,
    revision: Cell<Option<Revision>>,
    mark: Cell<Mark>,
    blind: RefCell<Vec<BlindWrite>>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(
        sql: &'a dyn Sql,
        workspace: &'a WorkspaceId,
        state: State,
        ids: &'a Ids,
        mode: Mode,
        is_careful: bool,
    ) -> Self {
        Self {
            sql,
            workspace,
            mode,
            is_careful,
            logs: RefCell::default(),
            abort: Cell::new(None),
            is_last: Cell::new(false),
            record: RefCell::default(),
            start: state.savepoint(0),
            seen: state.header.head,
            last_id: Cell::new(state.header.head),
            state: RefCell::new(state),
            ids,
            spare_ids: Cell::default(),
            revision: Cell::new(None),
            mark: Cell::new(0),
            blind: RefCell::default(),
        }
    }

    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub(crate) fn workspace(&self) -> &WorkspaceId {
        self.workspace
    }

    /// The workspace's own branch.
    pub(crate) fn main_branch(&self) -> BranchId {
        self.state().header.branch
    }

    pub(crate) fn policy(&self) -> SyncPolicy {
        self.state().header.policy
    }

    pub(crate) fn set_policy(&self, policy: SyncPolicy) {
        self.next_mark();
        self.state().header.policy = policy;
    }

    /// When a sync or a refresh last voided what had been asked of the sources.
    pub(crate) fn epoch(&self) -> Revision {
        self.state().header.epoch
    }

    /// Voids the answers that are on their way from the sources. It comes after the last row.
    pub(crate) fn next_epoch(&self) -> Result<()> {
        let epoch = self.next_id()?;
        self.next_mark();
        self.state().header.epoch = epoch;
        Ok(())
    }

    /// The most bytes that a path may have.
    pub(crate) fn longest_key(&self) -> usize {
        self.sql.longest_key()
    }

    /// A new id, above all that the workspace has had.
    pub(crate) fn next_id<T: From<Revision>>(&self) -> Result<T> {
        let mut spare = self.spare_ids.take();
        if spare.is_empty() {
            spare = self.ids.draw(self.sql, self.last_id.get(), self.mode)?;
        }
        let id = Revision(spare.next().ok_or(Errno::Io)?);
        self.spare_ids.set(spare);
        self.last_id.set(id);
        Ok(id.into())
    }

    /// Whether an id is this transaction's own, so that the database has nothing under it.
    pub(super) fn is_new(&self, id: impl Into<Revision>) -> bool {
        id.into() > self.seen
    }

    /// The revision of its rows in the overlay.
    pub(super) fn revision(&self) -> Result<Revision> {
        if let Some(revision) = self.revision.get() {
            return Ok(revision);
        }
        let revision = self.next_id()?;
        self.revision.set(Some(revision));
        Ok(revision)
    }

    /// Counts a change.
    pub(super) fn next_mark(&self) -> Mark {
        self.mark.set(self.mark.get() + 1);
        self.mark.get()
    }

    /// Has it commit even if it changes nothing, so that whoever has read before then must start over.
    pub(crate) fn move_head(&self) {
        self.next_mark();
    }

    /// Adds a statement to the commit.
    pub(super) fn write(&self, statement: &'static str, params: Vec<Param>) {
        let write = BlindWrite { mark: self.next_mark(), row: None, statement, params };
        self.blind.borrow_mut().push(write);
    }

    /// As [`Transaction::write`], in place of any earlier statement for the same row.
    pub(super) fn write_row(
        &self,
        table: &'static str,
        key: &str,
        statement: &'static str,
        params: Vec<Param>,
    ) {
        let row = Some((table, key.to_owned()));
        let write = BlindWrite { mark: self.next_mark(), row, statement, params };
        self.blind.borrow_mut().push(write);
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        self.state().savepoint(self.mark.get())
    }

    pub(crate) fn roll_back_to(&self, savepoint: &Savepoint) {
        if self.mark.replace(savepoint.mark) == savepoint.mark {
            return;
        }
        self.state().roll_back(savepoint);
        self.logs.borrow_mut().roll_back(savepoint.mark);
        let mut blind = self.blind.borrow_mut();
        while blind.pop_if(|write| write.mark > savepoint.mark).is_some() {}
    }

    /// Drops its changes. Its answer is returned without a check that what it read was current.
    pub(crate) fn abandon(&self) {
        self.abort.set(Some(Abort::Abandon));
    }

    /// Waits for a lock that several workspaces share, and holds it until the commit.
    pub(super) fn lock(&self, name: &str) -> Result<()> {
        if self.mode == Mode::Locked {
            return self.sql.lock(name);
        }
        self.abort.set(Some(Abort::Lock));
        Err(Errno::Again.into())
    }

    pub(super) fn has_changes(&self) -> bool {
        self.mark.get() > 0
    }

    /// The head that it has started from.
    pub(crate) fn seen(&self) -> Revision {
        self.seen
    }

    /// The commit of all its changes. It moves the head of the state, too.
    pub(super) fn batch(&self) -> Result<Batch> {
        let revision = self.revision()?;
        let mut state = self.state();
        let header = &mut state.header;
        header.head = self.last_id.get();
        if header.collected == Revision::LATEST {
            header.collected = header.head;
        }
        let mut batch = Batch::new(self.workspace, self.seen, header, revision);
        if let Some(record) = self.record.take() {
            batch.remount(&record, header.mounted);
        }
        if self.is_last.get() {
            batch.delete_workspace();
        }
        state.write_changes(self.workspace, revision, &mut batch)?;
        self.logs.borrow().write_changes(&state, self.seen, &mut batch)?;
        let mut written = HashSet::new();
        let mut writes = self.blind.take();
        writes.reverse();
        writes.retain_mut(|write| write.row.take().is_none_or(|row| written.insert(row)));
        for write in writes.into_iter().rev() {
            batch.add(write.statement, write.params);
        }
        Ok(batch)
    }

    /// The state after a commit.
    pub(super) fn into_committed(self) -> State {
        if self.mode != Mode::Locked {
            self.ids.give_back(self.spare_ids.take());
        }
        let mut state = self.state.into_inner();
        state.settle();
        state
    }

    /// The state as it was found, with what has been loaded since.
    pub(super) fn into_unchanged(self) -> State {
        self.roll_back_to(&self.start);
        self.into_committed()
    }
}
