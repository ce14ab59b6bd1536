//! What a view has to say besides its bytes, such as the lines of a table that it has left out.
//!
//! A view is read like any file, by a command that knows nothing of this. So a note waits here, under
//! the thread that made it, until that thread's command ends and prints it on its own standard error.

use std::{
    fmt::Display,
    thread::{self, ThreadId},
};

use parking_lot::Mutex;

use super::Budget;

/// How many notes may wait. One more says that there were others.
const MAX_WAITING: usize = 1000;

#[derive(Default)]
pub(super) struct Notes(Mutex<Vec<(ThreadId, String)>>);

impl Notes {
    pub(super) fn add(&self, text: String) {
        let mut waiting = self.0.lock();
        let thread = thread::current().id();
        if waiting.len() < MAX_WAITING {
            waiting.push((thread, text));
        } else if waiting.len() == MAX_WAITING {
            waiting.push((thread, "further notes are left out".to_owned()));
        }
    }

    /// Takes this thread's notes, or those of all threads.
    pub(super) fn take(&self, of_all_threads: bool) -> Vec<String> {
        let mut waiting = self.0.lock();
        let is_taken = |(thread, _): &mut (ThreadId, String)| {
            of_all_threads || *thread == thread::current().id()
        };
        waiting.extract_if(.., is_taken).map(|(_, text)| text).collect()
    }
}

/// Has the running command print a line on its standard error when it ends.
pub fn note(text: impl Display) {
    if let Some(budget) = Budget::current() {
        budget.add_note(text.to_string());
    }
}
