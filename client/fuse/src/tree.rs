//! What all the requests of one mount share.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use fuser::Notifier;
use mirage_sdk::{Errno, Error, Kind, MountInfo, Result, Stat, Workspace, WorkspaceInfo, path};
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, RwLock, RwLockReadGuard};

use crate::{
    Options, Script,
    absence::Absences,
    counts::Counts,
    descriptors::Descriptor,
    foresight::Streak,
    listing::Listing,
    memory::Memory,
    nodes::{Ino, Node, Nodes},
    queue::Queue,
    rendering::Renderings,
    small::ReadAhead,
    writing::Pending,
};

/// The user and the group that own every file.
#[derive(Clone, Copy)]
pub(crate) struct FileOwner {
    pub(crate) user: u32,
    pub(crate) group: u32,
}

/// Locks are taken in the order `paths`, a descriptor's reader, a node's `pending`, `queue`, `nodes`.
pub(crate) struct Tree {
    pub(crate) workspace: Workspace,
    pub(crate) info: WorkspaceInfo,
    /// Set if only one script's programs use it.
    pub(crate) script: Option<Arc<dyn Script>>,
    pub(crate) queue: Queue,
    pub(crate) streak: Mutex<Streak>,
    pub(crate) read_ahead: Mutex<ReadAhead>,
    pub(crate) memory: Memory,
    pub(crate) counts: Counts,
    pub(crate) nodes: Mutex<Nodes>,
    pub(crate) absences: Mutex<Absences>,
    pub(crate) renderings: Renderings,
    /// Shared while a path is in use, and held alone to rename a directory.
    pub(crate) paths: RwLock<()>,
    pub(crate) descriptors: HandleTable<Descriptor>,
    pub(crate) listings: HandleTable<tokio::sync::Mutex<Listing>>,
    /// The nodes that are open, or still being closed.
    pub(crate) active: Mutex<HashSet<Ino>>,
    /// Set when the mount is ending: from then on no write waits in memory.
    pub(crate) ending: AtomicBool,
    pub(crate) notifier: OnceLock<Notifier>,
    pub(crate) owner: FileOwner,
    /// The time of whatever has none of its own.
    pub(crate) started: SystemTime,
    pub(crate) this: Weak<Self>,
}

impl Tree {
    pub(crate) fn new(
        workspace: &Workspace,
        info: WorkspaceInfo,
        options: Options,
    ) -> Result<Arc<Self>> {
        let workspace = workspace.as_program()?;
        let memory = Memory::new(options.memory)?;
        let mut nodes = Nodes::new(Stat::of(Kind::Directory));
        for (path, kind) in &options.anchors {
            nodes.anchor(path, *kind)?;
        }
        Ok(Arc::new_cyclic(|this| Self {
            workspace,
            info,
            script: options.script,
            queue: Queue::default(),
            streak: Mutex::default(),
            read_ahead: Mutex::default(),
            memory,
            counts: Counts::default(),
            nodes: Mutex::new(nodes),
            absences: Mutex::default(),
            renderings: Renderings::new(options.disk),
            paths: RwLock::default(),
            descriptors: HandleTable::default(),
            listings: HandleTable::default(),
            active: Mutex::default(),
            ending: AtomicBool::new(false),
            notifier: OnceLock::new(),
            owner: FileOwner {
                user: rustix::process::geteuid().as_raw(),
                group: rustix::process::getegid().as_raw(),
            },
            started: SystemTime::now(),
            this: this.clone(),
        }))
    }

    /// The innermost of the workspace's mounts that a path lies in.
    pub(crate) fn mount_at(&self, path: &str) -> Option<&MountInfo> {
        mirage_sdk::innermost(&self.info.mounts, path)
    }

    /// The nodes that are open, or still being closed.
    pub(crate) fn active(&self) -> Vec<Ino> {
        self.active.lock().iter().copied().collect()
    }

    pub(crate) fn node<T>(&self, ino: Ino, look: impl FnOnce(&mut Node) -> T) -> Result<T> {
        self.nodes.lock().get(ino).map(look)
    }

    pub(crate) fn path(&self, ino: Ino) -> Result<String> {
        self.nodes.lock().path(ino)
    }

    pub(crate) fn path_in(&self, parent: Ino, name: &str) -> Result<String> {
        Ok(path::join(&self.path(parent)?, name))
    }

    /// Takes a node's lock, which is needed to open, close or change it.
    pub(crate) async fn lock(&self, ino: Ino) -> Result<OwnedMutexGuard<Pending>> {
        let pending = self.node(ino, |node| node.pending.clone())?;
        Ok(pending.lock_owned().await)
    }

    /// Takes a node's lock and a share of `paths`, and holds neither while it waits for the other.
    ///
    /// A fetch may hold the node's lock for minutes. Waiting for it with a share of `paths` would hold
    /// up a directory's rename, and every later request would queue behind that.
    pub(crate) async fn lock_with_paths(
        &self,
        ino: Ino,
    ) -> Result<(RwLockReadGuard<'_, ()>, OwnedMutexGuard<Pending>)> {
        loop {
            let pending = self.lock(ino).await?;
            if let Ok(paths) = self.paths.try_read() {
                return Ok((paths, pending));
            }
            drop(pending);
            drop(self.paths.read().await);
        }
    }

    /// For a call by a node's path: if nothing is there, has the kernel look the path up again.
    pub(crate) fn stale_if_absent(&self, ino: Ino) -> impl FnOnce(Error) -> Error {
        move |error| if error.is_absent() { self.nodes.lock().disown(ino) } else { error }
    }

    /// For a call that makes a name in a directory: if that name is taken, what is known of the
    /// directory is out of date.
    pub(crate) fn stale_if_not_made(&self, parent: Ino) -> impl FnOnce(Error) -> Error {
        move |error| {
            if error.errno() == Errno::Exists {
                self.node(parent, |node| node.directory().entries = None).ok();
            }
            self.stale_if_absent(parent)(error)
        }
    }
}

/// Things that the kernel has open, by the numbers that it was given for them.
pub(crate) struct HandleTable<T> {
    last: AtomicU64,
    open: Mutex<HashMap<u64, Arc<T>>>,
}

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self { last: AtomicU64::new(0), open: Mutex::default() }
    }
}

impl<T> HandleTable<T> {
    pub(crate) fn add(&self, item: T) -> u64 {
        let number = self.last.fetch_add(1, Relaxed) + 1;
        self.open.lock().insert(number, Arc::new(item));
        number
    }

    pub(crate) fn get(&self, number: u64) -> Result<Arc<T>> {
        self.open.lock().get(&number).cloned().ok_or(Errno::BadDescriptor.into())
    }

    pub(crate) fn remove(&self, number: u64) -> Result<Arc<T>> {
        self.open.lock().remove(&number).ok_or(Errno::BadDescriptor.into())
    }

    pub(crate) fn all(&self) -> Vec<Arc<T>> {
        self.open.lock().values().cloned().collect()
    }
}
