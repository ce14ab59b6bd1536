//! Scratch files, which are staged but never shown or published.
//!
//! A mount's `scratch` rule covers whatever fits it, and `scratch_ignored` each new file that git would
//! ignore. Without those, only the caches that programs make are scratch: what a script or a caller writes
//! itself is never left out unasked. Only a rule covers a source's file that was moved.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use futures::TryStreamExt;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use mirage_types::{Follow, Range, Result, path};

use super::{
    Operation, Target, Workspace,
    changes::{self, Scope},
    read::{self, Wanted},
};
use crate::store::{Base, Staged};

const CACHES: [&str; 4] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// A longer `.gitignore` names nothing.
const MAX_GITIGNORE: u64 = 1 << 20;

/// The `.gitignore` files that a call has read, by their directories.
#[derive(Default)]
pub(crate) struct Ignores(HashMap<String, Gitignore>);

impl Ignores {
    /// Whether the nearest file that has a word on this very path ignores it.
    fn names(&self, path: &str, is_directory: bool) -> bool {
        for directory in path::ancestors(path).skip(1) {
            let Some(file) = self.0.get(directory) else { continue };
            let verdict = file.matched(path::below(directory, path).unwrap_or(path), is_directory);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        false
    }

    /// Whether git would ignore a path, by its own name or by that of a directory above it.
    fn cover(&self, path: &str, is_directory: bool) -> bool {
        let is_in_repository = path.split('/').any(|name| name == ".git");
        !self.0.is_empty()
            && !is_in_repository
            && path::ancestors(path).any(|at| self.names(at, is_directory || at != path))
    }
}

/// Whether it is not in the source, and holds nothing that was moved from there.
fn is_new(staged: &Staged) -> bool {
    let is_moved = staged.inode.as_ref().is_none_or(|inode| inode.origin.is_some());
    staged.entry.base == Base::Absent && !is_moved
}

fn is_programs_cache(staged: &Staged, key: &str) -> bool {
    staged.inode.as_ref().is_some_and(|inode| inode.by_program && inode.origin.is_none())
        && key.split('/').any(|name| CACHES.contains(&name))
}

pub(super) fn is_scratch(op: &Operation<'_>, staged: &Staged) -> bool {
    let Some(mount) = op.mounts.find(&staged.path) else { return false };
    let key = mount.key(&staged.path);
    staged.entry.is_whiteout()
        || mount.scratch.fits(key)
        || is_programs_cache(staged, key)
        || (is_new(staged) && op.workspace.ignores.cover(&staged.path, staged.is_directory()))
}

/// The directories whose `.gitignore` may name something new in a scope.
fn directories_to_read(op: &Operation<'_>, scope: &Scope) -> Result<BTreeSet<String>> {
    let mut directories = BTreeSet::new();
    for staged in changes::changes(op, scope)? {
        if is_new(&staged) {
            let mount = op.mounts.of(&staged.path)?;
            let above = path::ancestors(&staged.path).skip(1);
            directories.extend(above.filter(|it| op.mounts.is_in(mount, it)).map(str::to_owned));
        }
    }
    Ok(directories)
}

/// A directory's `.gitignore`, if it has one that can be read.
async fn read_gitignore(workspace: &Workspace, directory: &str) -> Option<Gitignore> {
    let target = Target::Path(path::join(directory, ".gitignore"), Follow::No);
    let range = Range::Span { offset: 0, length: MAX_GITIGNORE };
    let opened = read::read(workspace, &Wanted::from(target), range).await.ok()?;
    opened.stat.size.filter(|&size| size <= MAX_GITIGNORE)?;
    let rest: Vec<Bytes> = opened.rest.try_collect().await.ok()?;
    let bytes = [opened.first.to_vec(), rest.concat()].concat();
    let mut builder = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // As for git, a line that is no pattern names nothing.
        builder.add_line(None, line).ok();
    }
    builder.build().ok()
}

/// The workspace, knowing what `.gitignore` makes scratch at or below `paths`, or everywhere. A call
/// that goes without this takes such files for changes.
pub(crate) async fn with_ignores(workspace: &Workspace, paths: &[String]) -> Result<Workspace> {
    if !workspace.opened.stored.spec.scratch_ignored {
        return Ok(workspace.clone());
    }
    let directories =
        workspace.read(|op| Ok(directories_to_read(op, &Scope::of(op, paths)?)?)).await?;
    let mut ignores = Ignores::default();
    // A directory comes before what it holds, and nothing in an ignored one need be read.
    for directory in directories {
        if !ignores.cover(&directory, true)
            && let Some(file) = Box::pin(read_gitignore(workspace, &directory)).await
        {
            ignores.0.insert(directory, file);
        }
    }
    Ok(Workspace { ignores: Arc::new(ignores), ..workspace.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ignores(files: &[(&str, &str)]) -> Ignores {
        let compile = |&(directory, text): &(&str, &str)| {
            let mut builder = GitignoreBuilder::new(".");
            for line in text.lines() {
                builder.add_line(None, line).unwrap();
            }
            (directory.to_owned(), builder.build().unwrap())
        };
        Ignores(files.iter().map(compile).collect())
    }

    #[test]
    fn the_nearest_file_decides_unless_a_directory_above_is_ignored() {
        let ignores = ignores(&[("/r", "*.o\nbuild/\n/top\n!build/kept"), ("/r/lib", "!own.o")]);
        for path in ["/r/a.o", "/r/lib/b.o", "/r/top", "/r/x/build/f", "/r/build/kept"] {
            assert!(ignores.cover(path, false), "{path}");
        }
        for path in ["/r/lib/own.o", "/r/lib/top", "/r/build", "/other/a.o", "/r/.git/a.o"] {
            assert!(!ignores.cover(path, false), "{path}");
        }
    }
}
