//! Costs that wait to be stored, and the calls that may still add to them.
//!
//! A write for each call would double the time of a cached read. So a timer stores them, and it also
//! finishes the calls whose callers have left.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use mirage_types::{Result, Usage};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::{CallRecord, Journal, entries::add_usage};
use crate::store::{CallId, WorkspaceId};

const DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Costs {
    waiting: Mutex<HashMap<(WorkspaceId, CallId), Usage>>,
    /// The calls that something else still holds, as far as is known.
    running: Mutex<Vec<Arc<CallRecord>>>,
    is_timed: AtomicBool,
    /// Held while costs are on their way from `waiting` to the store.
    storing: Mutex<()>,
}

impl Journal {
    /// Sees to it that a call is finished, even if its caller leaves before its end.
    pub(crate) fn watch(self: &Arc<Self>, call: &Arc<CallRecord>) {
        if self.is_on() {
            self.costs.running.lock().push(call.clone());
            self.set_timer();
        }
    }

    /// Finishes the calls that nothing works for any more.
    fn finish_ended(self: &Arc<Self>) {
        let is_ended = |call: &mut Arc<CallRecord>| Arc::strong_count(call) == 1;
        let ended: Vec<_> = self.costs.running.lock().extract_if(.., is_ended).collect();
        for call in ended {
            self.finish(&call);
        }
    }

    /// Adds costs to an entry soon.
    pub(super) fn defer_costs(
        self: &Arc<Self>,
        workspace: &WorkspaceId,
        id: CallId,
        usage: &Usage,
    ) {
        add_usage(self.costs.waiting.lock().entry((workspace.clone(), id)).or_default(), usage);
        self.set_timer();
    }

    /// Moves the costs of a script that this replica has yet to store to `usage`.
    pub(crate) fn take_costs(&self, workspace: &WorkspaceId, script: CallId, usage: &mut Usage) {
        if let Some(waiting) = self.costs.waiting.lock().remove(&(workspace.clone(), script)) {
            add_usage(usage, &waiting);
        }
        for call in self.costs.running.lock().iter() {
            let mut notes = call.notes.lock();
            if notes.entry == Some(script) {
                add_usage(usage, &std::mem::take(&mut notes.usage));
            }
        }
    }

    fn set_timer(self: &Arc<Self>) {
        if self.costs.is_timed.swap(true, SeqCst) {
            return;
        }
        let journal = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(DELAY).await;
            let Some(journal) = journal.upgrade() else { return };
            journal.costs.is_timed.store(false, SeqCst);
            journal.store_costs();
            if !journal.costs.running.lock().is_empty() {
                journal.set_timer();
            }
        });
    }

    /// Stores the costs that wait.
    pub(super) fn store_costs(self: &Arc<Self>) {
        let _storing = block_in_place(|| self.costs.storing.lock());
        self.finish_ended();
        let mut by_workspace = HashMap::<_, Vec<_>>::new();
        for ((workspace, id), usage) in std::mem::take(&mut *self.costs.waiting.lock()) {
            by_workspace.entry(workspace).or_default().push((id, usage));
        }
        for (workspace, costs) in by_workspace {
            let stored = self.store.write(&workspace, |tx| -> Result<()> {
                for (id, usage) in &costs {
                    if let Some((position, mut entry)) = tx.find_entry(*id)? {
                        add_usage(&mut entry.usage, usage);
                        tx.replace_entry(position, &entry)?;
                    }
                }
                Ok(())
            });
            if let Err(error) = stored
                && !error.is_absent()
            {
                tracing::warn!(%workspace, %error, "costs were not journalled");
            }
        }
    }
}
