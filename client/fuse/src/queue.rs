//! A script's mount answers changes at once, and stages many of them in one commit.
//!
//! `foresight` says which changes may wait. Any call that they could bear on commits them first. If a
//! commit fails, programs have been told what is not true, so the script is stopped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use mirage_sdk::{Errno, Error, Operation, OperationResult, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    changes::{Changes, Paths, Step},
    nodes::Ino,
    tree::Tree,
};

/// How long a change waits for company. With its commit, that stays within 50 ms.
const DELAY: Duration = Duration::from_millis(20);

/// With this many changes or bytes, a commit starts without that delay.
const EAGER_CHANGES: usize = 256;
const EAGER_BYTES: usize = 1 << 20;

/// With this many, the next change waits for it.
const MAX_CHANGES: usize = 2048;
const MAX_BYTES: usize = 8 << 20;

/// Other scripts use the same quota, so what it leaves is asked again after this long.
const ROOM_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Waiting {
    changes: Changes,
    /// The paths of those, and of the ones that are being committed.
    paths: Paths,
    sent_paths: Paths,
    is_sending: bool,
    /// The bytes that may still be queued, and when that was learnt.
    room: Option<(u64, Instant)>,
    /// The bytes of that which `changes` have taken.
    reserved: u64,
    /// Why a commit has failed. Nothing is stored after that.
    failure: Option<Error>,
}

impl Waiting {
    fn is_large(&self) -> bool {
        self.changes.steps.len() >= EAGER_CHANGES || self.changes.size >= EAGER_BYTES
    }

    fn is_full(&self) -> bool {
        self.changes.steps.len() >= MAX_CHANGES || self.changes.size >= MAX_BYTES
    }

    /// Takes room, and says whether there was any. `None` if the data plane must be asked.
    fn reserve(&mut self, bytes: u64) -> Option<bool> {
        let (room, _) = self.room.as_mut().filter(|(_, time)| time.elapsed() < ROOM_LIFETIME)?;
        let fits = bytes <= *room;
        if fits {
            *room -= bytes;
            self.reserved += bytes;
        }
        Some(fits)
    }

    /// Takes a quarter of what the quota leaves, and leaves the rest to the shell and to other scripts.
    fn learn_room(&mut self, room: u64) {
        self.room = Some(((room / 4).saturating_sub(self.reserved), Instant::now()));
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<Waiting>,
    /// Held during a commit.
    turn: tokio::sync::Mutex<()>,
    has_changes: Notify,
    is_large: Notify,
}

impl Queue {
    /// Notes that the quota may leave less than was thought.
    pub(crate) fn forget_room(&self) {
        self.waiting.lock().room = None;
    }
}

impl Tree {
    /// Takes room for a change in the queue and in the quota, and says whether there is any.
    pub(crate) async fn reserve(&self, bytes: u64) -> Result<bool> {
        let must_commit = {
            let waiting = self.queue.waiting.lock();
            waiting.is_full() || waiting.failure.is_some()
        };
        if must_commit {
            self.commit().await?;
        }
        if let Some(fits) = self.queue.waiting.lock().reserve(bytes) {
            return Ok(fits);
        }
        let _turn = self.queue.turn.lock().await;
        let Ok(applied) = self.workspace.apply(Vec::<Operation>::new()).await else {
            return Ok(false);
        };
        let mut waiting = self.queue.waiting.lock();
        waiting.learn_room(applied.room);
        Ok(waiting.reserve(bytes).unwrap_or(false))
    }

    /// Queues a change to a node, and to these paths.
    pub(crate) fn enqueue(&self, ino: Ino, step: Step, paths: &[&str]) -> Result<()> {
        let mut waiting = self.queue.waiting.lock();
        let mut nodes = self.nodes.lock();
        let node = nodes.get(ino)?;
        let is_first = waiting.changes.steps.is_empty();
        let was_large = waiting.is_large();
        node.queued = node.queued.saturating_add_signed(waiting.changes.add(ino, step));
        for path in paths {
            waiting.paths.add(path);
        }
        if is_first {
            self.queue.has_changes.notify_one();
        }
        if waiting.is_large() && !was_large {
            self.queue.is_large.notify_one();
        }
        Ok(())
    }

    /// Commits whatever has waited long enough, for as long as it is polled.
    pub(crate) async fn keep_committing(self: Arc<Self>) {
        loop {
            self.queue.has_changes.notified().await;
            tokio::time::timeout(DELAY, self.queue.is_large.notified()).await.ok();
            if self.commit().await.is_err() {
                return;
            }
        }
    }

    /// Commits the changes that a call about this path could miss.
    pub(crate) async fn settle(&self, path: &str) -> Result<()> {
        self.commit_if(|paths| paths.concern(path)).await
    }

    /// The same, for a listing.
    pub(crate) async fn settle_listing(&self, directory: &str) -> Result<()> {
        self.commit_if(|paths| paths.concern_entries(directory)).await
    }

    /// The same, for a call about a node by its path or its handle.
    pub(crate) async fn settle_node(&self, ino: Ino) -> Result<()> {
        if self.script.is_none() {
            return Ok(());
        }
        if self.node(ino, |node| node.queued > 0)? {
            return self.commit().await;
        }
        match self.path(ino) {
            Ok(path) => self.settle(&path).await,
            Err(_) => Ok(()),
        }
    }

    async fn commit_if(&self, is_concerned: impl Fn(&Paths) -> bool) -> Result<()> {
        let must_commit = {
            let waiting = self.queue.waiting.lock();
            is_concerned(&waiting.paths) || is_concerned(&waiting.sent_paths)
        };
        if must_commit { self.commit().await } else { Ok(()) }
    }

    /// Stages all the changes so far. A change that is not queued comes after this.
    pub(crate) async fn commit(&self) -> Result<()> {
        {
            let waiting = self.queue.waiting.lock();
            if waiting.changes.steps.is_empty() && !waiting.is_sending && waiting.failure.is_none()
            {
                return Ok(());
            }
        }
        // As a task of its own, it is not cut off if its caller leaves.
        let tree = self.this.upgrade().ok_or(Errno::Cancelled)?;
        let committed = tokio::spawn(async move { tree.commit_in_turn().await }).await;
        committed.map_err(|error| Errno::Io.because(error))?
    }

    async fn commit_in_turn(&self) -> Result<()> {
        let _turn = self.queue.turn.lock().await;
        let changes = {
            let mut waiting = self.queue.waiting.lock();
            if let Some(failure) = &waiting.failure {
                return Err(failure.clone());
            }
            if waiting.changes.steps.is_empty() {
                return Ok(());
            }
            waiting.sent_paths = std::mem::take(&mut waiting.paths);
            waiting.is_sending = true;
            waiting.reserved = 0;
            std::mem::take(&mut waiting.changes)
        };
        let sent = self.send(&changes).await;
        let mut waiting = self.queue.waiting.lock();
        waiting.is_sending = false;
        match sent {
            Ok(room) => {
                waiting.sent_paths = Paths::default();
                waiting.learn_room(room);
                Ok(())
            }
            Err(error) => {
                waiting.failure = Some(error.clone());
                drop(waiting);
                self.script.iter().for_each(|script| script.fail(error.clone()));
                Err(error)
            }
        }
    }

    /// Applies changes, and gives the room that the quota leaves.
    async fn send(&self, changes: &Changes) -> Result<u64> {
        let handle_of = |ino, takes: bool| {
            let handle =
                self.node(ino, |node| if takes { node.handle.take() } else { node.handle.clone() });
            handle.ok()?
        };
        let (inos, operations): (Vec<_>, Vec<_>) =
            changes.operations(handle_of).into_iter().unzip();
        let first = inos.first().and_then(|&ino| self.path(ino).ok()).unwrap_or_default();
        let name_path = |error: Error| {
            if error.to_string().starts_with('/') { error } else { error.about(&first) }
        };
        let applied = self.workspace.apply(operations).await.map_err(name_path)?;
        let mut nodes = self.nodes.lock();
        for OperationResult { index, failure, stat, handle, .. } in applied.results {
            if let Some(error) = failure.filter(|error| !error.is_absent()) {
                return Err(error.about("a file was not removed"));
            }
            let Some(node) = inos.get(index).and_then(|&ino| nodes.get(ino).ok()) else { continue };
            // The node's size, mode and time may be those of later changes.
            if let Some(stat) = stat {
                node.stat.id = stat.id;
                node.stat.version = stat.version;
            }
            node.handle = handle.or(node.handle.take());
        }
        let mut opened_here = Vec::new();
        for (ino, step) in &changes.steps {
            let Ok(node) = nodes.get(*ino) else { continue };
            node.queued = node.queued.saturating_sub(1);
            node.queued_bytes = None;
            node.touched = Some(Instant::now());
            match step {
                Step::Create { .. } => opened_here.push(*ino),
                Step::Close if opened_here.contains(ino) => node.handle = None,
                _ => {}
            }
        }
        Ok(applied.room)
    }
}
