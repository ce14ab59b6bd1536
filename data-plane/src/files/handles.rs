//! Open files. A handle is a lease on an inode, so it follows renames and outlasts the last name.

use mirage_types::{Errno, Follow, Kind, Result, Stat};

use super::{
    Operation, Workspace,
    resolve::{self, Node, Resolved},
    staging,
};
use crate::store::{Cause, ExecId, Handle, InodeId, LEASE_TERM, OpenFile, later, random_name};

/// The handles that have an inode open on the operation's branch. A script's private branch has the same
/// inodes as the one that it starts from, but its files are its own.
fn holding(op: &Operation<'_>, inode: InodeId) -> Result<Vec<OpenFile>> {
    let mut on_branch = Vec::new();
    for file in op.tx.open_files(|file| file.inode == inode && !file.has_expired())? {
        let script = file.exec.as_ref().map(|exec| op.tx.exec(exec)).transpose()?.flatten();
        let branch = script.and_then(|script| script.branch).unwrap_or(op.tx.main_branch());
        if branch == op.overlay.id() {
            on_branch.push(file);
        }
    }
    Ok(on_branch)
}

pub(crate) fn is_open(op: &Operation<'_>, inode: InodeId) -> Result<bool> {
    Ok(!holding(op, inode)?.is_empty())
}

/// For each handle that has an inode open for writing, the script that it belongs to, if any.
pub(crate) fn writers(op: &Operation<'_>, inode: InodeId) -> Result<Vec<Option<ExecId>>> {
    let files = holding(op, inode)?.into_iter().filter(|file| !file.handle.is_for_reading());
    Ok(files.map(|file| file.exec).collect())
}

/// A new handle of this kind for an inode. A script's lasts as long as the script.
pub(super) fn open(op: &Operation<'_>, inode: InodeId, kind: fn(String) -> Handle) -> Handle {
    let handle = kind(random_name());
    let exec = op.script.as_ref().map(|script| script.id.clone());
    let expires = op.script.as_ref().map_or(later(LEASE_TERM), |script| script.expires);
    op.tx.put_open_file(OpenFile { handle: handle.clone(), inode, exec, expires });
    handle
}

/// A handle's file. A script's handle works only for that script.
pub(super) fn own(op: &Operation<'_>, handle: &Handle) -> Result<OpenFile> {
    let script = op.script.as_ref().map(|script| &script.id);
    let file =
        op.tx.open_file(handle)?.filter(|file| file.exec.as_ref() == script && !file.has_expired());
    Ok(file.ok_or(Errno::BadDescriptor)?)
}

/// Ends a handle, and drops what only it kept staged.
pub(crate) fn close(op: &mut Operation<'_>, handle: &Handle) -> Result<()> {
    let Some(file) = op.tx.open_file(handle)? else { return Ok(()) };
    op.tx.remove_open_file(handle);
    let Some(inode) = op.overlay.find_inode(file.inode)? else { return Ok(()) };
    let mut is_needed = !inode.paths.is_empty();
    for path in &inode.paths {
        is_needed &=
            op.overlay.entry(path)?.is_none_or(|entry| entry.published != Some(inode.stamp));
    }
    let touched = op.touched.len();
    if is_needed {
        inode.paths.iter().chain(&inode.origin).for_each(|path| op.touch(path));
    } else {
        // Closing changes no file, so it is no step for undo.
        let cause = op.cause.replace(Cause::Housekeeping);
        let tidied = staging::tidy(op, inode);
        op.cause = cause;
        tidied?;
    }
    if handle.is_for_reading() {
        op.touched.truncate(touched);
    }
    Ok(())
}

/// Ends the handles that are `wanted`, whose writers were cut off: so nothing is published for them.
pub(crate) fn close_abandoned(
    op: &mut Operation<'_>,
    wanted: impl Fn(&OpenFile) -> bool,
) -> Result<()> {
    let touched = op.touched.len();
    for file in op.tx.open_files(wanted)? {
        close(op, &file.handle)?;
    }
    op.touched.truncate(touched);
    Ok(())
}

/// Describes a file, and gives a handle for reading if it is staged.
pub(crate) async fn hold(workspace: &Workspace, path: &str) -> Result<(Option<Handle>, Stat)> {
    let is_staged = |found: &Resolved| found.entry.is_some() && found.kind() == Some(Kind::File);
    let found = workspace.read(|op| resolve::existing(op, path, Follow::No)).await?;
    if !is_staged(&found) {
        return Ok((None, found.stat()?));
    }
    let hold = |op: &mut Operation<'_>| {
        let found = resolve::existing(op, path, Follow::No)?;
        let handle = match &found.node {
            Node::Staged(inode) if is_staged(&found) => Some(open(op, inode.id, Handle::Reading)),
            _ => None,
        };
        Ok((handle, found.stat()?))
    };
    workspace.write(hold).await
}

pub(crate) fn renew(workspace: &Workspace, handle: &Handle) -> Result<()> {
    workspace.write_now(|op| {
        let file = own(op, handle)?;
        op.overlay.inode(file.inode)?;
        op.tx.put_open_file(OpenFile { expires: file.expires.max(later(LEASE_TERM)), ..file });
        Ok(())
    })
}
