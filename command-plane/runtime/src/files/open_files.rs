//! Which files a script's descriptors were opened on, for `flock NUMBER`.
//!
//! As on Linux, a lock belongs to the open file. Copies of a descriptor share it, in subshells too,
//! and it is released when the last copy is closed.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Lock, LockMode};

/// A file that a redirection has opened by its name.
pub struct OpenFile {
    /// The absolute path by which it was opened.
    pub path: String,
    lock: Mutex<Option<Lock>>,
}

impl OpenFile {
    /// An open file that holds no lock yet.
    pub fn new(path: String) -> Arc<Self> {
        Arc::new(Self { path, lock: Mutex::new(None) })
    }

    /// The kind of lock that it holds.
    pub fn lock_mode(&self) -> Option<LockMode> {
        self.lock.lock().as_ref().map(Lock::mode)
    }

    /// Holds `lock` until it is closed.
    pub fn hold(&self, lock: Lock) {
        *self.lock.lock() = Some(lock);
    }

    /// Gives up its lock, to be released.
    pub fn take_lock(&self) -> Option<Lock> {
        self.lock.lock().take()
    }
}

/// Open files by the numbers of their descriptors. A clone is cheap, and an empty table costs nothing.
#[derive(Clone, Default)]
pub struct OpenFiles(Option<Arc<BTreeMap<u32, Arc<OpenFile>>>>);

impl OpenFiles {
    /// The lowest number that is tracked. Redirections of the standard descriptors are far too common
    /// to pay for it.
    pub const FIRST: u32 = 3;

    /// The file that is open at `number`.
    pub fn get(&self, number: u32) -> Option<&Arc<OpenFile>> {
        self.0.as_ref()?.get(&number)
    }

    /// Says what is now open at `number`, and gives what was there.
    pub fn replace(&mut self, number: u32, file: Option<Arc<OpenFile>>) -> Option<Arc<OpenFile>> {
        if number < Self::FIRST {
            return None;
        }
        match file {
            Some(file) => Arc::make_mut(self.0.get_or_insert_default()).insert(number, file),
            None => Arc::make_mut(self.0.as_mut()?).remove(&number),
        }
    }
}
