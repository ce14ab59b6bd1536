//! From the messages that change files to mutations.

use mirage_proto::{
    time,
    v1::{self, operation::Change, write_header},
};
use mirage_types::{Attributes, Errno, Follow, MetadataChanges, Result};

use crate::{
    files::{
        Position, Target, Workspace, Write,
        mutation::{Applied, Item, Mutation},
    },
    store::Handle,
};

const DEFAULT_UMASK: u32 = 0o022;

pub(super) fn target(path: String, no_follow: bool, handle: &str) -> Target {
    if handle.is_empty() {
        Target::Path(path, if no_follow { Follow::No } else { Follow::Yes })
    } else {
        Target::Handle(Handle::parse(handle))
    }
}

fn replace(path: String, umask: Option<u32>) -> Write {
    Write::replace(Target::Path(path, Follow::Yes), umask.unwrap_or(DEFAULT_UMASK))
}

pub(super) fn take_header(message: &mut v1::WriteRequest) -> Result<v1::WriteHeader> {
    message.header.take().ok_or_else(|| Errno::Invalid.because("a write starts with its header"))
}

pub(super) fn write(header: v1::WriteHeader) -> Result<Write> {
    Ok(Write {
        target: target(header.path, false, &header.handle),
        position: match header.position {
            Some(write_header::Position::Append(true)) => Position::Append,
            Some(write_header::Position::Offset(offset)) => Position::At(offset),
            _ => Position::Replace,
        },
        exclusive: header.exclusive,
        expected_version: header.expected_version,
        mode: header.mode,
        umask: header.umask.unwrap_or(DEFAULT_UMASK),
        modified: time::instant(header.modify_time)?,
        written: time::instant(header.write_time)?,
        incidental: header.incidental,
    })
}

fn metadata_changes(request: &v1::SetMetadataRequest) -> Result<MetadataChanges> {
    let mut changes = MetadataChanges::default();
    for name in &request.remove {
        changes.remove(name)?;
    }
    for (name, value) in &request.set {
        changes.set(name, value)?;
    }
    Ok(changes)
}

pub(super) async fn mutation(workspace: &Workspace, change: Change) -> Result<Mutation> {
    Ok(match change {
        Change::Write(mut it) => Mutation::Write {
            write: write(take_header(&mut it)?)?,
            body: workspace.store().blobs.receive_bytes(workspace.id(), it.data).await?,
            close: it.close,
        },
        Change::Open(it) => Mutation::Open {
            mode: (!it.existing).then_some(it.mode.unwrap_or(0o666)),
            write: Write {
                position: if it.truncate { Position::Replace } else { Position::Append },
                exclusive: it.exclusive,
                ..replace(it.path, it.umask)
            },
        },
        Change::Close(it) => Mutation::Close(Handle::parse(&it.handle)),
        Change::Mkdir(it) => {
            Mutation::Mkdir { path: it.path, mode: it.mode.unwrap_or(0o755), parents: it.parents }
        }
        Change::Delete(it) => Mutation::Delete {
            path: it.path,
            recursive: it.recursive,
            expected_version: it.expected_version,
        },
        Change::Rename(it) => {
            Mutation::Rename { from: it.from_path, to: it.to_path, exclusive: it.exclusive }
        }
        Change::Copy(it) => {
            workspace.call.caller.require(mirage_types::Right::Read)?;
            let modified = time::instant(it.modify_time)?;
            Mutation::Copy {
                from: it.from_path,
                write: Write { mode: it.mode, modified, ..replace(it.to_path, it.umask) },
            }
        }
        Change::Symlink(it) => Mutation::Symlink { path: it.path, target: it.target },
        Change::Link(it) => Mutation::Link { from: it.from_path, to: it.to_path },
        Change::SetAttributes(it) => Mutation::SetAttributes {
            attributes: Attributes {
                mode: it.mode,
                modified: time::instant(it.modify_time)?,
                size: it.size,
            },
            target: target(it.path, it.no_follow, &it.handle),
        },
        Change::SetMetadata(it) => {
            Mutation::SetMetadata { changes: metadata_changes(&it)?, path: it.path }
        }
    })
}

pub(super) async fn item(workspace: &Workspace, operation: v1::Operation) -> Result<Item> {
    let v1::Operation { change, may_fail, describe, seen } = operation;
    let change = change.ok_or_else(|| {
        Errno::Invalid.because("an operation has no change that this server knows")
    })?;
    Ok(Item {
        mutation: mutation(workspace, change).await?,
        may_fail,
        describe,
        seen: seen.map(Into::into),
    })
}

pub(super) fn result(applied: Applied) -> v1::OperationResult {
    v1::OperationResult {
        index: applied.index as u32,
        failure: applied.failure().map(Into::into),
        stat: applied.stat.map(Into::into),
        handle: applied.handle.map(|handle| handle.to_string()).unwrap_or_default(),
        path: applied.path.unwrap_or_default(),
    }
}
