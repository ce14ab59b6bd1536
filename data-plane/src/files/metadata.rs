//! A file's attributes in an object store, such as its type, its tags and its encryption.
//!
//! Only changes to them are staged. The rest is read from the source when it is shown or published, so
//! what someone else changes meanwhile is kept.

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_backend::{
    Action, Expect, Publication, check_encoding, inherited_metadata, metadata_after,
};
use mirage_types::{Errno, Follow, Kind, Metadata, MetadataChanges, Range, Result};

use super::{
    Flow, Halt, Operation, Target, Workspace, content, facts,
    read::{self, Wanted},
    resolve::{self, Node, Resolved},
    staging, write,
};
use crate::sources::Mount;

/// What a store says of an object that was given no type.
const NO_TYPE: [&str; 2] = ["application/octet-stream", "binary/octet-stream"];

/// Enough of a file to tell its encoding.
const SAMPLE: u64 = 512;

/// The mount of a file that can have attributes.
fn store_of<'a>(op: &Operation<'a>, place: &Resolved) -> Option<&'a Mount> {
    let mount = op.mounts.find(&place.path)?;
    (mount.can.metadata && place.kind() == Some(Kind::File)).then_some(mount)
}

/// What the file at a place keeps from its source. A new one keeps nothing.
fn inherited(op: &Operation<'_>, mount: &Mount, place: &Resolved) -> Flow<Option<Metadata>> {
    let Node::Staged(inode) = &place.node else { return facts::metadata(op, &place.path) };
    let has_base = place.entry.as_ref().is_some_and(|entry| entry.base.version().is_some());
    let replaced = if has_base { facts::metadata(op, &place.path)? } else { None };
    let original = match staging::origin_within(op, mount, inode)? {
        Some(origin) => facts::metadata(op, &origin)?,
        None => None,
    };
    Ok(inherited_metadata(original, replaced))
}

/// The attributes of the file at a place, but for those that only its bytes or its name give it.
fn present(op: &Operation<'_>, mount: &Mount, place: &Resolved) -> Flow<Metadata> {
    let mut metadata = inherited(op, mount, place)?.unwrap_or_default();
    if let Node::Staged(inode) = &place.node {
        metadata.apply(&inode.metadata);
    }
    Ok(metadata)
}

/// What a file takes along when it is moved to another mount.
pub(super) fn for_move(
    op: &Operation<'_>,
    from: &Resolved,
    to: &Resolved,
) -> Flow<MetadataChanges> {
    let destination = op.mounts.writable(&to.path)?;
    let Some(mount) = store_of(op, from).filter(|_| destination.can.metadata) else {
        // What is staged on it stays, since it may come back from `/tmp`.
        let Node::Staged(inode) = &from.node else { return Ok(MetadataChanges::default()) };
        return Ok(inode.metadata.clone());
    };
    let mut changes = MetadataChanges::default();
    // The tags and the ACL of a file that it replaces could give access to it.
    if store_of(op, to).is_some() {
        for (name, _) in present(op, destination, to)?.iter() {
            if name == Metadata::ACL || name.starts_with(Metadata::TAG) {
                changes.remove(name)?;
            }
        }
    }
    let is_alike = mount.scheme() == destination.scheme();
    let metadata = present(op, mount, from)?;
    let has_key = metadata.get(Metadata::KMS_KEY).is_some();
    changes.extend(metadata.carried(|name| match name {
        // Every object in S3 has some encryption, which is no setting of its own.
        Metadata::ENCRYPTION => has_key,
        Metadata::KMS_KEY => true,
        _ => is_alike || Metadata::is_portable(name),
    })?);
    Ok(changes)
}

/// What a copy gets from its original: what describes the content, and if it is a new file in the same
/// mount, also the key and the tags. In the same way, only a new copy takes the mode of its original.
pub(super) fn for_copy(
    op: &Operation<'_>,
    from: &Resolved,
    to: &Resolved,
) -> Flow<MetadataChanges> {
    let destination = op.mounts.writable(&to.path)?;
    let Some(mount) = store_of(op, from).filter(|_| destination.can.metadata) else {
        return Ok(MetadataChanges::default());
    };
    let mut metadata = match present(op, mount, from) {
        // Who may read an object may copy its bytes, though not perhaps see its tags.
        Err(Halt::Fail(error)) if error.errno() == Errno::AccessDenied => Metadata::default(),
        metadata => metadata?,
    };
    if metadata.get(Metadata::CONTENT_TYPE).is_some_and(|it| NO_TYPE.contains(&it)) {
        metadata.remove(Metadata::CONTENT_TYPE);
    }
    let is_sibling = to.kind().is_none() && mount.prefix == destination.prefix;
    let has_key = metadata.get(Metadata::KMS_KEY).is_some();
    Ok(metadata.carried(|name| match name {
        Metadata::ENCRYPTION | Metadata::KMS_KEY | Metadata::BUCKET_KEY => is_sibling && has_key,
        _ => Metadata::is_portable(name) || (is_sibling && name.starts_with(Metadata::TAG)),
    })?)
}

pub(super) fn stage(op: &mut Operation<'_>, path: &str, changes: &MetadataChanges) -> Flow<()> {
    if changes.is_empty() {
        return Err(Errno::Invalid.because("no attribute is set or removed").into());
    }
    let place = resolve::existing(op, path, Follow::Yes)?;
    op.mounts.writable(&place.path)?;
    if place.is_dir() {
        return Err(Errno::IsADirectory.into());
    }
    let Some(mount) = store_of(op, &place) else {
        return Err(Errno::Unsupported
            .because("only files in S3, R2, GCS and Azure have such attributes")
            .into());
    };
    let mut result = present(op, mount, &place)?;
    result.apply(changes);
    result.check_limits()?;
    let mut inode = write::for_attributes(op, &place)?;
    inode.metadata.extend(changes.clone());
    inode.stamp = op.tx.next_id()?;
    Ok(staging::tidy(op, inode)?)
}

/// Refuses an encoding that a file's bytes do not have.
pub(super) async fn check_against_bytes(
    workspace: &Workspace,
    path: &str,
    changes: &MetadataChanges,
) -> Result<()> {
    let Some((_, Some(encoding))) =
        changes.iter().find(|(name, _)| *name == Metadata::CONTENT_ENCODING)
    else {
        return Ok(());
    };
    let wanted = Wanted::from(Target::Path(path.to_owned(), Follow::Yes));
    let opened = read::read(workspace, &wanted, Range::Span { offset: 0, length: SAMPLE }).await?;
    let rest: Vec<Bytes> = opened.rest.try_collect().await?;
    check_encoding(&Bytes::from([opened.first.to_vec(), rest.concat()].concat()), encoding).await
}

/// The attributes of a file. Those of a staged one are what a sync would now give it.
pub(crate) async fn get(workspace: &Workspace, path: &str) -> Result<Metadata> {
    let find = |op: &mut Operation<'_>| {
        let place = resolve::existing(op, path, Follow::Yes)?;
        let Some(mount) = store_of(op, &place) else { return Ok(None) };
        Ok(Some((inherited(op, mount, &place)?, place)))
    };
    let Some((inherited, place)) = workspace.read(find).await? else {
        return Ok(Metadata::default());
    };
    let Node::Staged(inode) = place.node else { return Ok(inherited.unwrap_or_default()) };
    let action = match inode.content.borrowed {
        true => Action::SetAttributes,
        false => Action::Put(content::readable(workspace, inode.content)),
    };
    let mut publication = Publication::new(&place.path, action, Expect::Anything);
    publication.metadata = inode.metadata;
    metadata_after(&publication, inherited).await
}
