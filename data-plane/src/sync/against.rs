//! The diff from a snapshot, or from another workspace.

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Kind, Printable, Result, Stat};

use super::{
    diff::MAX_COMPARED,
    patch::{self, FileDiff, Side},
};
use crate::{
    files::{
        Flow, Frozen, Operation, Workspace, changes::Scope, facts::gather, states, texts::Text,
    },
    store::{FileState, Overlay},
};

/// A path, with the file or the link that each side has there.
type Pair = (String, [Option<FileState>; 2]);

fn pairs(
    op: &Operation<'_>,
    other: &Workspace,
    old: &Overlay<'_>,
    paths: &[String],
) -> Flow<Vec<Pair>> {
    let scope = Scope::of(op, paths)?;
    let new = &op.overlay;
    let common = old.common_with(new);
    let mut written = states::paths_of(old, old.keys_since(&common)?)?;
    written.extend(states::paths_of(new, new.keys_since(&common)?)?);
    let is_shown = |workspace: &Workspace, path: &str| !workspace.mounts().hides(path);
    written
        .retain(|path| scope.covers(path) && is_shown(op.workspace, path) && is_shown(other, path));
    let source = |workspace: &Workspace, path: &str| {
        workspace.mounts().find(path).map(|it| it.file(path, ""))
    };
    if let Some(path) =
        written.iter().find(|path| source(op.workspace, path) != source(other, path))
    {
        return Err(Errno::Invalid
            .because("the two workspaces have different mounts there")
            .about(Printable(path))
            .into());
    }
    written.retain(|path| !op.mounts.is_temporary(path) || !scope.covers("/"));
    let file = |overlay, path: &str| {
        if states::staged(op, overlay, path)?.is_some_and(|staged| staged.is_scratch) {
            return Flow::Ok(None);
        }
        Ok(states::current(op, overlay, path)?.filter(|file| !file.is_directory()))
    };
    let found = gather(&written, |path| Ok((path.clone(), [file(old, path)?, file(new, path)?])))?;
    let mut pairs = found.into_iter().collect::<Result<Vec<_>>>()?;
    pairs.retain(|(_, [old, new])| old != new);
    Ok(pairs)
}

async fn side(workspace: &Workspace, path: &str, file: &FileState, is_same: bool) -> Result<Side> {
    let usual = Stat::of(file.kind);
    let stat = Stat { mode: file.mode.unwrap_or(usual.mode), target: file.target.clone(), ..usual };
    let mut side = Side::new(path, &stat);
    if let Some(text) = Text::of(file).filter(|_| !is_same) {
        side.bytes = text.whole(workspace, MAX_COMPARED).await?;
    }
    Ok(side)
}

async fn compare(
    workspaces: [Workspace; 2],
    (path, files): Pair,
    is_binary: bool,
) -> Result<FileDiff> {
    let size = files
        .iter()
        .flatten()
        .filter_map(|file| file.size)
        .filter(|&size| size <= MAX_COMPARED)
        .sum();
    let reserved = workspaces[1].shared.memory.reserve(patch::memory_for(size)).await?;
    let [old, new] = files
        .each_ref()
        .map(|file| file.as_ref().filter(|it| it.kind == Kind::File).and_then(Text::of));
    let is_same = old.is_some() && old == new;
    let mut sides = [None, None];
    for ((slot, file), workspace) in sides.iter_mut().zip(&files).zip(&workspaces) {
        if let Some(file) = file {
            *slot = Some(
                side(workspace, &path, file, is_same)
                    .await
                    .map_err(|error| error.about(Printable(&path)))?,
            );
        }
    }
    let mut diff = FileDiff { path, reserved, is_binary, ..FileDiff::default() };
    tokio::task::block_in_place(|| diff.compare(sides[0].as_ref(), sides[1].as_ref(), is_same))?;
    Ok(diff)
}

/// The diffs at or below `paths`, or all but those of `/tmp`.
pub(crate) async fn diff_against(
    workspace: &Workspace,
    name: &str,
    paths: &[String],
    is_binary: bool,
) -> Result<BoxStream<'static, Result<FileDiff>>> {
    if workspace.exec.is_some() {
        return Err(Errno::NotPermitted.because("a script sees only its own workspace"));
    }
    let from_snapshot = |op: &mut Operation<'_>| {
        let Some(revision) = op.tx.snapshot_revision(name)? else { return Ok(None) };
        pairs(op, workspace, &op.overlay.at(revision), paths).map(Some)
    };
    let mut other = workspace.clone();
    let pairs = match workspace.read(from_snapshot).await? {
        Some(pairs) => pairs,
        None => {
            other = workspace.shared.find_other(&workspace.call, name).await.map_err(|error| {
                match error.errno() {
                    Errno::NotFound => Errno::NotFound.because(format_args!(
                        "no such workspace or snapshot: {}",
                        Printable(name)
                    )),
                    _ => error,
                }
            })?;
            let frozen = Frozen::take(&other)?;
            let found = workspace.read(|op| pairs(op, &other, &frozen.open(op)?, paths)).await;
            frozen.release().await;
            found?
        }
    };
    let workspaces = [other, workspace.clone()];
    let diffs = stream::iter(pairs).then(move |pair| compare(workspaces.clone(), pair, is_binary));
    Ok(diffs.try_filter(|diff| std::future::ready(!diff.patch.is_empty())).boxed())
}
