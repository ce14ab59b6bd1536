//! The large files whose descriptors a worker has borrowed.
//!
//! A query reads hundreds of ranges of a Parquet file. Through a descriptor, none of them costs a call.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use mirage_loan::LentFile;
use mirage_types::{Range, Stat};
use parking_lot::Mutex;

use super::messages::Answer;
use crate::Channel;

/// A smaller file is read in so few ranges that a loan would save nothing.
const SMALLEST_FILE: u64 = 2 << 20;

/// A longer range is left to be streamed.
const LONGEST_RANGE: u64 = 16 << 20;

/// Each loan holds a thread of the script.
const MAX_LOANS: usize = 16;

struct HeldLoan {
    file: LentFile,
    /// Leads to the thread that holds the loan.
    channel: Channel,
    taken: AtomicU64,
}

impl HeldLoan {
    /// Takes the answer to a call that asks for a loan.
    fn receive(channel: Channel) -> Option<Self> {
        let (Answer::Lent(stamp), mut descriptors) = channel.receive().ok()? else { return None };
        let file = LentFile { file: descriptors.pop()?.into(), stamp };
        Some(Self { file, channel, taken: AtomicU64::new(0) })
    }
}

/// A file's name and version.
type Key = (String, Option<String>);

/// A file that was asked for and could not be lent is `None`.
#[derive(Default)]
pub(super) struct Loans(Mutex<HashMap<Key, Option<Arc<HeldLoan>>>>);

impl Loans {
    /// Reads a range of a file through a loan, for which `ask` makes the call. With `None`, the script
    /// must be asked for the range. That also reports a file that has changed.
    pub(super) fn read(
        &self,
        name: &str,
        seen: &Stat,
        range: Range,
        ask: impl FnOnce() -> Option<Channel>,
    ) -> Option<Vec<u8>> {
        let size = seen.size.filter(|&size| size >= SMALLEST_FILE)?;
        let span = range.within(size);
        if range == Range::ALL || span.end - span.start > LONGEST_RANGE {
            return None;
        }
        let loan = self.find((name.to_owned(), seen.version.clone()), ask)?;
        let bytes = loan.file.read(span)?;
        loan.taken.fetch_add(bytes.len() as u64, Relaxed);
        Some(bytes)
    }

    fn find(&self, key: Key, ask: impl FnOnce() -> Option<Channel>) -> Option<Arc<HeldLoan>> {
        let mut loans = self.0.lock();
        if loans.len() >= MAX_LOANS {
            return loans.get(&key)?.clone();
        }
        loans.entry(key).or_insert_with(|| HeldLoan::receive(ask()?).map(Arc::new)).clone()
    }

    /// Ends the loans, and waits until what was read through them has been counted.
    pub(super) fn finish(&self) {
        let loans: Vec<_> = self.0.lock().drain().filter_map(|(_, loan)| loan).collect();
        // A failure can only leave bytes out of the journal's count.
        for loan in &loans {
            loan.channel.send(&loan.taken.load(Relaxed), &[]).ok();
        }
        for loan in &loans {
            loan.channel.receive::<Answer>().ok();
        }
    }
}
