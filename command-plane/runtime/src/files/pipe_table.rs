//! The names of a script's named pipes.
//!
//! They exist only here, so a sync has nothing to publish and they end with the script.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mirage_types::{Entry, path};
use parking_lot::Mutex;

use super::directory::has_component;
use super::named_pipe::NamedPipe;

type ByRealPath = BTreeMap<String, Arc<NamedPipe>>;

#[derive(Default)]
pub(super) struct PipeTable {
    pipes: Mutex<ByRealPath>,
    /// It saves a script that has no pipes from taking the lock.
    has_any: AtomicBool,
}

impl PipeTable {
    pub(super) fn is_empty(&self) -> bool {
        !self.has_any.load(SeqCst)
    }

    /// Whether a pipe, or a directory above one, is called `name`.
    pub(super) fn involves(&self, name: &str) -> bool {
        !self.is_empty() && self.pipes.lock().keys().any(|path| has_component(path, name))
    }

    pub(super) fn get(&self, real_path: &str) -> Option<Arc<NamedPipe>> {
        self.pipes.lock().get(real_path).cloned()
    }

    /// The pipes at any depth below a directory, with paths relative to it.
    pub(super) fn below(&self, real_path: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (pipe_path, pipe) in self.pipes.lock().iter() {
            if let Some(relative) = path::below(real_path, pipe_path)
                && !relative.is_empty()
            {
                entries.push(Entry { path: relative.to_owned(), stat: pipe.stat() });
            }
        }
        entries
    }

    /// Adds a pipe, and says whether the name was free.
    pub(super) fn add(&self, real_path: String, pipe: Arc<NamedPipe>) -> bool {
        self.change(|pipes| {
            let is_free = !pipes.contains_key(&real_path);
            if is_free {
                pipes.insert(real_path, pipe);
            }
            is_free
        })
    }

    /// Forgets the pipes at or below a path. Their open descriptors go on working.
    pub(super) fn remove_tree(&self, real_path: &str) {
        self.change(|pipes| pipes.retain(|other, _| path::below(real_path, other).is_none()));
    }

    /// Moves the pipes at or below `from`. A pipe at `to` is replaced.
    pub(super) fn rename_tree(&self, from: &str, to: &str) {
        if from == to {
            return;
        }
        self.change(|pipes| {
            pipes.remove(to);
            for (old_path, pipe) in std::mem::take(pipes) {
                let new_path = match path::below(from, &old_path) {
                    Some(relative) => path::join(to, relative),
                    None => old_path,
                };
                pipes.insert(new_path, pipe);
            }
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut ByRealPath) -> T) -> T {
        let mut pipes = self.pipes.lock();
        let result = change(&mut pipes);
        self.has_any.store(!pipes.is_empty(), SeqCst);
        result
    }
}
