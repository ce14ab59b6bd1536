//! Between a mount and the script whose programs use it.

use std::{ffi::OsStr, sync::Arc};

use fuser::INodeNo;
use mirage_sdk::{CustomView, Error, Result};

use crate::{nodes::Ino, tree::Tree};

/// A script, as its mount sees it.
pub trait Script: Send + Sync {
    /// Whether a change to a path can be refused only for the quota, or for another writer's race.
    fn may_queue(&self, path: &str) -> bool;

    /// The views that the operator has added.
    fn views(&self) -> Vec<CustomView>;

    /// Tells it that changes were refused after their programs had been told that they succeeded.
    fn fail(&self, error: Error);
}

/// What a script does with its mount. Clones control the same one.
#[derive(Clone)]
pub struct Control(pub(crate) Arc<Tree>);

impl Control {
    /// Stages all that programs have written, and closes the files that they have closed.
    pub async fn store(&self) -> Result<()> {
        let tree = &self.0;
        for ino in tree.active() {
            // A reader's lock may be held by a long fetch.
            if tree.node(ino, |node| node.writers > 0 || !node.is_rendered()).unwrap_or(false) {
                let mut pending = tree.lock(ino).await?;
                // The file's next write or close reports a failure.
                tree.push(ino, &mut pending).await.ok();
            }
        }
        tree.commit().await
    }

    /// Forgets what is known of the workspace, here and in the kernel, since something else has changed
    /// it. This blocks, and waits for the requests that are under way in each directory.
    pub fn forget(&self) {
        let tree = &self.0;
        tree.read_ahead.lock().clear();
        *tree.absences.lock() = Default::default();
        let trusted = tree.nodes.lock().distrust_all();
        let Some(notifier) = tree.notifier.get() else { return };
        // These fail only for what the kernel has forgotten already.
        for Trusted { ino, names, is_directory } in trusted {
            // A directory's pages are its listing. With a negative offset, no page is touched.
            notifier.inval_inode(INodeNo(ino), if is_directory { 0 } else { -1 }, 0).ok();
            for (parent, name) in names {
                notifier.expire_entry(INodeNo(parent), OsStr::new(&name)).ok();
            }
        }
    }

    /// Notes that programs are about to be killed. What they have open for writing may be half of a
    /// file, so its close must not publish it.
    pub fn cut_off(&self) {
        for ino in self.0.active() {
            self.0.node(ino, |node| node.is_cut_off |= node.writers > 0).ok();
        }
    }
}

/// A node that the kernel may still answer for by itself.
pub(crate) struct Trusted {
    pub(crate) ino: Ino,
    pub(crate) names: Vec<(Ino, String)>,
    pub(crate) is_directory: bool,
}
