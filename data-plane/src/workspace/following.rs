//! Files whose only staged change is a mode or a time.
//!
//! Their bytes are the source's, whatever it has now. So when the source's version moves, the inode
//! is pointed at the new one. Its base stays, and the sync is a conflict that loses nothing.

use mirage_backend::Found;
use mirage_types::{Errno, Result, Stat};

use super::{
    Flow, Step, Workspace,
    facts::{Need, gather},
    resolve::{Node, Place},
    step::Halt,
};
use crate::store::{HOUSEKEEPING, Inode, content};

impl Step<'_> {
    /// Halts if a place holds such a file, and its source has another version.
    pub(super) fn require_current(&self, place: &Place) -> Flow<()> {
        let Node::Staged(inode @ Inode { follows_source: true, .. }) = &place.node else {
            return Ok(());
        };
        let Some(mount) = self.table.mount(&place.path) else { return Ok(()) };
        // A source that does not answer must not keep the file from being removed.
        let found = self.lookup(mount, &place.path).or_else(Halt::or(Found::Nothing))?;
        let Found::At(stat) = found else { return Ok(()) };
        let has_moved = stat.version.as_ref().is_some_and(|version| *version != inode.version);
        if has_moved && stat.is_file() && stat.size.is_some() && !self.is_open(inode.id)? {
            return Err(Halt::Need(vec![Need::Follow(place.path.clone(), stat)]));
        }
        Ok(())
    }

    /// As [`Step::require_current`], for every such file of the workspace.
    pub(super) fn require_all_current(&self) -> Flow<()> {
        let mut places = Vec::new();
        for inode in self.branch.inodes() {
            let inode = inode?;
            if let (true, [path]) = (inode.follows_source, &inode.paths[..]) {
                places.push(Place { path: path.clone(), entry: None, node: Node::Staged(inode) });
            }
        }
        for checked in gather(&places, |place| self.require_current(place))? {
            checked?;
        }
        Ok(())
    }

    /// Makes an inode refer to the bytes of the file that a source has at `path`. The caller saves it.
    pub(crate) fn point_at(&self, inode: &mut Inode, path: &str, stat: &Stat) -> Result<()> {
        let version = stat.version.clone().unwrap_or_default();
        let file = self.table.mount(path).ok_or(Errno::NotFound)?.file(path, &version);
        inode.content = content::borrow(self.sql, &file, stat.size.unwrap_or(0))?;
        inode.version = version;
        if !inode.dated {
            inode.modified = stat.modified;
        }
        Ok(())
    }
}

impl Workspace {
    /// Points the file at `path` at the version that its source has now.
    pub(super) fn follow(&self, path: &str, stat: &Stat) -> Result<()> {
        self.plane.store.write_in(&self.table.id, |sql| {
            self.within(sql, |step| {
                let Some(id) = step.branch.entry(path)?.and_then(|entry| entry.inode()) else {
                    return Ok(());
                };
                let mut inode = step.branch.inode(id)?;
                if inode.follows_source {
                    step.call = Some(HOUSEKEEPING);
                    step.point_at(&mut inode, path, stat)?;
                    step.save(inode)?;
                }
                Ok(())
            })
        })
    }
}
