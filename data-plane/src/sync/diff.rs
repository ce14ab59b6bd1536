//! The diff of what a sync would do.

use std::collections::HashSet;

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_types::{Errno, Kind, Range, Result, Stat};

use super::{
    Staged,
    merge::whole,
    patch::{FileDiff, Side},
};
use crate::{
    store::{Base, Inode, inode_key},
    workspace::{Step, Workspace},
};

/// A larger file is only said to differ.
const MAX_COMPARED: u64 = 32 << 20;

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
}

impl Step<'_> {
    fn subjects(&self, mut changes: Vec<Staged>) -> Result<Vec<Subject>> {
        // A dry run shows only the paths that it changed itself.
        if self.isolated {
            let own: HashSet<_> = self.branch.keys_after(0)?.into_iter().collect();
            changes.retain(|change| {
                own.contains(&change.path)
                    || change.entry.inode().is_some_and(|id| own.contains(&inode_key(id)))
            });
        }
        let mut subjects = Vec::new();
        for change in changes {
            let is_new = change.entry.base == Base::Absent && change.kind() == Some(Kind::File);
            let is_only = change.inode.as_ref().is_some_and(|inode| inode.paths.len() == 1);
            let moved_from = self.moved_from(&change)?.filter(|_| is_new && is_only);
            let known = moved_from.as_ref().map_or(&change.entry, |(_, left)| left);
            subjects.push(Subject {
                known_mode: known.source_mode,
                keeps_metadata: self.table.mount(&change.path).is_some_and(|it| it.can.metadata),
                origin: moved_from.map(|(origin, _)| origin),
                is_implied: !change.is_file() && self.branch.below(&change.path).next().is_some(),
                change,
            });
        }
        let renamed: HashSet<_> = subjects.iter().filter_map(|it| it.origin.clone()).collect();
        subjects.retain(|subject| !renamed.contains(&subject.change.path));
        Ok(subjects)
    }
}

impl Workspace {
    /// The diffs of the changes at or below `paths`, or of all.
    pub(crate) async fn diff(
        &self,
        paths: &[String],
    ) -> Result<BoxStream<'static, Result<FileDiff>>> {
        let subjects = self
            .inspect(|step| Ok(step.subjects(step.changes(&step.existing_scope(paths)?)?)?))
            .await?;
        let workspace = self.clone();
        let diffs = stream::iter(subjects).map(move |subject| {
            let workspace = workspace.clone();
            async move {
                workspace
                    .diff_one(&subject)
                    .await
                    .map_err(|error| error.about(&subject.change.path))
            }
        });
        Ok(diffs
            .buffered(IN_FLIGHT)
            .try_filter(|diff| std::future::ready(!diff.patch.is_empty()))
            .boxed())
    }

    async fn diff_one(&self, subject: &Subject) -> Result<FileDiff> {
        let change = &subject.change;
        let old_path = subject.origin.as_ref().unwrap_or(&change.path);
        let found = self.source_stat(old_path).await?;
        let old = found.filter(|stat| matches!(stat.kind, Kind::File | Kind::Symlink));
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
            side.bytes = self.source_bytes(old_path, stat).await?;
        }
        let mut after = None;
        if let Some(inode) = new {
            let mode = mode_after(inode.mode, subject.known_mode, old.as_ref());
            let side = after.insert(Side::new(&change.path, &Stat { mode, ..inode.stat() }));
            if inode.kind == Kind::File && !is_same {
                side.bytes = self.staged_bytes(inode).await?;
            }
        }
        let mut diff = FileDiff { path: change.path.clone(), ..FileDiff::default() };
        tokio::task::block_in_place(|| diff.compare(before.as_ref(), after.as_ref(), is_same))?;
        add_notes(&mut diff, subject);
        Ok(diff)
    }

    async fn source_bytes(&self, path: &str, stat: &Stat) -> Result<Option<Vec<u8>>> {
        if stat.size.is_none_or(|size| size > MAX_COMPARED) {
            return Ok(None);
        }
        let mount = self.table.mount(path).ok_or(Errno::NotFound)?;
        let (_, chunks) =
            mount.backend.read(mount.key(path), Range::ALL, stat.version.as_deref()).await?;
        whole(chunks).await.map(Some)
    }

    async fn staged_bytes(&self, inode: &Inode) -> Result<Option<Vec<u8>>> {
        if inode.content.size > MAX_COMPARED {
            return Ok(None);
        }
        match whole(self.read_content(inode.content, 0..inode.content.size)).await {
            // A moved file whose original has changed.
            Err(error) if error.errno() == Errno::Stale => Ok(None),
            bytes => bytes.map(Some),
        }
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
