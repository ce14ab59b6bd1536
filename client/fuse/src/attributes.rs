//! Showing and changing what `stat` shows.

use std::time::{Duration, SystemTime};

use fuser::{AccessFlags, FileAttr, FileType, INodeNo};
use mirage_sdk::{Attributes, Destination, Errno, Follow, Kind, Mode, Result, Stat, path};

use crate::{
    nodes::{FRESH, Ino, Node},
    tree::Tree,
};

/// The size of a read or a write that programs are told to prefer.
const BLOCK: u32 = 128 << 10;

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

impl Tree {
    pub(crate) fn describe(&self, ino: Ino, node: &Node) -> Found {
        let Stat { kind, mode, links, modified, .. } = node.stat;
        let size = node.shown_size.or(node.stat.size).or(node.rendered_size).unwrap_or(0);
        let time =
            modified.and_then(|time| SystemTime::try_from(time).ok()).unwrap_or(self.started);
        let attributes = FileAttr {
            ino: INodeNo(ino),
            size,
            blocks: size.div_ceil(512),
            atime: time,
            mtime: time,
            ctime: time,
            crtime: time,
            kind: file_type(kind),
            perm: (mode & 0o7777) as u16,
            // For a directory, 1 tells `find` that the count says nothing of its subdirectories.
            nlink: if kind == Kind::Directory { links.min(1) } else { links },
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
        Found {
            attributes,
            lifetime: if is_kept { FRESH } else { Duration::ZERO },
            attributes_lifetime: if node.is_rendered() { Duration::ZERO } else { FRESH },
        }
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
        self.found(ino)
    }

    /// Asks the data plane about a node, unless what this mount has is newer or must not change.
    async fn refresh(&self, ino: Ino) -> Result<()> {
        let (_paths, pending) = self.lock_with_paths(ino).await?;
        let is_known = self.node(ino, |node| {
            let is_removed = node.stat.links == 0 && !node.is_named();
            // A reader goes on seeing the version that it opened.
            is_removed || node.view.is_some() || node.is_only_read()
        })?;
        if is_known || !pending.is_empty() {
            return Ok(());
        }
        let file = self.nodes.lock().destination(ino)?;
        let stat = self.stat(ino, &file).await?;
        if !self.node(ino, |node| node.fits(&stat))? {
            return Err(self.nodes.lock().disown(ino));
        }
        self.node(ino, |node| node.learn(stat))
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
        } else if pending.carry(wanted) {
            self.node(ino, |node| {
                let mode = wanted.mode.unwrap_or(node.stat.mode);
                let modified = wanted.modified.or(node.stat.modified);
                node.changed(Stat { mode, modified, ..node.stat.clone() });
            })?;
            return self.found(ino);
        }
        self.push(ino, &mut pending).await?;
        let file = self.nodes.lock().destination(ino)?;
        let set = self.workspace.set_attributes_of(file.clone(), Follow::No, wanted).await;
        set.map_err(self.stale_if_absent(ino))?;
        let stat = self.stat(ino, &file).await?;
        // The kernel gives up on an inode whose kind changes.
        if self.node(ino, |node| node.stat.kind != stat.kind)? {
            return Err(self.nodes.lock().disown(ino));
        }
        self.node(ino, |node| node.changed(stat))?;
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

    fn is_on_writable_mount(&self, path: &str) -> bool {
        let mounts = self.info.mounts.iter();
        let above = mounts.filter(|mount| path::below(&mount.prefix, path).is_some());
        let innermost = above.max_by_key(|mount| mount.prefix.len());
        innermost.is_some_and(|mount| mount.mode != Mode::Read)
    }
}
