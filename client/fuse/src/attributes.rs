//! Showing and changing what `stat` shows.

use std::time::{Duration, Instant, SystemTime};

use fuser::{AccessFlags, FileAttr, FileType, INodeNo};
use jiff::Timestamp;
use mirage_sdk::{
    Attributes, Destination, Errno, Follow, Kind, Mode, Operation, Result, Stat, WorkspaceInfo,
    path,
};

use crate::{
    directories::Listed,
    nodes::{FRESH, Ino, Node},
    tree::Tree,
};

/// The size of a read or a write that programs are told to prefer.
const BLOCK: u32 = 128 << 10;

/// How long the kernel keeps a name that never changes.
const FOR_GOOD: Duration = Duration::from_secs(365 * 24 * 3600);

/// A node as the kernel is told of it.
pub(crate) struct Found {
    pub(crate) attributes: FileAttr,
    /// How long the kernel may keep its name.
    pub(crate) lifetime: Duration,
    /// How long it may keep the attributes.
    pub(crate) attributes_lifetime: Duration,
}

fn file_type(kind: Kind) -> FileType {
    match kind {
        Kind::File => FileType::RegularFile,
        Kind::Directory => FileType::Directory,
        Kind::Symlink => FileType::Symlink,
        Kind::Device => FileType::CharDevice,
        Kind::Pipe => FileType::NamedPipe,
    }
}

/// When a node's content last changed, and when anything about it did.
fn times(node: &Node) -> (Option<Timestamp>, Option<Timestamp>) {
    let (modified, changed) = match node.staged_times {
        Some(times) if times.unchecked.is_none() => (times.modified, times.changed),
        _ => (node.stat.modified, node.stat.changed),
    };
    let changed = changed.or(modified);
    // A time that was given to a directory stands until its entries change again.
    match node.as_directory().and_then(|directory| directory.changed) {
        Some(entries_changed) if Some(entries_changed) > changed => {
            (Some(entries_changed), Some(entries_changed))
        }
        _ => (modified, changed),
    }
}

/// How many subdirectories a directory has, if that is known.
fn subdirectories(node: &Node) -> Option<u32> {
    let entries = node.as_directory()?.entries.as_ref()?;
    (entries.asked.elapsed() < FRESH && node.own_names.is_empty()).then_some(entries.subdirectories)
}

impl Tree {
    pub(crate) fn describe(&self, ino: Ino, node: &Node) -> Found {
        let Stat { kind, mode, links, .. } = node.stat;
        let size = node.shown_size.or(node.stat.size).or(node.rendered_size).unwrap_or(0);
        let time = |time: Option<Timestamp>| {
            time.and_then(|time| SystemTime::try_from(time).ok()).unwrap_or(self.started)
        };
        let (modified, changed) = times(node);
        let nlink = match subdirectories(node) {
            _ if kind != Kind::Directory || links == 0 => links,
            Some(count) => count + 2,
            // This tells `find` that the count says nothing of the subdirectories.
            None => 1,
        };
        let attributes = FileAttr {
            ino: INodeNo(ino),
            size,
            blocks: size.div_ceil(512),
            atime: time(modified),
            mtime: time(modified),
            ctime: time(changed),
            crtime: time(modified),
            kind: node.special.unwrap_or(file_type(kind)),
            perm: (mode & 0o7777) as u16,
            nlink,
            uid: self.owner.user,
            gid: self.owner.group,
            rdev: 0,
            blksize: BLOCK,
            flags: 0,
        };
        // An open does not say which of a file's names was used, and so cannot check that name.
        let has_one_name = links <= 1 || kind == Kind::Directory;
        // A size that has not been measured must not reach a program.
        let is_kept = node.view.is_none() && !node.is_rendered() && has_one_name;
        let lifetime = match (node.is_anchor, is_kept) {
            (true, _) => FOR_GOOD,
            (_, true) => node.trusted_for(),
            _ => Duration::ZERO,
        };
        // What `getattr` has yet to find out must not be kept.
        let is_incomplete = node.is_rendered()
            || node.staged_times.is_some_and(|times| times.unchecked.is_some())
            || (kind == Kind::Directory && nlink == 1 && !node.is_uncounted);
        let attributes_lifetime = if is_incomplete { Duration::ZERO } else { node.trusted_for() };
        Found { attributes, lifetime, attributes_lifetime }
    }

    /// The workspace's quota, and what is staged now.
    pub(crate) async fn usage(&self) -> Result<WorkspaceInfo> {
        if self.script.is_none() {
            return self.workspace.info().await;
        }
        let room = self.workspace.apply(Vec::<Operation>::new()).await.map_or(0, |it| it.room);
        Ok(WorkspaceInfo {
            staged_bytes: self.info.quota.saturating_sub(room),
            ..self.info.clone()
        })
    }

    pub(crate) fn found(&self, ino: Ino) -> Result<Found> {
        self.node(ino, |node| self.describe(ino, node))
    }

    async fn stat(&self, ino: Ino, file: &Destination) -> Result<Stat> {
        match file {
            Destination::Handle(handle) => self.workspace.stat_handle(handle).await,
            Destination::Path(path) => {
                let found = self.workspace.stat(path, Follow::No).await;
                Ok(found.map_err(self.stale_if_absent(ino))?.stat)
            }
        }
    }

    pub(crate) async fn getattr(&self, ino: Ino) -> Result<Found> {
        self.refresh(ino).await?;
        self.measure(ino).await?;
        self.check_published(ino).await?;
        self.count_entries(ino).await?;
        self.node(ino, |node| {
            node.is_uncounted = node.stat.is_dir() && subdirectories(node).is_none()
        })?;
        self.found(ino)
    }

    /// Asks the data plane about a node, unless what this mount has is newer or must not change.
    async fn refresh(&self, ino: Ino) -> Result<()> {
        let (_paths, pending) = self.lock_with_paths(ino).await?;
        let is_known = self.node(ino, |node| {
            let is_removed = node.stat.links == 0 && !node.is_named();
            let is_trusted = self.script.is_some() && !node.trusted_for().is_zero();
            // A reader goes on seeing the version that it opened.
            is_removed
                || is_trusted
                || node.view.is_some()
                || node.special.is_some()
                || node.is_only_read()
        })?;
        if is_known || !pending.is_empty() {
            return Ok(());
        }
        self.settle_node(ino).await?;
        let (stat, asked) = match self.current_stat(ino).await {
            Ok(current) => current,
            Err(_) if self.node(ino, |node| node.is_anchor)? => {
                (self.node(ino, |node| node.stat.clone())?, Instant::now())
            }
            Err(error) => return Err(error),
        };
        let mut nodes = self.nodes.lock();
        let node = nodes.get(ino)?;
        if node.fits(&stat) {
            node.learn(stat);
        } else if !node.is_anchor {
            return Err(nodes.disown(ino));
        }
        nodes.confirm(ino, asked);
        Ok(())
    }

    /// What the data plane has for a node, and when that was asked.
    async fn current_stat(&self, ino: Ino) -> Result<(Stat, Instant)> {
        let file = self.nodes.lock().destination(ino)?;
        if let Destination::Path(path) = &file {
            if self.is_outside_mounts(path) {
                return Err(Errno::NotFound.into());
            }
            let parent = self.node(ino, |node| node.parent())?;
            if let Listed::At(stat, asked) = self.listed(parent, path::split(path).1)
                && !self.node(ino, |node| node.is_touched_since(asked))?
            {
                return Ok((stat, asked));
            }
        }
        let asked = Instant::now();
        Ok((self.stat(ino, &file).await?, asked))
    }

    /// Shows a mode and a time that are on their way to the data plane.
    fn show_attributes(&self, ino: Ino, wanted: Attributes) -> Result<Found> {
        self.node(ino, |node| {
            let mode = wanted.mode.unwrap_or(node.stat.mode);
            let modified = wanted.modified.or(times(node).0);
            node.changed(Stat {
                mode,
                modified,
                changed: Some(Timestamp::now()),
                ..node.stat.clone()
            });
        })?;
        self.found(ino)
    }

    pub(crate) async fn setattr(&self, ino: Ino, wanted: Attributes) -> Result<Found> {
        if wanted == Attributes::default() {
            return self.found(ino);
        }
        let (_paths, mut pending) = self.lock_with_paths(ino).await?;
        if let Some(size) = wanted.size
            && self.node(ino, |node| node.is_writable_view())?
            && self.resize_drafts(ino, size).await?
        {
            return self.found(ino);
        }
        self.refuse_view(ino)?;
        if wanted.size.is_some() {
            self.refuse_previewed(ino)?;
        } else if self.node(ino, |node| node.special.is_some())? || pending.carry(wanted) {
            return self.show_attributes(ino, wanted);
        }
        self.push(ino, &mut pending).await?;
        if wanted.size.is_none() && self.set_attributes_later(ino, wanted).await? {
            return self.show_attributes(ino, wanted);
        }
        self.commit().await?;
        let file = self.nodes.lock().destination(ino)?;
        let set = self.workspace.set_attributes_of(file.clone(), Follow::No, wanted).await;
        set.map_err(self.stale_if_absent(ino))?;
        let stat = self.stat(ino, &file).await?;
        // The kernel gives up on an inode whose kind changes.
        if self.node(ino, |node| node.stat.kind != stat.kind)? {
            return Err(self.nodes.lock().disown(ino));
        }
        self.node(ino, |node| node.changed(stat))?;
        self.nodes.lock().confirm(ino, Instant::now());
        self.found(ino)
    }

    /// Modes are not enforced, so this answers as for root.
    pub(crate) fn access(&self, ino: Ino, wanted: AccessFlags) -> Result<()> {
        let can_run = self.node(ino, |node| node.stat.is_dir() || node.stat.mode & 0o111 != 0)?;
        if wanted.contains(AccessFlags::X_OK) && !can_run {
            return Err(Errno::AccessDenied.into());
        }
        if wanted.contains(AccessFlags::W_OK) {
            if !self.node(ino, |node| node.is_writable_view())? {
                self.refuse_view(ino)?;
            }
            let path = self.path(ino)?;
            if !self.is_on_writable_mount(&path) {
                return Err(Errno::ReadOnly.into());
            }
        }
        Ok(())
    }

    pub(crate) fn is_on_writable_mount(&self, path: &str) -> bool {
        self.mount_at(path).is_some_and(|mount| mount.mode != Mode::Read)
    }
}
