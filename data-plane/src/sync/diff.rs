//! The diff of what a sync would do.

use std::collections::{BTreeMap, HashSet};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Kind, Range, Result, Stat};

use super::{
    approval::{id_of, other_half},
    patch::{self, FileDiff, Side},
    repositories,
};
use crate::{
    files::{
        Operation, Reserved, Workspace,
        changes::{self, Scope},
        content::{self, whole},
        scratch,
    },
    store::{Base, Inode, Key, Revision, Staged},
};

/// A larger file is only said to differ.
pub(super) const MAX_COMPARED: u64 = 32 << 20;

const IN_FLIGHT: usize = 4;

/// A change, and what its diff needs to know of the others.
struct Subject {
    change: Staged,
    /// The path that it is shown as a rename of.
    origin: Option<String>,
    /// The mode that the workspace found the file to have.
    known_mode: Option<u32>,
    /// It is a directory, and the changes below it already tell that it is made or removed.
    is_implied: bool,
    /// Its source has attributes such as types and tags.
    keeps_metadata: bool,
    /// Names the change, with the delete of its origin.
    id: String,
}

impl Subject {
    fn old_path(&self) -> &str {
        self.origin.as_ref().unwrap_or(&self.change.path)
    }
}

/// The changes of each repository that one line stands for.
type Folded = BTreeMap<String, Vec<Staged>>;

/// What a diff shows, and the id of all of it.
fn subjects(op: &Operation<'_>, scope: &Scope) -> Result<(Vec<Subject>, Folded, String)> {
    let mut changes = changes::changes(op, scope)?;
    let changes_id = id_of(&changes)?;
    // A dry run shows only the paths that it changed itself.
    if op.is_isolated() {
        let own = op.overlay.keys_after(Revision(0))?;
        changes.retain(|change| {
            own.contains(&Key::Path(change.path.clone()))
                || change.entry.inode().is_some_and(|id| own.contains(&Key::Inode(id)))
        });
    }
    let mut subjects = Vec::new();
    let mut folded = Folded::new();
    for change in changes {
        if let Some(top) = repositories::folded_into(&change, scope) {
            folded.entry(top.to_owned()).or_default().push(change);
            continue;
        }
        let is_new = change.entry.base == Base::Absent && change.kind() == Some(Kind::File);
        let is_only = change.inode.as_ref().is_some_and(|inode| inode.paths.len() == 1);
        let moved_from = other_half(op, &change)?.filter(|_| is_new && is_only);
        let known = &moved_from.as_ref().unwrap_or(&change).entry;
        subjects.push(Subject {
            id: id_of([&change].into_iter().chain(&moved_from))?,
            known_mode: known.source_mode,
            keeps_metadata: op.mounts.find(&change.path).is_some_and(|it| it.can.metadata),
            origin: moved_from.map(|origin| origin.path),
            is_implied: !change.is_file()
                && op
                    .overlay
                    .below(&change.path)
                    .any(|below| !below.is_ok_and(|(_, it)| it.is_whiteout())),
            change,
        });
    }
    let renamed: HashSet<_> = subjects.iter().filter_map(|it| it.origin.clone()).collect();
    subjects.retain(|subject| !renamed.contains(&subject.change.path));
    Ok((subjects, folded, changes_id))
}

/// The diffs of the changes at or below `paths`, or of all.
pub(crate) async fn diff(
    workspace: &Workspace,
    paths: &[String],
    is_binary: bool,
) -> Result<BoxStream<'static, Result<FileDiff>>> {
    let workspace = &scratch::with_ignores(workspace, paths).await?;
    let find = |op: &mut Operation<'_>| Ok(subjects(op, &Scope::of_existing(op, paths)?)?);
    let (subjects, folded, changes_id) = workspace.read(find).await?;
    let mut summaries = Vec::new();
    for (top, changes) in folded {
        let summary = repositories::summary(workspace, &top, &changes).await;
        let mut diff = FileDiff { path: top, id: id_of(&changes)?, ..FileDiff::default() };
        diff.note(summary);
        summaries.push(Ok(diff));
    }
    let [looking, reserving, comparing] = [(); 3].map(|()| workspace.clone());
    let looked_up = stream::iter(subjects)
        .map(move |subject| look_up(looking.clone(), subject))
        .buffered(IN_FLIGHT);
    // Memory is reserved in order. Otherwise a later diff could hold what an earlier one waits for.
    let reserved =
        looked_up.and_then(move |(subject, old)| reserve(reserving.clone(), subject, old));
    let diffs = reserved.map_ok(move |(subject, old, reserved)| {
        let workspace = comparing.clone();
        async move {
            let diff = compare(&workspace, &subject, old, is_binary)
                .await
                .map_err(|error| error.about(&subject.change.path))?;
            Ok(FileDiff { reserved, id: subject.id, moved_from: subject.origin, ..diff })
        }
    });
    let diffs =
        diffs.try_buffered(IN_FLIGHT).try_filter(|diff| std::future::ready(!diff.patch.is_empty()));
    let all = stream::iter(summaries).chain(diffs);
    Ok(all.map_ok(move |diff| FileDiff { changes_id: changes_id.clone(), ..diff }).boxed())
}

/// Adds the file or the link that a change replaces.
async fn look_up(workspace: Workspace, subject: Subject) -> Result<(Subject, Option<Stat>)> {
    let found = workspace.sources.stat_live(subject.old_path()).await;
    let found = found.map_err(|error| error.about(&subject.change.path))?;
    Ok((subject, found.filter(|stat| matches!(stat.kind, Kind::File | Kind::Symlink))))
}

async fn reserve(
    workspace: Workspace,
    subject: Subject,
    old: Option<Stat>,
) -> Result<(Subject, Option<Stat>, Reserved)> {
    let old_size = old.as_ref().and_then(|stat| stat.size);
    let new_size = subject.change.inode.as_ref().map(|inode| inode.content.size);
    let compared = old_size.into_iter().chain(new_size).filter(|&size| size <= MAX_COMPARED).sum();
    Ok((subject, old, workspace.shared.memory.reserve(patch::memory_for(compared)).await?))
}

async fn compare(
    workspace: &Workspace,
    subject: &Subject,
    old: Option<Stat>,
    is_binary: bool,
) -> Result<FileDiff> {
    let change = &subject.change;
    let old_path = subject.old_path();
    let new = change.inode.as_ref().filter(|inode| inode.kind != Kind::Directory);
    let is_same = match (&old, new) {
        (Some(old), Some(new)) if new.content.borrowed => {
            new.follows_source || old.version.as_ref() == Some(&new.version)
        }
        _ => false,
    };
    let mut before = old.as_ref().map(|stat| Side::new(old_path, stat));
    if let (Some(side), Some(stat), false) = (&mut before, &old, is_same)
        && stat.is_file()
    {
        side.bytes = source_bytes(workspace, old_path, stat).await?;
    }
    let mut after = None;
    if let Some(inode) = new {
        let mode = mode_after(inode.mode, subject.known_mode, old.as_ref());
        let side = after.insert(Side::new(&change.path, &Stat { mode, ..inode.stat() }));
        if inode.kind == Kind::File && !is_same {
            side.bytes = staged_bytes(workspace, inode).await?;
        }
    }
    let mut diff = FileDiff { path: change.path.clone(), is_binary, ..FileDiff::default() };
    tokio::task::block_in_place(|| diff.compare(before.as_ref(), after.as_ref(), is_same))?;
    add_notes(&mut diff, subject);
    Ok(diff)
}

async fn source_bytes(workspace: &Workspace, path: &str, stat: &Stat) -> Result<Option<Vec<u8>>> {
    if stat.size.is_none_or(|size| size > MAX_COMPARED) {
        return Ok(None);
    }
    let mount = workspace.mounts().of(path)?;
    let (_, chunks) = workspace
        .sources
        .read_live(mount, mount.key(path), Range::ALL, stat.version.as_deref())
        .await?;
    whole(chunks).await.map(Some)
}

async fn staged_bytes(workspace: &Workspace, inode: &Inode) -> Result<Option<Vec<u8>>> {
    if inode.content.size > MAX_COMPARED {
        return Ok(None);
    }
    match whole(content::read(workspace, inode.content, 0..inode.content.size)).await {
        // A moved file whose original has changed.
        Err(error) if error.errno() == Errno::Stale => Ok(None),
        bytes => bytes.map(Some),
    }
}

/// The mode that a sync would leave. It changes only the bits that the workspace has changed.
fn mode_after(staged: u32, known: Option<u32>, source: Option<&Stat>) -> u32 {
    match source.filter(|stat| stat.is_file()) {
        Some(source) => mirage_backend::merge_modes(staged, known, source.mode),
        None => staged,
    }
}

/// Adds what a sync would do beyond the bytes, names and modes of files.
fn add_notes(diff: &mut FileDiff, subject: &Subject) {
    let change = &subject.change;
    let was_directory = change.entry.base == Base::Directory;
    let has_patch = !diff.patch.is_empty();
    if was_directory && change.removes_base() && !subject.is_implied {
        diff.note("the directory is removed");
    }
    let Some(inode) = &change.inode else { return };
    if inode.kind != Kind::Directory {
        if !has_patch && !change.keeps_bytes() {
            diff.note("it is written again, with the same bytes");
        }
    } else if !was_directory {
        if !subject.is_implied || inode.mode != Stat::of(Kind::Directory).mode {
            diff.note(format_args!("a new directory, with the mode {:o}", inode.mode));
        }
    } else if subject.known_mode != Some(inode.mode) {
        diff.note(format_args!("the directory's mode becomes {:o}", inode.mode));
    }
    for (name, value) in inode.metadata.iter().filter(|_| subject.keeps_metadata) {
        match value {
            Some(value) => diff.note(format_args!("{name} becomes {value}")),
            None => diff.note(format_args!("{name} is removed")),
        }
    }
    // Any write gives a file a new time, so that goes without saying.
    let is_written = change.entry.base == Base::Absent || !(was_directory || change.keeps_bytes());
    if let Some(time) = inode.modified.filter(|_| inode.dated && !is_written) {
        diff.note(format_args!("its time becomes {time:.0}"));
    }
}
