//! What a script has lately learnt of its files, and when that stops counting.

use std::borrow::Cow;

use mirage_runtime::{Budget, Result};
use mirage_types::path;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;

use super::{foresight::Foresight, recall::Recall, wait};

/// A path without empty names and `.`, unless its meaning depends on links: it has `..` in it, or ends
/// in a way that asks for a directory.
pub(super) fn plain(path: &str) -> Option<Cow<'_, str>> {
    let mut is_normal = true;
    for name in path.strip_prefix('/')?.split('/') {
        match name {
            ".." => return None,
            "" | "." => is_normal = false,
            _ => {}
        }
    }
    if is_normal {
        return Some(path.into());
    }
    let wants_directory = path.ends_with('/') || path.ends_with("/.");
    (!wants_directory).then(|| path::normalize(path).into())
}

pub(super) struct Known {
    pub(super) foresight: Foresight,
    pub(super) recall: Recall,
    /// How often the script had heard from outside when these were last used.
    outside_waits: u64,
}

pub(super) struct Knowledge {
    known: Mutex<Known>,
    budget: Budget,
    pub(super) runtime: Handle,
}

impl Knowledge {
    pub(super) fn new(foresight: Foresight, budget: Budget) -> Self {
        let known = Known { foresight, recall: Recall::default(), outside_waits: 0 };
        Self { known: Mutex::new(known), budget, runtime: Handle::current() }
    }

    /// What still counts. Nothing does once the script has slept, or read its input or the network.
    pub(super) fn lock(&self) -> MutexGuard<'_, Known> {
        let mut known = self.known.lock();
        let outside_waits = self.budget.outside_waits();
        if known.outside_waits != outside_waits {
            known.outside_waits = outside_waits;
            known.foresight.forget();
            known.recall.forget();
        }
        known
    }

    /// Waits for something that tells the script of its files as they are now.
    pub(super) fn read<T>(&self, call: impl Future<Output = T>) -> Result<T> {
        let answer = wait(&self.runtime, call);
        let mut known = self.lock();
        known.foresight.note_read();
        known.recall.note_read();
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_needs_no_lookup_is_plain() {
        assert_eq!(plain("/a/./b//c").as_deref(), Some("/a/b/c"));
        assert_eq!(plain("/a/..b").as_deref(), Some("/a/..b"));
        for path in ["/a/../b", "/a/", "/a/.", "/", "a"] {
            assert_eq!(plain(path), None, "{path}");
        }
    }
}
