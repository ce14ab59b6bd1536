//! Names that the mount answers for by itself.
//!
//! An *anchor* is a path on which something else is mounted, or a directory above one. The kernel
//! detaches all that is mounted below a name whose lookup fails, so an anchor is there whatever the
//! workspace says. A socket or a named pipe is not a file that a workspace can hold. It lasts as long as
//! a script's mount does, and the kernel does all its work.

use std::time::Instant;

use fuser::FileType;
use mirage_sdk::{Errno, Kind, Result, Stat, WalkItem, path};

use crate::{
    attributes::Found,
    nodes::{Ino, Nodes, ROOT},
    tree::Tree,
};

/// The most sockets and pipes in one directory.
const MAX_SPECIAL: usize = 4096;

impl Nodes {
    /// Makes a path an anchor of this kind, and the directories above it too.
    pub(crate) fn anchor(&mut self, path: &str, kind: Kind) -> Result<()> {
        let mut ino = ROOT;
        let mut names = path.split('/').filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            let kind = if names.peek().is_some() { Kind::Directory } else { kind };
            ino = match self.child(ino, name) {
                Some(child) => child,
                None => {
                    let stat = Stat { size: Some(0), ..Stat::of(kind) };
                    let child = self.add_own(ino, name, stat)?;
                    self.get(child)?.is_anchor = true;
                    child
                }
            };
        }
        Ok(())
    }

    /// Adds a node that is never forgotten, and that the workspace is not asked about.
    fn add_own(&mut self, parent: Ino, name: &str, stat: Stat) -> Result<Ino> {
        let ino = self.enter((parent, name), (stat, None), Instant::now())?;
        self.get(ino)?.confirmed = None;
        self.get(parent)?.own_names.insert(name.to_owned());
        Ok(ino)
    }

    /// The anchor, the socket or the pipe at a name.
    pub(crate) fn own_child(&mut self, parent: Ino, name: &str) -> Option<Ino> {
        self.child(parent, name).filter(|&ino| self.get(ino).is_ok_and(|node| node.is_mounts_own()))
    }

    /// All of those in a directory.
    pub(crate) fn own_children(&mut self, parent: Ino) -> Result<Vec<WalkItem>> {
        let mut items = Vec::new();
        for name in self.get(parent)?.own_names.clone() {
            if let Some(ino) = self.own_child(parent, &name) {
                items.push(WalkItem { path: name, stat: Ok(self.get(ino)?.stat.clone()) });
            }
        }
        Ok(items)
    }
}

impl Tree {
    /// Whether a path is neither in one of the workspace's mounts nor on the way to one.
    pub(crate) fn is_outside_mounts(&self, path: &str) -> bool {
        let is_related = |prefix: &str| {
            path::below(prefix, path).is_some() || path::below(path, prefix).is_some()
        };
        !self.info.mounts.iter().any(|mount| is_related(&mount.prefix))
    }

    /// Makes a socket or a named pipe.
    pub(crate) fn make_special(
        &self,
        (parent, name): (Ino, &str),
        kind: FileType,
        mode: u32,
    ) -> Result<Found> {
        if self.script.is_none() {
            return Err(Errno::NotPermitted.into());
        }
        if !self.is_on_writable_mount(&self.path_in(parent, name)?) {
            return Err(Errno::ReadOnly.into());
        }
        let mut nodes = self.nodes.lock();
        if nodes.get(parent)?.own_names.len() >= MAX_SPECIAL {
            return Err(Errno::NoSpace.into());
        }
        nodes.unname(parent, name);
        let ino =
            nodes.add_own(parent, name, Stat { mode: mode & 0o7777, ..Stat::of(Kind::Pipe) })?;
        nodes.get(ino)?.special = Some(kind);
        nodes.recall(ino)?;
        nodes.touch(parent);
        Ok(self.describe(ino, nodes.get(ino)?))
    }

    /// Removes a socket or a pipe, and says whether the name was one.
    pub(crate) fn remove_special(&self, parent: Ino, name: &str) -> Result<bool> {
        let mut nodes = self.nodes.lock();
        let Some(ino) = nodes.own_child(parent, name) else { return Ok(false) };
        if nodes.get(ino)?.is_anchor {
            return Err(Errno::Busy.into());
        }
        nodes.get(parent)?.own_names.remove(name);
        nodes.unname(parent, name);
        nodes.forget(ino, 1);
        nodes.touch(parent);
        Ok(true)
    }
}
