//! Locks that outlast a transaction, as rows that their holder keeps renewing.
//!
//! A session's advisory lock would vanish when PostgreSQL restarts, under a holder that still runs. A
//! row stays, and one whose holder has died expires. A holder that was only slow finds out when it
//! next confirms its lock, before it commits anything.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

use mirage_types::{Errno, Result};

use super::{pool::Pool, session::Session};
use crate::store::database::{Sql, interface::Held, params};

/// How long a lock lasts unless it is renewed, by the database's clock.
const TERM_SECONDS: i64 = 6;
const RENEWAL: Duration = Duration::from_secs(1);

/// Each names a holder: an id that stands for one holding of one lock.
enum Event {
    Taken(String),
    Dropped(String),
}

/// The thread that renews and releases this process's locks. It ends with the last of its clones.
#[derive(Clone)]
pub(super) struct Keeper(Sender<Event>);

impl Keeper {
    pub(super) fn start(pool: Arc<Pool>) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        std::thread::Builder::new().name("locks".into()).spawn(move || keep(&pool, &events))?;
        Ok(Self(sender))
    }

    /// Keeps a holder's row alive until the result is dropped, and then deletes it.
    pub(super) fn hold(&self, holder: String) -> RowLock {
        self.tell(Event::Taken(holder.clone()));
        RowLock { holder, keeper: self.clone() }
    }

    fn tell(&self, event: Event) {
        // Without the thread, a lock expires.
        let _ = self.0.send(event);
    }
}

/// Writes a lock's row, unless another's stands.
pub(super) fn take(sql: &dyn Sql, name: &str, holder: &str) -> Result<bool> {
    let statement = "INSERT INTO locks VALUES (?1, ?2, clock_timestamp() + ?3 * interval '1 second')
                     ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
                     WHERE locks.expires < clock_timestamp() OR locks.holder = ?2";
    Ok(sql.execute(statement, params![name, holder, TERM_SECONDS])? == 1)
}

fn keep(pool: &Pool, events: &Receiver<Event>) {
    const RENEW: &str = "UPDATE locks SET expires = clock_timestamp() + ?2 * interval '1 second'
                         WHERE name IN (SELECT name FROM locks WHERE holder = ANY (string_to_array(?1, ' '))
                                        FOR UPDATE SKIP LOCKED)";
    const RELEASE: &str = "DELETE FROM locks WHERE holder = ANY (string_to_array(?1, ' '))";
    let holders = |set: &HashSet<String>| Vec::from_iter(set.iter().map(String::as_str)).join(" ");
    let execute = |statement, params: Vec<_>| {
        pool.with(|connection| Session::run(connection, |it| it.execute(statement, params.clone())))
    };
    let mut held = HashSet::new();
    let mut dropped = HashSet::new();
    let mut renewed = Instant::now();
    loop {
        let first = events.recv_timeout(RENEWAL.saturating_sub(renewed.elapsed()));
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return;
        }
        for event in first.into_iter().chain(events.try_iter()) {
            match event {
                Event::Taken(holder) => drop(held.insert(holder)),
                Event::Dropped(holder) => dropped.extend(held.take(&holder)),
            }
        }
        if !dropped.is_empty() && execute(RELEASE, params![holders(&dropped)]).is_ok() {
            dropped.clear();
        }
        if renewed.elapsed() >= RENEWAL {
            renewed = Instant::now();
            if !held.is_empty()
                && let Err(error) = execute(RENEW, params![holders(&held), TERM_SECONDS])
            {
                tracing::warn!(%error, "locks were not renewed");
            }
        }
    }
}

pub(super) struct RowLock {
    holder: String,
    keeper: Keeper,
}

impl Held for RowLock {
    fn confirm(&self, sql: &dyn Sql) -> Result<()> {
        if sql.any("SELECT 1 FROM locks WHERE holder = ?1", params![self.holder])? {
            return Ok(());
        }
        Err(Errno::Again.because("this replica was out of touch, and another has taken over"))
    }
}

impl Drop for RowLock {
    fn drop(&mut self) {
        self.keeper.tell(Event::Dropped(std::mem::take(&mut self.holder)));
    }
}
