//! One try at an operation on a workspace.
//!
//! An operation often needs to ask a source, and must not wait for the network while it has the
//! workspace's state. So it is a plain function of that state and of the [`Facts`] fetched so far. If it
//! lacks one, it halts and is rolled back, the fact is fetched, and it runs again. Whatever commits was
//! thus decided on one consistent state.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use mirage_types::{Errno, Error, Result, SyncPolicy};

use super::{
    Workspace,
    facts::{Facts, Need},
};
use crate::{
    sources::MountTable,
    store::{CallId, Cause, Entry, Exec, Key, Overlay, Record, Revision, Transaction},
};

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

pub(crate) struct Operation<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) mounts: &'a MountTable,
    pub(crate) tx: &'a Transaction<'a>,
    /// The workspace's branch, or the script's private one.
    pub(crate) overlay: Overlay<'a>,
    /// The script that it is part of.
    pub(crate) script: Option<Exec>,
    /// What its rows are written for. A raw call draws an id at its first row.
    pub(crate) cause: Option<Cause>,
    /// Whose step of undo it is, among those with the caller's credential.
    pub(crate) label: String,
    pub(super) facts: &'a Facts,
    /// The paths that it has found absent at their source.
    pub(super) absences: RefCell<Vec<String>>,
    /// The paths that the policy `immediate` should now publish.
    pub(super) touched: Vec<String>,
    /// The paths that a raw call has changed, for the journal.
    pub(crate) changed: BTreeSet<String>,
    /// Whether it is a caller's change of files, other than a delete. That must leave staged calls alone.
    pub(super) is_edit: bool,
    /// The time that it gives to the directories in which it makes or removes names.
    pub(super) time: Option<jiff::Timestamp>,
    /// What the quota has allowed so far: the bytes charged, and those of rows.
    allowed: (u64, u64),
    /// Whether the disk has been seen to have room.
    has_room: bool,
}

pub(crate) fn script_has_ended() -> Error {
    Errno::Cancelled.because("the script has ended, or has run out of time")
}

impl<'a> Operation<'a> {
    pub(super) fn begin(
        workspace: &'a Workspace,
        tx: &'a Transaction<'a>,
        facts: &'a Facts,
    ) -> Result<Self> {
        if tx.mounted() != workspace.opened.stored.mounted {
            workspace.shared.close(workspace.id());
            let changed =
                Errno::Again.because("the workspace's mounts have just changed: try again");
            return Err(changed.retry_after(Duration::from_millis(1)));
        }
        let mut script = None;
        if let Some(id) = &workspace.exec {
            let exec =
                tx.exec(id)?.filter(|exec| !exec.has_expired()).ok_or_else(script_has_ended)?;
            workspace.call.record.serve(exec.call, tx.has_begun_here(exec.call));
            script = Some(exec);
        }
        Self::on_behalf_of(script, workspace, tx, facts)
    }

    fn on_behalf_of(
        script: Option<Exec>,
        workspace: &'a Workspace,
        tx: &'a Transaction<'a>,
        facts: &'a Facts,
    ) -> Result<Self> {
        let private = script.as_ref().and_then(|script| script.branch);
        let mut overlay = Overlay::open(tx, private.unwrap_or(tx.main_branch()))?;
        if workspace.call.is_unstaged {
            overlay = overlay.at(Revision(0));
        }
        Ok(Self {
            workspace,
            mounts: workspace.mounts(),
            tx,
            allowed: (overlay.charged_bytes(), overlay.row_bytes()),
            overlay,
            cause: script.as_ref().map(|script| Cause::Call(script.call)),
            label: script.as_ref().map_or(&workspace.call.label, |script| &script.label).clone(),
            script,
            facts,
            absences: RefCell::default(),
            touched: Vec::new(),
            changed: BTreeSet::new(),
            is_edit: false,
            time: None,
            has_room: false,
        })
    }

    /// An operation of a script, within the same transaction.
    pub(crate) fn of_script(&self, script: &Exec) -> Result<Self> {
        Self::on_behalf_of(Some(script.clone()), self.workspace, self.tx, self.facts)
    }

    /// Whether its branch is a script's private one.
    pub(crate) fn is_isolated(&self) -> bool {
        self.script.as_ref().is_some_and(|script| script.branch.is_some())
    }

    /// What its rows are written for.
    pub(super) fn cause(&mut self) -> Result<Cause> {
        match self.cause {
            Some(cause) => Ok(cause),
            None => Ok(*self.cause.insert(Cause::Call(self.tx.next_id()?))),
        }
    }

    /// The call that it is a step of, if it is one.
    pub(crate) fn call(&self) -> Option<CallId> {
        if let Some(Cause::Call(call)) = self.cause { Some(call) } else { None }
    }

    /// Gives a key of the overlay a new value.
    pub(crate) fn set(&mut self, key: &Key, record: Record) -> Result<()> {
        let cause = self.cause()?;
        let is_journalled = self.script.is_none() && cause != Cause::Publication;
        let (paths, origin) = match (key, &record) {
            (Key::Path(path), _) => (std::slice::from_ref(path), None),
            (_, Record::Inode(inode)) => (&inode.paths[..], inode.origin.as_ref()),
            _ => (&[][..], None),
        };
        for path in paths.iter().chain(origin) {
            if self.is_edit && self.mounts.is_call(path) {
                return Err(
                    Errno::NotPermitted.because("a staged call can only be read or deleted")
                );
            }
            self.touch(path);
        }
        if is_journalled {
            self.changed.extend(paths.iter().cloned());
        }
        self.overlay.set(key, record, cause)
    }

    pub(crate) fn set_path(&mut self, path: &str, record: Record) -> Result<()> {
        self.set(&Key::Path(path.to_owned()), record)
    }

    pub(crate) fn set_entry(&mut self, path: &str, entry: Entry) -> Result<()> {
        self.set_path(path, Record::Entry(entry))
    }

    /// Marks a path for the policy `immediate`. A call waits for a sync even then.
    pub(super) fn touch(&mut self, path: &str) {
        let is_immediate = self.tx.policy() == SyncPolicy::Immediate && !self.is_isolated();
        if is_immediate && self.mounts.published(path).is_some() && !self.mounts.is_call(path) {
            self.touched.push(path.to_owned());
        }
    }

    /// Refuses to go on unless the disk has room for `bytes` more.
    pub(crate) fn require_room(&mut self, bytes: u64) -> Result<()> {
        if !self.has_room {
            self.workspace.store().blobs.require_room(bytes)?;
            self.has_room = true;
        }
        Ok(())
    }

    /// Refuses what the workspace has grown by since the last check, if that is too much. Nothing that
    /// only frees is ever refused.
    pub(crate) fn check_quota(&mut self) -> Result<()> {
        let (charged_before, rows_before) = self.allowed;
        let charged = self.overlay.charged_bytes();
        let rows = self.overlay.row_bytes();
        if self.cause != Some(Cause::Publication) {
            if rows > rows_before {
                self.require_room(0)?;
            }
            if charged > charged_before {
                self.room_after(charged - charged_before)?;
            }
        }
        self.allowed = (charged, rows);
        Ok(())
    }

    /// The bytes that the quotas leave, once the workspace has grown by `growth` to what it has now.
    pub(crate) fn room_after(&self, growth: u64) -> Result<u64> {
        let Workspace { shared, opened, .. } = self.workspace;
        let charged = self.overlay.charged_bytes();
        if charged > opened.quota && growth > 0 {
            return Err(Errno::Quota.into());
        }
        let of_tenant =
            shared.policy.check_staged(self.tx, &self.workspace.owner().tenant, charged, growth)?;
        Ok(of_tenant.min(opened.quota.saturating_sub(charged)))
    }

    /// Checks the quota, and makes what it has written a step of undo.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.check_quota()?;
        let Some(call) = self.call() else { return Ok(()) };
        if !self.overlay.is_changed()? {
            return Ok(());
        }
        self.overlay.note_call(call, &self.workspace.call.caller.agent, &self.label)?;
        if let Some(script) = self.script.as_ref().filter(|script| !script.has_written) {
            self.tx.put_exec(Exec { has_written: true, ..script.clone() });
        }
        Ok(())
    }
}
