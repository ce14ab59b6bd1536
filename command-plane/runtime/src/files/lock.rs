//! Advisory locks that hold across all the scripts of a workspace, on any replica.
//!
//! The holders of a file's lock are listed in a *record* under `/tmp`, which the scripts share and no
//! sync publishes. A record changes only by a write that is conditional on its version, and such a write is
//! never queued. Each holder is listed with its script's deadline. A script that ends or is stopped takes
//! itself off the list, and if its server dies instead, the entry lapses at that deadline.
//!
//! A fork copies the records, so each holder also names its workspace, and counts only there.
//! A record stays when its last holder leaves.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mirage_types::{Errno, Range};
use tokio::runtime::Handle;

use super::{CreateOptions, FileSystem, Files, Mutation, Wanted};
use crate::{Budget, Input, Limits, Reader, Result};

const RECORDS: &str = "/tmp/.flock";
const UMASK: u32 = 0o022;

/// How long a release may take. After that the lock is left to lapse.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether a lock allows others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// It allows other shared locks.
    Shared,
    /// It allows no other lock.
    Exclusive,
}

impl LockMode {
    fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Exclusive => "exclusive",
        }
    }
}

/// One line of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Holder {
    id: u64,
    mode: LockMode,
    deadline: Timestamp,
    workspace: String,
}

impl Holder {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        let id = fields.next()?.parse().ok()?;
        let mode = match fields.next()? {
            "shared" => LockMode::Shared,
            _ => LockMode::Exclusive,
        };
        let deadline = fields.next()?.parse().ok()?;
        Some(Self { id, mode, deadline, workspace: fields.next()?.to_owned() })
    }

    fn excludes(&self, other: &Self) -> bool {
        self.mode == LockMode::Exclusive || other.mode == LockMode::Exclusive
    }
}

/// A record as it was read, without the holders that have lapsed or are in another workspace.
#[derive(Default)]
struct Record {
    holders: Vec<Holder>,
    /// `None` if there is no record yet.
    version: Option<String>,
}

impl Record {
    fn read(system: &dyn FileSystem, path: &str) -> Result<Self> {
        let opened = match system.read(Wanted { path: path.to_owned(), seen: None }, Range::ALL) {
            Err(error) if error.errno() == Some(Errno::NotFound) => return Ok(Self::default()),
            other => other?,
        };
        let Some(version) = opened.stat.version.clone() else {
            return Err(Errno::Unsupported.because("the files in /tmp have no versions").into());
        };
        let text = Input::from(Reader::new(opened.source, opened.stat)).read_all()?;
        let holders = live_holders(&text, &system.info().id, Timestamp::now());
        Ok(Self { holders, version: Some(version) })
    }

    /// Stores it unless somebody else has changed it since it was read, and says whether it has.
    fn write(self, system: &dyn FileSystem, path: &str) -> Result<bool> {
        let mut text = String::new();
        for Holder { id, mode, deadline, workspace } in self.holders {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "{id} {} {deadline} {workspace}", mode.name());
        }
        let is_new = self.version.is_none();
        if is_new {
            let mkdir = Mutation::Mkdir { path: RECORDS.to_owned(), mode: 0o755, parents: true };
            system.change(mkdir, UMASK)?;
        }
        let options =
            CreateOptions { exclusive: is_new, made_from: self.version, ..Default::default() };
        let write = Mutation::Write { path: path.to_owned(), bytes: text.into(), options };
        match system.change(write, UMASK) {
            Ok(()) => Ok(true),
            Err(error) if matches!(error.errno(), Some(Errno::Exists | Errno::Stale)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn live_holders(text: &[u8], workspace: &str, now: Timestamp) -> Vec<Holder> {
    let text = String::from_utf8_lossy(text);
    let holders = text.lines().filter_map(Holder::parse);
    holders.filter(|holder| holder.workspace == workspace && holder.deadline > now).collect()
}

/// A record is named by the 128-bit FNV-1a hash of the file's path, which every version computes alike.
fn record_path(real_path: &str) -> String {
    const OFFSET_BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const PRIME: u128 = 0x0000_0000_0100_0000_0000_0000_0000_013b;
    let mut hash = OFFSET_BASIS;
    for byte in real_path.bytes() {
        hash = (hash ^ u128::from(byte)).wrapping_mul(PRIME);
    }
    format!("{RECORDS}/{hash:032x}")
}

/// A lock that this script holds. Dropping it releases it.
pub struct Lock {
    system: Arc<dyn FileSystem>,
    record_path: String,
    holder: Holder,
    /// The record may list it. That is so from just before the write, which a stop may interrupt.
    may_be_listed: bool,
}

impl Lock {
    /// Locks the file with this real path. `None` if somebody else's lock prevents that.
    pub fn try_acquire(
        files: &Files,
        budget: &Budget,
        real_path: &str,
        mode: LockMode,
    ) -> Result<Option<Self>> {
        let id = getrandom::u64().map_err(|error| Errno::Io.because(error))?;
        let deadline = Timestamp::now().checked_add(budget.time_left()).unwrap_or(Timestamp::MAX);
        let mut lock = Self {
            system: Arc::clone(&files.system),
            record_path: record_path(real_path),
            holder: Holder { id, mode, deadline, workspace: files.system.info().id.clone() },
            may_be_listed: false,
        };
        loop {
            budget.check()?;
            let mut record = Record::read(&*lock.system, &lock.record_path)?;
            if record.holders.iter().any(|other| other.excludes(&lock.holder)) {
                return Ok(None);
            }
            record.holders.push(lock.holder.clone());
            lock.may_be_listed = true;
            if record.write(&*lock.system, &lock.record_path)? {
                return Ok(Some(lock));
            }
            lock.may_be_listed = false;
        }
    }

    /// Whether it allows others.
    pub fn mode(&self) -> LockMode {
        self.holder.mode
    }

    /// Releases it, after all that the script has written. Unlike a drop, it reports a failure.
    pub fn release(mut self) -> Result<()> {
        self.leave_record()
    }

    fn leave_record(&mut self) -> Result<()> {
        while self.may_be_listed {
            Budget::check_current()?;
            let mut record = Record::read(&*self.system, &self.record_path)?;
            let count = record.holders.len();
            record.holders.retain(|holder| holder.id != self.holder.id);
            if record.holders.len() == count || record.write(&*self.system, &self.record_path)? {
                self.may_be_listed = false;
            }
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if !self.may_be_listed {
            return;
        }
        // A budget that has been stopped allows no more calls, so the release gets one of its own.
        let limits = Limits { timeout: RELEASE_TIMEOUT, ..Limits::default() };
        let result = if let Ok(runtime) = Handle::try_current()
            && let Ok(budget) = Budget::new(limits, runtime)
        {
            budget.enter(|| self.leave_record())
        } else {
            self.leave_record()
        };
        if let Err(error) = result {
            tracing::warn!(%error, "a lock was not released, and lapses at its script's deadline");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_lapses_at_its_deadline() {
        let text =
            b"1 exclusive 2030-01-01T00:00:00Z w\n2 shared 2030-01-01T00:01:00Z w\ndamaged\n";
        let holders = live_holders(text, "w", "2030-01-01T00:00:30Z".parse().unwrap());
        assert_eq!(holders.len(), 1);
        assert_eq!((holders[0].id, holders[0].mode), (2, LockMode::Shared));
    }

    #[test]
    fn a_holder_that_a_fork_has_copied_does_not_count() {
        let text = b"1 exclusive 2030-01-01T00:00:00Z parent\n";
        assert_eq!(live_holders(text, "parent", Timestamp::UNIX_EPOCH).len(), 1);
        assert!(live_holders(text, "fork", Timestamp::UNIX_EPOCH).is_empty());
    }
}
