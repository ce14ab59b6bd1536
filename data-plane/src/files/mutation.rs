//! The changes that a caller can make to files, and applying many of them in one commit.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use futures::Stream;
use mirage_backend::Sieve;
use mirage_types::{Attributes, Errno, Error, MetadataChanges, Result, Seen, Stat, path, view};
use serde::{Deserialize, Serialize};

use super::{
    Flow, Halt, Operation, Position, Target, Workspace, Write,
    facts::{Facts, Need},
    handles, knowledge, metadata, names, rename, resolve, write,
};
use crate::store::{Body, Cause, Handle, INLINE};

/// How many originals of copies are read from a directory in one go.
const READ_AT_ONCE: usize = 256;

pub(crate) enum Mutation {
    Write {
        write: Write,
        body: Body,
        close: bool,
    },
    /// With no `mode` for a new file, there must be one.
    Open {
        write: Write,
        mode: Option<u32>,
    },
    Close(Handle),
    Mkdir {
        path: String,
        mode: u32,
        parents: bool,
    },
    Delete {
        path: String,
        recursive: bool,
        expected_version: Option<String>,
    },
    Rename {
        from: String,
        to: String,
        exclusive: bool,
    },
    Copy {
        from: String,
        write: Write,
    },
    Symlink {
        path: String,
        target: String,
    },
    Link {
        from: String,
        to: String,
    },
    SetAttributes {
        target: Target,
        attributes: Attributes,
    },
    SetMetadata {
        path: String,
        changes: MetadataChanges,
    },
}

impl Mutation {
    /// The name of the RPC that makes it on its own.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Write { .. } => "Write",
            Self::Open { .. } => "Open",
            Self::Close(_) => "Close",
            Self::Mkdir { .. } => "Mkdir",
            Self::Delete { .. } => "Delete",
            Self::Rename { .. } => "Rename",
            Self::Copy { .. } => "Copy",
            Self::Symlink { .. } => "Symlink",
            Self::Link { .. } => "Link",
            Self::SetAttributes { .. } => "SetAttributes",
            Self::SetMetadata { .. } => "SetMetadata",
        }
    }

    /// The path that it makes or changes.
    fn path(&self) -> Option<&str> {
        let target = match self {
            Self::Write { write, .. } | Self::Open { write, .. } | Self::Copy { write, .. } => {
                &write.target
            }
            Self::SetAttributes { target, .. } => target,
            Self::Close(_) => return None,
            Self::Rename { to, .. } | Self::Link { to, .. } => return Some(to),
            Self::Mkdir { path, .. }
            | Self::Delete { path, .. }
            | Self::Symlink { path, .. }
            | Self::SetMetadata { path, .. } => return Some(path),
        };
        if let Target::Path(path, _) = target { Some(path) } else { None }
    }

    /// All the paths that it names.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let from = match self {
            Self::Rename { from, .. } | Self::Copy { from, .. } | Self::Link { from, .. } => {
                Some(from.as_str())
            }
            _ => None,
        };
        from.into_iter().chain(self.path())
    }

    fn inline_bytes(&self) -> u64 {
        if let Self::Write { body: Body::Inline(bytes), .. } = self {
            bytes.len() as u64
        } else {
            0
        }
    }
}

/// One mutation of a batch.
pub(crate) struct Item {
    pub(crate) mutation: Mutation,
    /// If it fails, that is its result, and the others are still applied.
    pub(crate) may_fail: bool,
    /// Its result has the file's metadata.
    pub(crate) describe: bool,
    /// What the caller has just found at its path.
    pub(crate) seen: Option<Seen>,
}

/// The result of a mutation that has failed, opened a file or been asked to describe one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) index: usize,
    pub(crate) stat: Option<Stat>,
    pub(crate) handle: Option<Handle>,
    /// The real path of the file that it has opened or written.
    pub(crate) path: Option<String>,
    /// The name of an errno, and the message.
    failure: Option<(String, String)>,
}

impl Applied {
    pub(crate) fn failure(&self) -> Option<Error> {
        let (errno, message) = self.failure.as_ref()?;
        Some(Errno::from_name(errno).unwrap_or(Errno::Io).because(message))
    }
}

/// The handles that a batch has opened, by the names that its later mutations give them.
#[derive(Default)]
struct OpenedHere(HashMap<String, Handle>);

impl OpenedHere {
    fn handle<'a>(&'a self, given: &'a Handle) -> &'a Handle {
        if let Handle::Writing(name) = given { self.0.get(name).unwrap_or(given) } else { given }
    }

    fn target(&self, given: &Target) -> Target {
        match given {
            Target::Handle(handle) => Target::Handle(self.handle(handle).clone()),
            path => path.clone(),
        }
    }
}

fn apply_one(op: &mut Operation<'_>, mutation: &Mutation, opened: &OpenedHere) -> Flow<Applied> {
    let mut applied = Applied::default();
    op.is_edit = !matches!(mutation, Mutation::Delete { .. });
    match mutation {
        Mutation::Write { write, body, close } => {
            let write = Write { target: opened.target(&write.target), ..write.clone() };
            refuse_previewed(op, &write)?;
            let own_cause = write.incidental.then(|| op.cause.replace(Cause::Housekeeping));
            let written = write::write(op, &write, body, *close);
            op.cause = own_cause.unwrap_or(op.cause);
            let file = written?;
            applied.stat = Some(file.stat);
            applied.path = Some(file.path);
        }
        Mutation::Open { write, mode } => {
            let (handle, file) = write::open(op, write, *mode)?;
            applied.handle = Some(handle);
            applied.stat = Some(file.stat);
            applied.path = Some(file.path);
        }
        Mutation::Close(handle) => handles::close(op, opened.handle(handle))?,
        Mutation::Mkdir { path, mode, parents: true } => names::make_directories(op, path, *mode)?,
        Mutation::Mkdir { path, mode, parents: false } => names::make_directory(op, path, *mode)?,
        Mutation::Delete { path, recursive, expected_version } => {
            names::delete(op, path, *recursive, expected_version.as_deref())?;
        }
        Mutation::Rename { from, to, exclusive } => rename::rename(op, from, to, *exclusive)?,
        Mutation::Copy { from, write } => applied.stat = Some(write::copy(op, from, write)?),
        Mutation::Symlink { path, target } => names::symlink(op, path, target)?,
        Mutation::Link { from, to } => names::link(op, from, to)?,
        Mutation::SetAttributes { target, attributes } => {
            write::set_attributes(op, &opened.target(target), *attributes)?
        }
        Mutation::SetMetadata { path, changes } => metadata::stage(op, path, changes)?,
    }
    op.check_quota()?;
    Ok(applied)
}

/// Keeps a model's tool from replacing a table that it may have seen only as its preview. The command
/// plane does the same for scripts. A write that names a version is made from its bytes.
fn refuse_previewed(op: &Operation<'_>, write: &Write) -> Flow<()> {
    let is_tool_itself = op.workspace.call.is_tool && op.script.is_none();
    let is_blind = write.position == Position::Replace && write.expected_version.is_none();
    let specs = &op.workspace.opened.stored.spec.mounts;
    if !is_tool_itself || !is_blind || !specs.iter().any(|mount| mount.previews) {
        return Ok(());
    }
    let place = resolve::locate(op, &write.target)?;
    let Some(mount) = op.mounts.find(&place.path) else { return Ok(()) };
    let has_previews = specs.iter().any(|spec| spec.prefix == mount.prefix && spec.previews);
    if has_previews
        && place
            .stat()
            .is_ok_and(|stat| stat.is_file() && view::is_previewed(&place.path, stat.size))
    {
        return Err(Errno::ReadOnly
            .because("it reads as its preview, so it cannot be replaced")
            .into());
    }
    Ok(())
}

/// The mutations that could not be applied in this try, because a source must be asked first.
#[derive(Default)]
struct Waiting<'a> {
    needs: Vec<Need>,
    paths: HashSet<&'a str>,
}

impl<'a> Waiting<'a> {
    /// Whether a mutation builds on one of them. Its own needs show only once that has been applied.
    fn holds_up(&self, mutation: &Mutation) -> bool {
        !self.paths.is_empty()
            && mutation.paths().flat_map(path::ancestors).any(|above| self.paths.contains(above))
    }

    fn add(&mut self, mutation: &'a Mutation, needs: Vec<Need>) {
        self.needs.extend(needs);
        self.paths.extend(mutation.path());
    }
}

/// Applies each item in turn. It goes on past one that halts, so that it learns the needs of all at once.
fn apply_all(op: &mut Operation<'_>, items: &[Item]) -> Flow<Vec<Applied>> {
    let inline_bytes = items.iter().map(|item| item.mutation.inline_bytes()).sum();
    let mut results = Vec::new();
    let mut opened = OpenedHere::default();
    let mut waiting = Waiting::default();
    for (index, Item { mutation, may_fail, describe, .. }) in items.iter().enumerate() {
        if waiting.holds_up(mutation) {
            waiting.add(mutation, Vec::new());
            continue;
        }
        let before = op.tx.savepoint();
        let touched = op.touched.len();
        op.absences.take();
        let has_room =
            if mutation.inline_bytes() > 0 { op.require_room(inline_bytes) } else { Ok(()) };
        match has_room.map_err(Halt::Fail).and_then(|()| apply_one(op, mutation, &opened)) {
            Ok(mut applied) => {
                if let Some(handle) = &applied.handle {
                    opened.0.insert(format!("@{index}"), handle.clone());
                }
                applied.stat.take_if(|_| !describe);
                if applied.stat.is_some() || applied.handle.is_some() {
                    results.push(Applied { index, ..applied });
                }
                continue;
            }
            Err(Halt::Need(needs)) => waiting.add(mutation, needs),
            // It may only have failed for the lack of an earlier one.
            Err(Halt::Fail(_)) if !waiting.needs.is_empty() => {}
            Err(Halt::Fail(error)) if *may_fail => {
                op.tx.roll_back_to(&before);
                if error.errno() == Errno::NotFound {
                    knowledge::note_absences(op, &op.absences.take(), op.tx.epoch())?;
                }
                let failure = Some((error.errno().name().to_owned(), error.to_string()));
                results.push(Applied { index, failure, ..Applied::default() });
                op.touched.truncate(touched);
                continue;
            }
            Err(Halt::Fail(error)) => {
                op.workspace.call.record.name(mutation.paths());
                let subject = mutation.path().filter(|_| items.len() > 1);
                return Err(subject.map_or(error.clone(), |path| error.about(path)).into());
            }
        }
        op.tx.roll_back_to(&before);
    }
    if waiting.needs.is_empty() { Ok(results) } else { Err(Halt::Need(waiting.needs)) }
}

/// Reads the small originals of copies from directories in one go, which is far quicker than one by one.
async fn read_originals(workspace: &Workspace, items: &[Item], facts: &mut Facts) -> Result<()> {
    let mut paths = Vec::new();
    for item in items {
        if let Mutation::Copy { from, .. } = &item.mutation
            && path::normalize(from) == *from
            && workspace
                .mounts()
                .find(from)
                .is_some_and(|mount| !mount.can.remote && !mount.is_memory())
        {
            paths.push(from.as_str());
        }
    }
    if paths.len() < 2 {
        return Ok(());
    }
    let epoch = workspace.read(|op| Ok(op.tx.epoch())).await?;
    let prefix_of = |path: &str| workspace.mounts().find(path).map(|mount| &mount.prefix);
    for run in paths.chunk_by(|a, b| prefix_of(a) == prefix_of(b)) {
        for paths in run.chunks(READ_AT_ONCE) {
            let mount = workspace.mounts().of(paths[0])?;
            let keys = paths.iter().map(|path| mount.key(path).to_owned()).collect();
            let files = workspace.sources.read_small(mount, keys, Sieve::default()).await;
            for (path, file) in paths.iter().zip(files) {
                if let Some((stat, bytes)) = file.filter(|(_, bytes)| bytes.len() <= INLINE) {
                    facts.add_file(mount, path, epoch, stat, Body::Inline(bytes));
                }
            }
        }
    }
    Ok(())
}

/// Applies mutations in one commit, and gives their results and the bytes that the quotas leave.
pub(crate) async fn apply(
    workspace: &Workspace,
    items: &[Item],
    request: &str,
) -> Result<(Vec<Applied>, u64)> {
    let mut facts = Facts::default();
    facts.is_for_batch = workspace.exec.is_some() && items.len() > 1;
    apply_knowing(workspace, facts, items, request).await
}

async fn apply_knowing(
    workspace: &Workspace,
    mut facts: Facts,
    items: &[Item],
    request: &str,
) -> Result<(Vec<Applied>, u64)> {
    for Item { mutation, seen, .. } in items {
        if let (Some(Seen::Nothing), Some(path)) = (seen, mutation.path()) {
            facts.assume_absent(path);
        }
        if let Mutation::SetMetadata { path, changes } = mutation {
            Box::pin(metadata::check_against_bytes(workspace, path, changes)).await?;
        }
    }
    if let [only] = items {
        workspace.call.record.name(only.mutation.paths());
    }
    read_originals(workspace, items, &mut facts).await?;
    let work = |op: &mut Operation<'_>| Ok((apply_all(op, items)?, op.room_after(0)?));
    let (results, room): (Vec<Applied>, u64) =
        workspace.write_idempotent_knowing(facts, request, work).await?;
    for result in &results {
        if let (Some(error), Some(item)) = (result.failure(), items.get(result.index)) {
            workspace.call.record.name(item.mutation.paths());
            workspace.shared.journal.note_refusal(
                &workspace.call.record,
                Some(item.mutation.name()),
                &error,
            );
        }
    }
    Ok((results, room))
}

/// Applies one mutation.
pub(crate) async fn apply_alone(
    workspace: &Workspace,
    mutation: Mutation,
    request: &str,
) -> Result<Applied> {
    let item = Item { mutation, may_fail: false, describe: true, seen: None };
    let (mut results, _) = apply_knowing(workspace, Facts::default(), &[item], request).await?;
    Ok(results.pop().unwrap_or_default())
}

/// Takes in the bytes of a write. Unless they are all there already, it first sees that the write could
/// succeed.
pub(crate) async fn receive(
    workspace: &Workspace,
    write: &Write,
    is_whole: bool,
    chunks: impl Stream<Item = Result<Bytes>>,
) -> Result<Body> {
    if let Target::Path(path, _) = &write.target {
        workspace.call.record.name([path.as_str()]);
    }
    if !is_whole && let Err(error) = workspace.read(|op| write::destination(op, write)).await {
        // The repeat of a write that was applied is in its own way, and must get the first answer.
        if !matches!(error.errno(), Errno::Exists | Errno::Stale | Errno::BadDescriptor) {
            return Err(error);
        }
    }
    workspace.store().blobs.receive(workspace.id(), chunks, workspace.opened.quota).await
}
