//! Writing a workspace's archive.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use mirage_backend::ByteStream;
use mirage_types::{Access, Result, WorkspaceSpec};

use super::archive::{BLOCK, FORMAT, File, Manifest, Name, padding};
use crate::{
    files::{Operation, Workspace, changes, content::ContentBatch, following},
    store::{Content, Entry, Inode, InodeId, json},
};

fn member(name: &str, size: u64, content: ByteStream) -> Result<ByteStream> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name)?;
    header.set_size(size);
    header.set_mode(0o600);
    header.set_cksum();
    let header = stream::iter([Ok(Bytes::copy_from_slice(header.as_bytes()))]);
    let padding = stream::iter([Ok(vec![0; padding(size)].into())]);
    Ok(header.chain(content).chain(padding).boxed())
}

fn file(inode: Inode, names: Vec<Name>) -> File {
    File {
        names,
        kind: inode.kind,
        mode: inode.mode,
        modified: inode.modified,
        dated: inode.dated,
        target: inode.target,
        moved_from: inode.origin,
        unchanged_from: inode.content.borrowed.then_some(inode.version),
        appended: inode.appended,
        writers: inode.writers,
        metadata: inode.metadata,
    }
}

/// The manifest, and the content of each of its files.
fn manifest(op: &Operation<'_>) -> Result<(Manifest, Vec<Content>)> {
    let mut inodes = BTreeMap::<InodeId, (Inode, Vec<Name>)>::new();
    let mut deleted = Vec::new();
    for item in op.overlay.below("/") {
        let (path, entry) = item?;
        let staged = changes::load(op, path, entry)?;
        if !staged.is_change() {
            continue;
        }
        let Entry { base, source_mode, known_before, deleters, .. } = staged.entry;
        let name = Name { path: staged.path, base, source_mode, known_before, deleters };
        match staged.inode {
            Some(inode) => inodes.entry(inode.id).or_insert((inode, Vec::new())).1.push(name),
            None => deleted.push(name),
        }
    }
    let contents = inodes.values().map(|(inode, _)| inode.content).collect();
    let files = inodes.into_values().map(|(inode, names)| file(inode, names)).collect();
    let mut spec = op.workspace.opened.stored.spec.clone();
    spec.drop_operators_leave();
    let mut workspace =
        WorkspaceSpec { name: None, tenant: None, sync_policy: op.tx.policy(), ..spec };
    for mount in &mut workspace.mounts {
        mount.access = Access::default();
    }
    Ok((
        Manifest { format: FORMAT, workspace, files, deleted, known: op.tx.knowledge()? },
        contents,
    ))
}

pub(crate) async fn export(workspace: &Workspace) -> Result<ByteStream> {
    let describe = |op: &mut Operation<'_>| {
        following::require_all_current(op)?;
        Ok(manifest(op)?)
    };
    let (manifest, contents) = workspace.read(describe).await?;
    let text = Bytes::from(json(&manifest)?);
    let first = member("manifest.json", text.len() as u64, stream::iter([Ok(text)]).boxed());
    let batch = ContentBatch::new(workspace);
    let contents: Vec<_> = contents.into_iter().map(|content| batch.add(content)).collect();
    let files = stream::iter(contents.into_iter().zip(manifest.files).enumerate()).map(
        |(index, (content, file))| {
            let path = file.names.into_iter().next().map(|name| name.path).unwrap_or_default();
            let bytes = content.read(0..content.size()).map_err(move |error| error.about(&path));
            member(&format!("files/{index}"), content.size(), bytes.boxed())
        },
    );
    let end = stream::iter([Ok(Bytes::from_static(&[0; 2 * BLOCK]))]);
    Ok(stream::iter([first]).chain(files).try_flatten().chain(end).boxed())
}
