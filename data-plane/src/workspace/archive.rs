//! A workspace as one tar archive: `manifest.json`, and then the content of each file in its order.
//!
//! An archive comes from outside, so it holds no record of the store: it is staged anew, path by path.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use mirage_backend::{ByteStream, Found};
use mirage_types::{
    Access, Errno, Error, Identity, Kind, MetadataChanges, Result, WorkspaceInfo, WorkspaceSpec,
    path,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Step, Workspace, catalog::find, knowledge::Knowledge};
use crate::{
    DataPlane,
    store::{Appended, Base, Body, Content, Entry, HOUSEKEEPING, Inode, Record, content, json},
};

const FORMAT: u32 = 2;
const BLOCK: usize = 512;

/// About a million paths.
const MAX_MANIFEST: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    workspace: WorkspaceSpec,
    files: Vec<File>,
    deleted: Vec<Name>,
    #[serde(default)]
    known: Knowledge,
}

/// A staged file, directory or link.
#[derive(Serialize, Deserialize)]
struct File {
    names: Vec<Name>,
    kind: Kind,
    mode: u32,
    modified: Option<Timestamp>,
    dated: bool,
    target: Option<String>,
    moved_from: Option<String>,
    /// The source's version, if only the file's name, mode or time was changed.
    #[serde(default)]
    unchanged_from: Option<String>,
    #[serde(default)]
    appended: Option<Appended>,
    #[serde(default)]
    writers: BTreeSet<i64>,
    #[serde(default)]
    metadata: MetadataChanges,
}

#[derive(Serialize, Deserialize)]
struct Name {
    path: String,
    base: Base,
    #[serde(default)]
    source_mode: Option<u32>,
    #[serde(default)]
    known_before: Option<Base>,
    #[serde(default)]
    deleters: BTreeSet<i64>,
}

/// The scripts of another store, under ids that no script of this one will have.
fn foreign(scripts: &BTreeSet<i64>) -> BTreeSet<i64> {
    scripts.iter().map(|script| script | 1 << 62).collect()
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Errno::Invalid.because(format_args!("not an archive of a workspace: {why}"))
}

fn member(name: &str, size: u64, content: ByteStream) -> Result<ByteStream> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name)?;
    header.set_size(size);
    header.set_mode(0o600);
    header.set_cksum();
    let padding = vec![0; (size.next_multiple_of(BLOCK as u64) - size) as usize];
    let header = stream::iter([Ok(Bytes::copy_from_slice(header.as_bytes()))]);
    Ok(header.chain(content).chain(stream::iter([Ok(padding.into())])).boxed())
}

impl Step<'_> {
    fn manifest(&self) -> Result<(Manifest, Vec<Content>)> {
        let (mut inodes, mut deleted) = (BTreeMap::<i64, (Inode, Vec<Name>)>::new(), Vec::new());
        for item in self.branch.below("/") {
            let staged = item.and_then(|(path, entry)| self.load(path, entry))?;
            let is_change = staged.is_change();
            let Entry { base, source_mode, known_before, deleters, .. } = staged.entry;
            let name = Name { path: staged.path, base, source_mode, known_before, deleters };
            match staged.inode {
                Some(inode) if is_change => {
                    inodes.entry(inode.id).or_insert((inode, Vec::new())).1.push(name)
                }
                Some(_) => {}
                None => deleted.push(name),
            }
        }
        let file = |(inode, names): (Inode, Vec<Name>)| {
            let file = File {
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
            };
            (file, inode.content)
        };
        let (files, contents) = inodes.into_values().map(file).unzip();
        let mut workspace =
            WorkspaceSpec { name: None, tenant: None, ..find(self.sql, &self.table.id)? };
        workspace.mounts.iter_mut().for_each(|mount| mount.access = Access::default());
        Ok((
            Manifest { format: FORMAT, workspace, files, deleted, known: self.knowledge()? },
            contents,
        ))
    }

    /// The entry for an archive's name.
    fn admit_name(&self, name: &Name) -> Result<Entry> {
        path::check(&name.path)?;
        if path::normalize(&name.path) != name.path || self.branch.entry(&name.path)?.is_some() {
            return Err(damaged(format_args!("bad path '{}'", name.path.escape_debug())));
        }
        self.table.writable(&name.path).map_err(|error| error.about(&name.path))?;
        Ok(Entry {
            source_mode: name.source_mode,
            known_before: name.known_before.clone(),
            deleters: foreign(&name.deleters),
            ..Entry::tombstone(name.base.clone())
        })
    }

    fn import_file(&mut self, file: &File, body: &Body) -> Result<()> {
        let is_known = matches!(file.kind, Kind::File | Kind::Directory | Kind::Symlink);
        if !is_known || file.target.is_some() != (file.kind == Kind::Symlink) {
            return Err(damaged("a file is of no known kind"));
        }
        file.target.as_deref().map_or(Ok(()), path::check)?;
        let mut inode = self.new_inode(file.kind, file.mode)?;
        (inode.modified, inode.dated, inode.target) =
            (file.modified, file.dated, file.target.clone());
        inode.content = content::of(self.sql, body)?;
        inode.writers = foreign(&file.writers);
        inode.metadata = file.metadata.clone();
        inode.appended = file.appended.clone().filter(|appended| appended.size <= body.size());
        if let Some(version) = &file.unchanged_from {
            inode.version.clone_from(version);
        }
        for name in &file.names {
            self.attach(&name.path, self.admit_name(name)?, &mut inode)?;
        }
        if let Some(origin) = &file.moved_from
            && let Some(entry) = self.branch.entry(origin)?.filter(|entry| entry.names.is_none())
        {
            if file.kind != Kind::Directory {
                self.set(origin, &Record::Entry(Entry { moved_to: Some(inode.id), ..entry }))?;
            }
            inode.origin = Some(origin.clone());
        }
        self.save(inode)
    }
}

impl Workspace {
    pub(crate) async fn export(&self) -> Result<ByteStream> {
        let (manifest, contents) = self
            .inspect(|step| {
                step.require_all_current()?;
                Ok(step.manifest()?)
            })
            .await?;
        let (workspace, text) = (self.clone(), Bytes::from(json(&manifest)?));
        let first = member("manifest.json", text.len() as u64, stream::iter([Ok(text)]).boxed());
        let files = stream::iter(contents.into_iter().zip(manifest.files).enumerate()).map(
            move |(index, (content, file))| {
                let name = file.names.into_iter().next().map(|name| name.path).unwrap_or_default();
                let bytes = workspace
                    .read_content(content, 0..content.size)
                    .map_err(move |error| error.about(&name));
                member(&format!("files/{index}"), content.size, bytes.boxed())
            },
        );
        let end = stream::iter([Ok(Bytes::from_static(&[0; 2 * BLOCK]))]);
        Ok(stream::iter([first]).chain(files).try_flatten().chain(end).boxed())
    }

    async fn unpack(
        &self,
        manifest: &Manifest,
        archive: &mut (impl AsyncRead + Unpin),
    ) -> Result<()> {
        self.update(|step| {
            step.call = Some(HOUSEKEEPING);
            step.learn_all(&manifest.known)?;
            for name in &manifest.deleted {
                step.set(&name.path, &Record::Entry(step.admit_name(name)?))?;
            }
            Ok(())
        })
        .await?;
        for file in &manifest.files {
            let body = self
                .plane
                .store
                .receive(&self.table.id, next_member(archive), self.table.quota)
                .await?;
            self.update(|step| {
                step.call = Some(HOUSEKEEPING);
                Ok(step.import_file(file, &body)?)
            })
            .await?;
        }
        self.plane.store.flush()
    }

    /// Those of `names` whose source no longer has their base.
    async fn drifted(&self, names: Vec<&Name>) -> Result<Vec<String>> {
        let mut checks = Vec::new();
        for name in names {
            let Some(mount) = self.table.published(&name.path) else { continue };
            checks.push(async move {
                let found = mount.backend.lookup(mount.key(&name.path)).await?;
                let version = if let Found::At(stat) = found { stat.version } else { None };
                Ok((version.as_deref() != name.base.version()).then(|| name.path.clone()))
            });
        }
        let drifted: Result<Vec<_>> = stream::iter(checks).buffered(16).try_collect().await;
        Ok(drifted?.into_iter().flatten().collect())
    }
}

/// The content of the archive's next member.
fn next_member(archive: &mut (impl AsyncRead + Unpin)) -> impl Stream<Item = Result<Bytes>> {
    try_stream! {
        let mut block = [0; BLOCK];
        archive.read_exact(&mut block).await.map_err(damaged)?;
        let size = tar::Header::from_byte_slice(&block).entry_size().map_err(|_| damaged("it is no tar archive"))?;
        let (mut chunks, mut left) = (ReaderStream::with_capacity(archive.take(size), 256 << 10), size);
        while let Some(chunk) = chunks.try_next().await? {
            left -= chunk.len() as u64;
            yield chunk;
        }
        drop(chunks);
        if left > 0 {
            Err(damaged("it ends early"))?;
        }
        archive.read_exact(&mut block[..(size.next_multiple_of(BLOCK as u64) - size) as usize]).await.map_err(damaged)?;
    }
}

async fn read_manifest(archive: &mut (impl AsyncRead + Unpin)) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }
    let (mut chunks, mut text) = (pin!(next_member(archive)), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        text.extend_from_slice(&chunk);
        if text.len() as u64 > MAX_MANIFEST {
            return Err(
                Errno::TooBig.because(format_args!("a manifest has at most {MAX_MANIFEST} bytes"))
            );
        }
    }
    let Stamp { format } = serde_json::from_slice(&text).map_err(damaged)?;
    if format > FORMAT {
        return Err(Errno::Unsupported.because(format_args!(
            "the archive's format is {format}, and this version of Mirage reads up to {FORMAT}: upgrade Mirage"
        )));
    }
    serde_json::from_slice(&text).map_err(damaged)
}

impl DataPlane {
    /// Makes a workspace from an archive, and names the staged paths whose source has drifted.
    pub(crate) async fn import_archive(
        &self,
        name: Option<String>,
        tenant: Option<String>,
        archive: ByteStream,
        caller: &Identity,
    ) -> Result<(WorkspaceInfo, Vec<String>)> {
        caller.choose_tenant(tenant.clone())?;
        let mut archive = StreamReader::new(archive);
        let manifest = read_manifest(&mut archive).await?;
        let mut spec = WorkspaceSpec { name, tenant, ..manifest.workspace.clone() };
        for mount in &mut spec.mounts {
            mount.access = Access::default();
            let location = mount.source.parse::<mirage_backend::Location>().ok();
            let exposed = location.and_then(|location| location.variables().exposed_to_host());
            if let Some(name) =
                exposed.filter(|_| mount.connection.is_none() && caller.is_operator())
            {
                return Err(Errno::AccessDenied.because(format_args!(
                    "the archive names {}, which would be sent the server's {name}: mount such a source through a connection",
                    mount.source
                )));
            }
        }
        let id = self.create(spec, caller, "").await?.id;
        let fill = async {
            let workspace = self.workspace(&id).await?;
            workspace.unpack(&manifest, &mut archive).await?;
            let names = manifest.files.iter().flat_map(|file| &file.names).chain(&manifest.deleted);
            Ok((self.describe(&id)?, workspace.drifted(names.collect()).await?))
        };
        let filled = fill.await;
        if filled.is_err() {
            self.delete_by_name(&Identity::operator().into(), &id, true, "").await?;
        }
        filled
    }
}
