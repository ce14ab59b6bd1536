//! Making a workspace from an archive.

use std::{pin::pin, sync::Arc};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use mirage_backend::{ByteStream, Location};
use mirage_types::{
    Access, Errno, Error, Identity, Kind, Result, WorkspaceInfo, WorkspaceSpec, path,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    task::block_in_place,
};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{
    archive::{BLOCK, FORMAT, File, Manifest, Name, padding},
    lifecycle,
};
use crate::{
    files::{
        CallContext, MemoryBudget, Operation, Reserved, Workspace, Workspaces, knowledge, staging,
    },
    store::{Body, Cause, Entry},
};

/// About a million paths.
const MAX_MANIFEST: u64 = 256 << 20;

/// A manifest takes up to this many times its size once it is parsed. That holds for its lists of paths,
/// whose items all have some text. The workspace's items may be empty, so they are counted.
const EXPANSION: u64 = 8;
const MAX_SETTINGS: usize = 100_000;

/// How many files, and about how many of their bytes, are staged in one commit.
const FILES_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 4 << 20;

fn damaged(why: impl std::fmt::Display) -> Error {
    Errno::Invalid.because(format_args!("not an archive of a workspace: {why}"))
}

/// The size of the archive's next member.
async fn read_header(archive: &mut (impl AsyncRead + Unpin)) -> Result<u64> {
    let mut block = [0; BLOCK];
    archive.read_exact(&mut block).await.map_err(damaged)?;
    tar::Header::from_byte_slice(&block).entry_size().map_err(|_| damaged("it is no tar archive"))
}

/// The content of the member whose header has been read.
fn read_member(
    archive: &mut (impl AsyncRead + Unpin),
    size: u64,
) -> impl Stream<Item = Result<Bytes>> {
    try_stream! {
        let mut chunks = ReaderStream::with_capacity(archive.take(size), size.clamp(1, 256 << 10) as usize);
        let mut left = size;
        while let Some(chunk) = chunks.try_next().await? {
            left -= chunk.len() as u64;
            yield chunk;
        }
        drop(chunks);
        if left > 0 {
            Err(damaged("it ends early"))?;
        }
        archive.read_exact(&mut [0; BLOCK][..padding(size)]).await.map_err(damaged)?;
    }
}

fn parse_manifest(text: &[u8]) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        format: u32,
        #[serde(borrow)]
        workspace: Option<&'a RawValue>,
    }

    let Outline { format, workspace } = serde_json::from_slice(text).map_err(damaged)?;
    if format > FORMAT {
        return Err(Errno::Unsupported.because(format_args!(
            "the archive's format is {format}, and this version of Mirage reads up to {FORMAT}: upgrade Mirage"
        )));
    }
    if workspace.is_some_and(|text| text.get().matches(',').count() > MAX_SETTINGS) {
        return Err(Errno::TooBig
            .because(format_args!("an archive's workspace has at most {MAX_SETTINGS} settings")));
    }
    serde_json::from_slice(text).map_err(damaged)
}

async fn read_manifest(
    archive: &mut (impl AsyncRead + Unpin),
    memory: &MemoryBudget,
) -> Result<(Manifest, Reserved)> {
    let size = read_header(archive).await?;
    if size > MAX_MANIFEST {
        return Err(
            Errno::TooBig.because(format_args!("a manifest has at most {MAX_MANIFEST} bytes"))
        );
    }
    let reserved = memory.reserve(size * EXPANSION).await?;
    let mut text = Vec::with_capacity(size as usize);
    let mut chunks = pin!(read_member(archive, size));
    while let Some(chunk) = chunks.try_next().await? {
        text.extend_from_slice(&chunk);
    }
    Ok((block_in_place(|| parse_manifest(&text))?, reserved))
}

/// The entry for an archive's name.
fn admit_name(op: &Operation<'_>, name: &Name) -> Result<Entry> {
    path::check(&name.path)?;
    if path::normalize(&name.path) != name.path || op.overlay.entry(&name.path)?.is_some() {
        return Err(damaged(format_args!("bad path '{}'", name.path.escape_debug())));
    }
    op.mounts.writable(&name.path).map_err(|error| error.about(&name.path))?;
    Ok(Entry {
        source_mode: name.source_mode,
        known_before: name.known_before.clone(),
        deleters: name.deleters.iter().map(|job| job.imported()).collect(),
        ..Entry::tombstone(name.base.clone())
    })
}

fn stage_file(op: &mut Operation<'_>, file: &File, body: &Body) -> Result<()> {
    let is_known = matches!(file.kind, Kind::File | Kind::Directory | Kind::Symlink);
    if !is_known || file.target.is_some() != (file.kind == Kind::Symlink) {
        return Err(damaged("a file is of no known kind"));
    }
    if let Some(target) = &file.target {
        path::check(target)?;
    }
    let mut inode = staging::new_inode(op, file.kind, file.mode)?;
    inode.modified = file.modified;
    inode.dated = file.dated;
    inode.target.clone_from(&file.target);
    inode.content = op.tx.new_content(body)?;
    inode.writers = file.writers.iter().map(|job| job.imported()).collect();
    inode.metadata = file.metadata.clone();
    inode.appended = file.appended.clone().filter(|appended| appended.size <= body.size());
    if let Some(version) = &file.unchanged_from {
        inode.version.clone_from(version);
    }
    for name in &file.names {
        let entry = admit_name(op, name)?;
        staging::attach(op, &name.path, entry, &mut inode)?;
    }
    if let Some(origin) = &file.moved_from
        && let Some(entry) = op.overlay.entry(origin)?.filter(|entry| entry.names.is_none())
    {
        if file.kind != Kind::Directory {
            op.set_entry(origin, Entry { moved_to: Some(inode.id), ..entry })?;
        }
        inode.origin = Some(origin.clone());
    }
    staging::save(op, inode)
}

/// Stages what is no step for undo.
fn stage(
    workspace: &Workspace,
    mut work: impl FnMut(&mut Operation<'_>) -> Result<()>,
) -> Result<()> {
    workspace.write_now(|op| {
        op.cause = Some(Cause::Housekeeping);
        op.require_room(BYTES_AT_ONCE)?;
        work(op)
    })
}

async fn unpack(
    workspace: &Workspace,
    manifest: &Manifest,
    archive: &mut (impl AsyncRead + Unpin),
) -> Result<()> {
    stage(workspace, |op| knowledge::learn_all(op, &manifest.known))?;
    for names in manifest.deleted.chunks(10 * FILES_AT_ONCE) {
        stage(workspace, |op| {
            names.iter().try_for_each(|name| op.set_entry(&name.path, admit_name(op, name)?))
        })?;
    }
    let mut files = manifest.files.iter().peekable();
    while files.peek().is_some() {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while let Some(file) =
            files.next_if(|_| batch.len() < FILES_AT_ONCE && bytes < BYTES_AT_ONCE)
        {
            let size = read_header(archive).await?;
            let content = read_member(archive, size);
            batch.push((
                file,
                workspace
                    .store()
                    .blobs
                    .receive(workspace.id(), content, workspace.opened.quota)
                    .await?,
            ));
            bytes += size;
        }
        stage(workspace, |op| {
            batch.iter().try_for_each(|(file, body)| stage_file(op, file, body))
        })?;
    }
    workspace.store().flush()
}

/// The paths of a manifest whose source no longer has their base.
async fn drifted(workspace: &Workspace, manifest: &Manifest) -> Result<Vec<String>> {
    let names = manifest.files.iter().flat_map(|file| &file.names).chain(&manifest.deleted);
    let names: Vec<&Name> =
        names.filter(|name| workspace.mounts().published(&name.path).is_some()).collect();
    let check = |index: usize| {
        let name = names[index];
        async move {
            let version = workspace.sources.version_live(&name.path).await?;
            Ok((version.as_deref() != name.base.version()).then(|| name.path.clone()))
        }
    };
    let checked = stream::iter(0..names.len()).map(check).buffered(16);
    checked.try_filter_map(|path| std::future::ready(Ok(path))).try_collect().await
}

/// Keeps an archive from having the server send its secrets to a host that the archive names.
fn drop_access(spec: &mut WorkspaceSpec, caller: &Identity) -> Result<()> {
    for mount in &mut spec.mounts {
        mount.access = Access::default();
        let location = mount.source.parse::<Location>().ok();
        let exposed = location.and_then(|location| location.variables().exposed_to_host());
        if let Some(name) = exposed.filter(|_| mount.connection.is_none() && caller.is_operator()) {
            return Err(Errno::AccessDenied.because(format_args!(
                "the archive names {}, which would be sent the server's {name}: mount such a source through a connection",
                mount.source
            )));
        }
    }
    Ok(())
}

/// Makes a workspace from an archive, and names the staged paths whose source has drifted.
pub(crate) async fn import(
    workspaces: &Arc<Workspaces>,
    call: &Arc<CallContext>,
    name: Option<String>,
    tenant: Option<String>,
    archive: ByteStream,
) -> Result<(WorkspaceInfo, Vec<String>)> {
    call.caller.choose_tenant(tenant.clone())?;
    let mut archive = StreamReader::new(archive);
    let (manifest, _reserved) = read_manifest(&mut archive, &workspaces.memory).await?;
    let mut spec = WorkspaceSpec { name, tenant, ..manifest.workspace.clone() };
    spec.drop_operators_leave();
    drop_access(&mut spec, &call.caller)?;
    let id = lifecycle::create(workspaces, call, spec, "").await?.id;
    let fill = async {
        let workspace = workspaces.find(call, &id).await?;
        unpack(&workspace, &manifest, &mut archive).await?;
        Ok((lifecycle::get(workspaces, &call.caller, &id)?, drifted(&workspace, &manifest).await?))
    };
    let filled = fill.await;
    if filled.is_err() {
        lifecycle::delete(workspaces, &CallContext::internal(), &id, true, "").await?;
    }
    filled
}
