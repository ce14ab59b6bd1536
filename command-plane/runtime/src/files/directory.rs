//! Working directories that follow a rename.
//!
//! On Linux a process holds its working directory itself, and so keeps it when it is renamed. Here it
//! has only a path. So the script keeps a list of the directories that its shells are in, and a rename
//! that may concern one of them corrects its path. Renames by other scripts are not seen.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A directory that a shell has entered. Its subshells and commands share it.
pub(super) struct WorkingDirectory {
    /// The path by which it was entered.
    pub(super) name: Arc<str>,
    /// Its path with all links resolved, as far as that is known.
    real_path: Mutex<Arc<str>>,
    /// `name` no longer leads to it.
    has_moved: AtomicBool,
}

impl WorkingDirectory {
    /// Where it is now, if its name no longer leads there.
    pub(super) fn moved_to(&self) -> Option<Arc<str>> {
        if !self.has_moved.load(SeqCst) {
            return None;
        }
        Some(Arc::clone(&self.real_path.lock()))
    }

    /// A path that leads to it.
    pub(super) fn path(&self) -> Arc<str> {
        self.moved_to().unwrap_or_else(|| Arc::clone(&self.name))
    }

    pub(super) fn move_to(&self, real_path: &str) {
        *self.real_path.lock() = real_path.into();
        self.has_moved.store(real_path != &*self.name, SeqCst);
    }

    fn passes_through(&self, name: &str) -> bool {
        has_component(&self.name, name) || has_component(&self.real_path.lock(), name)
    }
}

/// Whether `name` is one of the names in `path`.
pub(super) fn has_component(path: &str, name: &str) -> bool {
    !name.is_empty() && path.split('/').any(|component| component == name)
}

/// The working directories of one script.
#[derive(Default)]
pub(super) struct WorkingDirectories(Mutex<Vec<Weak<WorkingDirectory>>>);

impl WorkingDirectories {
    pub(super) fn enter(&self, name: Arc<str>, real_path: Arc<str>) -> Arc<WorkingDirectory> {
        let directory = Arc::new(WorkingDirectory {
            name,
            real_path: Mutex::new(real_path),
            has_moved: AtomicBool::new(false),
        });
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&directory));
        directory
    }

    /// Those that renaming something called `name` may move.
    pub(super) fn passing_through(&self, name: &str) -> Vec<Arc<WorkingDirectory>> {
        let all = self.0.lock();
        let in_use = all.iter().filter_map(Weak::upgrade);
        in_use.filter(|directory| directory.passes_through(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_directory_in_use_is_concerned_by_a_rename() {
        let all = WorkingDirectories::default();
        let directory = all.enter("/link/b".into(), "/real/b".into());
        assert_eq!(all.passing_through("link").len(), 1);
        assert_eq!(all.passing_through("real").len(), 1);
        assert!(all.passing_through("rea").is_empty());
        drop(directory);
        assert!(all.passing_through("b").is_empty());
    }

    #[test]
    fn a_directory_that_is_moved_back_has_not_moved() {
        let directory = WorkingDirectories::default().enter("/a".into(), "/a".into());
        directory.move_to("/b");
        assert_eq!(directory.moved_to().as_deref(), Some("/b"));
        directory.move_to("/a");
        assert_eq!(directory.moved_to(), None);
    }
}
