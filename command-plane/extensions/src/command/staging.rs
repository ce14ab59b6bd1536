//! Taking a command's changes into the workspace, as far as its arguments allow them.

use std::collections::{BTreeMap, BTreeSet};

use mirage_runtime::{CreateOptions, Errno, Error, Files, Follow, Kind, Result, path};
use mirage_types::{Attributes, Printable};

use super::layout::Layout;
use crate::local::{Change, Scratch, mode_of_copy, pieces, too_large};

fn refused(why: &str) -> Error {
    Errno::AccessDenied.because(why).into()
}

struct Staging<'a> {
    layout: &'a Layout,
    scratch: &'a Scratch,
    files: &'a Files,
    /// The directories in which it may make new names.
    open: BTreeSet<&'a str>,
    /// The directories that it has made.
    made: BTreeSet<String>,
}

impl Staging<'_> {
    fn is_named(&self, path: &str) -> bool {
        let is_in_cwd = self.layout.has_whole_cwd && path::below(&self.layout.cwd, path).is_some();
        is_in_cwd || self.layout.is_named(path)
    }

    fn is_laid_out(&self, path: &str) -> bool {
        path == "/" || self.layout.entries.contains_key(path)
    }

    /// Refuses a new path that the call does not allow.
    fn admit(&self, path: &str) -> Result<()> {
        let top =
            path::ancestors(path).find(|it| self.is_laid_out(path::split(it).0)).unwrap_or(path);
        let leads_to_named = || self.layout.named.iter().any(|it| path::below(path, it).is_some());
        if self.is_named(path) || self.made.contains(top) || leads_to_named() {
            return Ok(());
        }
        if !self.open.contains(path::split(top).0) {
            return Err(refused("it is outside the paths that the arguments name"));
        }
        match self.files.find(top.as_bytes(), Follow::No)? {
            None => Ok(()),
            Some(_) => Err(refused(&format!(
                "the workspace has {}, which the command was not given: name it as an argument",
                Printable(top)
            ))),
        }
    }

    fn make_directory(&mut self, path: &str) -> Result<()> {
        if !self.is_laid_out(path) && !self.made.contains(path) {
            self.files.mkdir(path.as_bytes(), None, true)?;
            let new = path::ancestors(path).take_while(|it| !self.is_laid_out(it));
            let new: Vec<_> = new.map(str::to_owned).collect();
            self.made.extend(new);
        }
        Ok(())
    }

    /// A file without a `mode` keeps its own, and is written through a link.
    fn write(&mut self, path: &str, executable: bool, mode: Option<u32>) -> Result<()> {
        let replaces_link = mode.is_some() && self.layout.links.contains_key(path);
        let before = self.layout.entries.get(path).filter(|_| !replaces_link);
        let options = match before {
            Some(stat) if stat.is_dir() => return Err(Errno::IsADirectory.into()),
            Some(stat) => CreateOptions { made_from: stat.version.clone(), ..Default::default() },
            None => {
                self.admit(path)?;
                let mode = mode.or(executable.then_some(0o777));
                let mode = mode.map(|mode| mode & 0o777 & !self.files.umask);
                CreateOptions { exclusive: true, mode, ..Default::default() }
            }
        };
        let file = self.scratch.open(path)?;
        let size = file.metadata()?.len();
        if size > self.layout.max_file_size {
            return Err(too_large(self.layout.max_file_size));
        }
        self.make_directory(path::split(path).0)?;
        if replaces_link {
            self.remove(path)?;
        }
        let mut output = self.files.create(path.as_bytes(), options)?;
        pieces(file, size, |bytes| output.send(bytes))?;
        output.close()?;
        match (before, mode) {
            (Some(before), Some(mode)) if mode != mode_of_copy(before.mode) => {
                let attributes = Attributes { mode: Some(mode & 0o777), ..Default::default() };
                self.files.set_attributes(path.as_bytes(), Follow::Yes, attributes)
            }
            _ => Ok(()),
        }
    }

    fn link(&mut self, path: &str, target: &str) -> Result<()> {
        if self.is_laid_out(path) || self.layout.links.contains_key(path) {
            self.remove(path)?;
        } else {
            self.admit(path)?;
            self.make_directory(path::split(path).0)?;
        }
        self.files.symlink(target.as_bytes(), path.as_bytes())
    }

    /// Removes a link that the command was given, unless it has been replaced since.
    fn remove_link(&self, path: &str, target: &str) -> Result<()> {
        match self.files.find(path.as_bytes(), Follow::No)? {
            None => Ok(()),
            Some(now) if now.target.as_deref() == Some(target) => {
                self.files.remove(path.as_bytes(), false)
            }
            Some(_) => Err(refused("it has changed since the command started")),
        }
    }

    fn remove(&self, path: &str) -> Result<()> {
        if let Some(target) = self.layout.links.get(path) {
            return self.remove_link(path, target);
        }
        let before = self.layout.entries.get(path).filter(|_| self.is_named(path));
        let before = before.ok_or_else(|| refused("the command was not given it to remove"))?;
        let version = match self.files.find(path.as_bytes(), Follow::No)? {
            None => return Ok(()),
            // What was read is the file that it points to, which stays.
            Some(now) if now.kind == Kind::Symlink || before.is_dir() => None,
            Some(_) => before.version.clone(),
        };
        let path = path.to_owned();
        self.files.change(mirage_runtime::Mutation::Remove { path, recursive: false, version })
    }

    fn apply(&mut self, path: &str, change: &Change) -> Result<()> {
        match change {
            &Change::File { executable, mode } => self.write(path, executable, mode),
            Change::Link(target) => self.link(path, target),
            Change::Directory if self.layout.entries.get(path).is_some_and(|it| it.is_file()) => {
                Err(Errno::NotADirectory.into())
            }
            Change::Directory if self.is_laid_out(path) => Ok(()),
            Change::Directory => self.admit(path).and_then(|()| self.make_directory(path)),
            Change::Removed => self.remove(path),
            Change::Special => Err(refused(Change::NO_SPECIALS)),
        }
    }
}

/// Stages `changes`, whose content is in `scratch`, and says whether all of them were allowed. A
/// command that moves or compresses a file removes the original, so removals come last, and only if
/// all else is in place.
pub(super) fn stage(
    changes: &BTreeMap<String, Change>,
    layout: &Layout,
    scratch: &Scratch,
    files: &Files,
    mut warn: impl FnMut(String),
) -> Result<bool> {
    let beside = layout.named.iter().map(|named| path::split(named).0);
    let open = beside.chain([layout.cwd.as_str()]).collect();
    let mut staging = Staging { layout, scratch, files, open, made: BTreeSet::new() };
    let (removed, kept): (Vec<_>, Vec<_>) = changes.iter().partition(|it| *it.1 == Change::Removed);
    let mut is_whole = true;
    for (path, change) in kept.into_iter().chain(removed.into_iter().rev()) {
        if *change == Change::Removed && !is_whole {
            warn(format!("{}: not removed, since another change was refused", Printable(path)));
            break;
        }
        match staging.apply(path, change) {
            Err(Error::File(error) | Error::Write(error)) => {
                warn(format!("{}: not staged: {error}", Printable(path)));
                is_whole = false;
            }
            other => other?,
        }
    }
    Ok(is_whole)
}
