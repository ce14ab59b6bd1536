//! Files whose only staged change is a mode, a time or an attribute.
//!
//! Their bytes are the source's, whatever it has now. So when the source's version moves, the inode
//! is pointed at the new one. Its base stays, and the sync is a conflict that loses nothing.

use mirage_backend::Found;
use mirage_types::{Result, Stat};

use super::{
    Flow, Halt, Operation, Workspace,
    facts::{self, Need, gather},
    handles,
    resolve::{Node, Resolved},
    staging,
};
use crate::store::{Cause, Inode};

/// The source's file, if an inode should be pointed at it.
fn newer(inode: &Inode, found: Found) -> Option<Stat> {
    let Found::At(stat) = found else { return None };
    let has_moved = stat.version.as_ref().is_some_and(|version| *version != inode.version);
    (inode.follows_source && has_moved && stat.is_file() && stat.size.is_some()).then_some(stat)
}

/// Halts if a place holds such a file, and its source has another version.
pub(super) fn require_current(op: &Operation<'_>, place: &Resolved) -> Flow<()> {
    let Node::Staged(inode @ Inode { follows_source: true, .. }) = &place.node else {
        return Ok(());
    };
    let Some(mount) = op.mounts.find(&place.path) else { return Ok(()) };
    // A source that does not answer must not keep the file from being removed.
    let found = facts::lookup(op, mount, &place.path).or_else(Halt::or(Found::Nothing))?;
    if newer(inode, found).is_some() && !handles::is_open(op, inode.id)? {
        return Err(Halt::Need(vec![Need::Follow(place.path.clone())]));
    }
    Ok(())
}

/// As [`require_current`], for every such file of the workspace.
pub(crate) fn require_all_current(op: &Operation<'_>) -> Flow<()> {
    let mut places = Vec::new();
    for inode in op.overlay.inodes(|inode| inode.follows_source)? {
        if let [path] = &inode.paths[..] {
            places.push(Resolved::unstaged(&path.clone(), Node::Staged(inode)));
        }
    }
    for checked in gather(&places, |place| require_current(op, place))? {
        checked?;
    }
    Ok(())
}

/// Makes an inode refer to the bytes of the file that a source has at `path`. The caller saves it.
pub(crate) fn point_at(
    op: &Operation<'_>,
    inode: &mut Inode,
    path: &str,
    stat: &Stat,
) -> Result<()> {
    let version = stat.version.clone().unwrap_or_default();
    let file = op.mounts.of(path)?.file(path, &version);
    inode.content = op.tx.borrow_content(file, stat.size.unwrap_or(0))?;
    inode.version = version;
    if !inode.dated {
        inode.modified = stat.modified;
    }
    Ok(())
}

/// Points the file at `path` at the version that its source has now.
pub(super) async fn follow(workspace: &Workspace, path: &str) -> Result<()> {
    let found = workspace.sources.lookup(path).await?;
    workspace.write_now(|op| {
        let Some(id) = op.overlay.entry(path)?.and_then(|entry| entry.inode()) else {
            return Ok(());
        };
        let mut inode = op.overlay.inode(id)?;
        let Some(stat) = newer(&inode, found.clone()) else { return Ok(()) };
        op.cause = Some(Cause::Housekeeping);
        point_at(op, &mut inode, path, &stat)?;
        staging::save(op, inode)
    })
}
