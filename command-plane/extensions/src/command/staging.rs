//! Taking a command's changes into the workspace, as far as its arguments allow them.

use std::collections::{BTreeMap, BTreeSet};

use mirage_runtime::{CreateOptions, Errno, Error, Files, Follow, Kind, Result, path};
use mirage_types::{Attributes, Printable};

use super::layout::Layout;
use crate::local::{Change, Scratch, mode_of_copy, parent, pieces, too_large};

fn refused(why: &str) -> Error {
    Errno::AccessDenied.because(why).into()
}

struct Staging<'a> {
    layout: &'a Layout,
    scratch: &'a Scratch,
    files: &'a Files,
    /// The directories in which the command may make new names.
    writable: BTreeSet<&'a str>,
    /// The directories that have been made for it so far.
    made: BTreeSet<String>,
}

impl Staging<'_> {
    /// Whether the command was given this path, by an argument or as a part of its directory.
    fn is_named(&self, path: &str) -> bool {
        let is_in_cwd = self.layout.has_whole_cwd && path::below(&self.layout.cwd, path).is_some();
        is_in_cwd || self.layout.is_named(path)
    }

    fn is_laid_out(&self, path: &str) -> bool {
        path == "/" || self.layout.entries.contains_key(path)
    }

    fn is_above_named(&self, path: &str) -> bool {
        self.layout.named.iter().any(|named| path::below(path, named).is_some())
    }

    /// Refuses a new path that the call does not allow.
    fn admit(&self, path: &str) -> Result<()> {
        // The topmost part of the path that is new to the command.
        let top =
            path::ancestors(path).find(|above| self.is_laid_out(parent(above))).unwrap_or(path);
        if self.is_named(path) || self.made.contains(top) || self.is_above_named(path) {
            return Ok(());
        }
        if !self.writable.contains(parent(top)) {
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
        if self.is_laid_out(path) || self.made.contains(path) {
            return Ok(());
        }
        self.files.mkdir(path.as_bytes(), None, true)?;
        for directory in path::ancestors(path) {
            if self.is_laid_out(directory) {
                break;
            }
            self.made.insert(directory.to_owned());
        }
        Ok(())
    }

    /// The mode of a new file, or `None` for the default.
    fn new_mode(&self, executable: bool, mode: Option<u32>) -> Option<u32> {
        let wanted = match mode {
            Some(mode) => mode & 0o777,
            None if executable => 0o777,
            None => return None,
        };
        Some(wanted & !self.files.umask)
    }

    /// A file without a `mode` keeps its own, and is written through a link.
    fn write(&mut self, path: &str, executable: bool, mode: Option<u32>) -> Result<()> {
        let replaces_link = mode.is_some() && self.layout.links.contains_key(path);
        let before = if replaces_link { None } else { self.layout.entries.get(path) };
        let options = match before {
            Some(stat) if stat.is_dir() => return Err(Errno::IsADirectory.into()),
            Some(stat) => CreateOptions { made_from: stat.version.clone(), ..Default::default() },
            None => {
                self.admit(path)?;
                let mode = self.new_mode(executable, mode);
                CreateOptions { exclusive: true, mode, ..Default::default() }
            }
        };
        let file = self.scratch.open(path)?;
        let size = file.metadata()?.len();
        if size > self.layout.max_file_size {
            return Err(too_large(self.layout.max_file_size));
        }
        self.make_directory(parent(path))?;
        if replaces_link {
            self.remove(path)?;
        }
        let mut output = self.files.create(path.as_bytes(), options)?;
        pieces(file, size, |bytes| output.send(bytes))?;
        output.close()?;
        if let Some(before) = before
            && let Some(mode) = mode
            && mode != mode_of_copy(before.mode)
        {
            let attributes = Attributes { mode: Some(mode & 0o777), ..Default::default() };
            self.files.set_attributes(path.as_bytes(), Follow::Yes, attributes)?;
        }
        Ok(())
    }

    fn link(&mut self, path: &str, target: &str) -> Result<()> {
        if self.is_laid_out(path) || self.layout.links.contains_key(path) {
            self.remove(path)?;
        } else {
            self.admit(path)?;
            self.make_directory(parent(path))?;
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
        let before = match self.layout.entries.get(path) {
            Some(before) if self.is_named(path) => before,
            _ => return Err(refused("the command was not given it to remove")),
        };
        let version = match self.files.find(path.as_bytes(), Follow::No)? {
            None => return Ok(()),
            // What was read is the file that it points to, which stays.
            Some(now) if now.kind == Kind::Symlink || before.is_dir() => None,
            Some(_) => before.version.clone(),
        };
        let path = path.to_owned();
        self.files.change(mirage_runtime::Mutation::Remove { path, recursive: false, version })
    }

    fn directory(&mut self, path: &str) -> Result<()> {
        if self.layout.entries.get(path).is_some_and(|before| before.is_file()) {
            return Err(Errno::NotADirectory.into());
        }
        if self.is_laid_out(path) {
            return Ok(());
        }
        self.admit(path)?;
        self.make_directory(path)
    }

    fn apply(&mut self, path: &str, change: &Change) -> Result<()> {
        match change {
            &Change::File { executable, mode } => self.write(path, executable, mode),
            Change::Link(target) => self.link(path, target),
            Change::Directory => self.directory(path),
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
    let mut writable: BTreeSet<_> = layout.named.iter().map(|named| parent(named)).collect();
    writable.insert(&layout.cwd);
    let mut staging = Staging { layout, scratch, files, writable, made: BTreeSet::new() };
    let (removals, others): (Vec<_>, Vec<_>) =
        changes.iter().partition(|(_, change)| **change == Change::Removed);
    let mut is_all_staged = true;
    // In reverse order, a directory is removed after what it holds.
    for (path, change) in others.into_iter().chain(removals.into_iter().rev()) {
        if *change == Change::Removed && !is_all_staged {
            warn(format!("{}: not removed, since another change was refused", Printable(path)));
            break;
        }
        match staging.apply(path, change) {
            Err(Error::File(error) | Error::Write(error)) => {
                warn(format!("{}: not staged: {error}", Printable(path)));
                is_all_staged = false;
            }
            other => other?,
        }
    }
    Ok(is_all_staged)
}
