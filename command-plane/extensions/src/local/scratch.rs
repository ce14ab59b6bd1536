//! A directory that holds copies of a workspace's files, and tells what has changed in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Metadata, Permissions},
    io::{self, Read},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use jiff::Timestamp;
use mirage_proto::MAX_CHUNK;
use mirage_runtime::{Budget, Errno, Error, Limit, Result, path};
use mirage_types::Printable;
use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;

/// What the names of scratch directories start with. No program may read another's.
pub(super) const PREFIX: &str = "mirage-run-";

/// The most files and directories that go to a command, and the most changes that come back.
pub(crate) const MAX_ENTRIES: usize = 10_000;

/// The unit of `st_blocks`.
const STAT_BLOCK: u64 = 512;

/// The least disk space that a file is counted as, so that the number of files is bounded too.
const MIN_FILE_SPACE: u64 = 4096;

/// What a command has done to a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    File {
        executable: bool,
        /// `None` comes from a provider that lays out neither modes nor links.
        mode: Option<u32>,
    },
    Directory,
    Link(String),
    Removed,
    /// It left a pipe there, or a link that leads out of the copy.
    Special,
}

impl Change {
    pub(crate) const NO_SPECIALS: &str =
        "a pipe, or a link that is absolute or leads out of the workspace, does not come back";
}

/// The mode of a file's copy, which the server must be able to read and remove.
pub(crate) fn mode_of_copy(mode: u32) -> u32 {
    mode & 0o777 | 0o600
}

/// Whether a link at `path` cannot lead out of a scratch directory, even by way of other such links.
pub(crate) fn stays_inside(path: &str, target: &str) -> bool {
    if target.is_empty() || target.starts_with('/') {
        return false;
    }
    let names = target.split('/').filter(|name| !matches!(*name, "" | "."));
    let steps_up = names.clone().take_while(|name| *name == "..").count();
    let depth = path.matches('/').count();
    // After any other name, which may be a link, `..` could lead anywhere.
    let goes_up_later = names.skip(steps_up).any(|name| name == "..");
    steps_up < depth && !goes_up_later
}

/// The directory that holds a path.
pub(crate) fn parent(path: &str) -> &str {
    let (directory, _) = path::split(path);
    directory
}

/// What tells whether a file has changed. The times are in seconds and nanoseconds.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// What was laid out at a path.
#[derive(PartialEq)]
enum Placed {
    Directory,
    FileOrLink(Stamp),
}

pub(crate) fn too_large(max_size: u64) -> Error {
    Errno::FileTooLarge
        .because(format_args!("larger than max_file_size, which is {max_size} bytes"))
        .into()
}

/// Passes on the first `size` bytes of a file, in pieces that fit a message.
pub(crate) fn pieces(
    mut file: File,
    mut size: u64,
    mut take: impl FnMut(Bytes) -> Result<()>,
) -> Result<()> {
    while size > 0 {
        let mut piece = vec![0; size.min(MAX_CHUNK as u64) as usize];
        file.read_exact(&mut piece)?;
        size -= piece.len() as u64;
        take(piece.into())?;
    }
    Ok(())
}

/// Refuses a path that is not absolute and normal, since it could lead out of a scratch directory.
pub(crate) fn check_path(text: &str) -> Result<()> {
    if path::check(text).is_ok() && path::normalize(text) == text {
        return Ok(());
    }
    let shown: String = text.escape_debug().take(200).collect();
    Err(Errno::Invalid.because(format_args!("'{shown}' is not an absolute, normal path")).into())
}

/// A new directory that only the server reads.
pub(crate) fn private_directory() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()
}

/// A directory of copies, which is removed when this is dropped. Its methods take the workspace's paths,
/// in normal form.
pub(crate) struct Scratch {
    base: PathBuf,
    /// What stands for the workspace's `/`.
    pub(super) root: PathBuf,
    /// The program's `HOME` and `TMPDIR`.
    pub(super) home: PathBuf,
    placed: BTreeMap<String, Placed>,
    /// The modes of the files that were laid out.
    modes: BTreeMap<String, u32>,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let base =
            private_directory().map_err(|error| Error::from(error).about("scratch directory"))?;
        let base = base.keep().canonicalize()?;
        let root = base.join("root");
        let home = base.join("home");
        let scratch = Self { base, root, home, placed: BTreeMap::new(), modes: BTreeMap::new() };
        fs::create_dir(&scratch.root)?;
        fs::create_dir(&scratch.home)?;
        Ok(scratch)
    }

    pub(super) fn locate(&self, path: &str) -> PathBuf {
        match path.trim_start_matches('/') {
            "" => self.root.clone(),
            below => self.root.join(below),
        }
    }

    fn has_directory(&self, path: &str) -> bool {
        path == "/" || self.placed.get(path) == Some(&Placed::Directory)
    }

    /// Makes a directory, and those above it.
    pub(crate) fn directory(&mut self, path: &str) -> Result<()> {
        if self.has_directory(path) {
            return Ok(());
        }
        fs::create_dir_all(self.locate(path))?;
        for directory in path::ancestors(path).filter(|&directory| directory != "/") {
            self.placed.insert(directory.to_owned(), Placed::Directory);
        }
        Ok(())
    }

    /// Makes an empty file. Call [`Scratch::seal`] once it is filled.
    pub(crate) fn create(&mut self, path: &str, mode: u32) -> Result<File> {
        self.directory(parent(path))?;
        let file = File::create_new(self.locate(path))?;
        file.set_permissions(Permissions::from_mode(mode_of_copy(mode)))?;
        self.modes.insert(path.to_owned(), mode_of_copy(mode));
        Ok(file)
    }

    /// Makes a link, in the place of a file if one is there. Nothing else is laid out after one.
    pub(crate) fn link(&mut self, path: &str, target: &str) -> Result<()> {
        if !self.has_directory(parent(path)) || !stays_inside(path, target) {
            return Err(Errno::Invalid.because("a link that could lead out of the copy").into());
        }
        let copy = self.locate(path);
        if self.placed.contains_key(path) {
            fs::remove_file(&copy)?;
        }
        std::os::unix::fs::symlink(target, &copy)?;
        let stamp = Stamp::of(&copy.symlink_metadata()?);
        self.placed.insert(path.to_owned(), Placed::FileOrLink(stamp));
        Ok(())
    }

    /// A variable's value, in which each path that was laid out has become that of its copy.
    pub(super) fn relocate(&self, value: &[u8]) -> Vec<u8> {
        let parts = value.split(|&byte| byte == b':').map(|part| match str::from_utf8(part) {
            Ok(path) if self.placed.contains_key(path.trim_end_matches('/')) => {
                self.locate(path).into_os_string().into_encoded_bytes()
            }
            _ => part.to_vec(),
        });
        parts.collect::<Vec<_>>().join(&b':')
    }

    /// Gives a filled file its `time`, and records it so that any later change shows.
    pub(crate) fn seal(&mut self, path: &str, file: File, time: Option<Timestamp>) -> Result<()> {
        // The kernel's clock moves in ticks, and a write in this one must still show.
        let mut modified = SystemTime::now() - Duration::from_millis(50);
        if let Some(time) = time
            && let Ok(time) = time.try_into()
        {
            modified = modified.min(time);
        }
        file.set_modified(modified)?;
        self.placed.insert(path.to_owned(), Placed::FileOrLink(Stamp::of(&file.metadata()?)));
        Ok(())
    }

    /// Opens a regular file, following no link on the way to it.
    pub(crate) fn open(&self, path: &str) -> Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::open(&self.root)?;
        for name in path.split('/').skip(1) {
            let opened = rustix::fs::openat(file, name, flags, Mode::empty());
            file = opened.map_err(io::Error::from)?.into();
        }
        if !file.metadata()?.is_file() {
            return Err(Errno::Invalid.because("not a regular file").into());
        }
        Ok(file)
    }

    /// What has become of a file. Where `chmod` has no effect, an editor's new copy of a file has the mode of
    /// a temporary one, so that mode must not come back.
    fn changed_file(&self, path: &str, now: &Metadata, has_chmod: bool) -> Change {
        let executable = now.mode() & 0o100 != 0;
        let mode = match self.modes.get(path) {
            _ if has_chmod => now.mode() & 0o777,
            Some(&before) => before,
            None if executable => 0o777,
            None => 0o666,
        };
        Change::File { executable, mode: Some(mode) }
    }

    /// What has become of a path, or `None` if it is as it was laid out.
    fn change(&self, path: &str, now: &Metadata, has_chmod: bool) -> Option<Change> {
        let is_unchanged = match self.placed.get(path) {
            Some(Placed::Directory) => now.is_dir(),
            Some(Placed::FileOrLink(before)) => *before == Stamp::of(now),
            None => false,
        };
        if is_unchanged {
            return None;
        }
        if now.is_dir() {
            return Some(Change::Directory);
        }
        if now.is_file() {
            return Some(self.changed_file(path, now, has_chmod));
        }
        if let Ok(target) = fs::read_link(self.locate(path))
            && let Some(target) = target.to_str()
            && stays_inside(path, target)
        {
            return Some(Change::Link(target.to_owned()));
        }
        Some(Change::Special)
    }

    /// How the directory differs from what was laid out. Only an unconfined program `has_chmod`.
    pub(crate) fn changes(
        &self,
        has_chmod: bool,
        budget: &Budget,
    ) -> Result<BTreeMap<String, Change>> {
        let mut changes = BTreeMap::new();
        let mut pending = vec!["/".to_owned()];
        let mut missing: BTreeSet<_> = self.placed.keys().collect();
        while let Some(directory) = pending.pop() {
            let about = |error| Error::from(error).about(Printable(&directory));
            for entry in fs::read_dir(self.locate(&directory)).map_err(about)? {
                budget.check()?;
                let entry = entry.map_err(about)?;
                let name = entry.file_name();
                let now = entry.metadata().map_err(about)?;
                let name = name.to_str().ok_or_else(|| {
                    Error::fatal(format_args!("it made {name:?}, a name that is not UTF-8"))
                })?;
                let path = path::join(&directory, name);
                missing.remove(&path);
                if now.is_dir() {
                    pending.push(path.clone());
                }
                let Some(change) = self.change(&path, &now, has_chmod) else { continue };
                changes.insert(path, change);
                if changes.len() > MAX_ENTRIES {
                    return Err(Error::fatal(format_args!("it changed over {MAX_ENTRIES} files")));
                }
            }
        }
        changes.extend(missing.into_iter().map(|path| (path.clone(), Change::Removed)));
        Ok(changes)
    }

    /// Fails if it takes more of the disk than the budget has, or is too deep to tell.
    pub(super) fn check_size(&self, budget: &Budget) -> Result<()> {
        let mut used = 0;
        let mut pending = vec![self.base.clone()];
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let Ok(now) = entry.metadata() else { continue };
                used += (now.blocks() * STAT_BLOCK).max(MIN_FILE_SPACE);
                if now.is_dir() {
                    pending.push(entry.path());
                }
                if used > budget.limits().scratch {
                    return Err(budget.exceeded(Limit::Scratch).into());
                }
                if entry.path().as_os_str().len() > path::MAX_PATH {
                    return Err(Error::fatal("it made a path of over 4096 bytes"));
                }
                budget.check()?;
            }
        }
        Ok(())
    }
}

/// Removes a scratch directory. `remove_dir_all` recurses as deep as a program has chosen to nest, so
/// this moves each directory to the top before it empties it.
fn remove(base: &Path) -> io::Result<()> {
    let mut pending = vec![base.join("root"), base.join("home")];
    let mut moved = 0_u64;
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(&directory)? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
                continue;
            }
            moved += 1;
            let top = base.join(moved.to_string());
            fs::set_permissions(entry.path(), Permissions::from_mode(0o700))?;
            fs::rename(entry.path(), &top)?;
            pending.push(top);
        }
        fs::remove_dir(directory)?;
    }
    fs::remove_dir(base)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = remove(&self.base) {
            tracing::warn!(%error, path = %self.base.display(), "a scratch directory is left behind");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_that_cannot_lead_out_stays_inside() {
        for target in ["x", "./x/y", "../x", "../../x/", "."] {
            assert!(stays_inside("/a/b/link", target), "{target}");
        }
        for target in ["", "/etc/passwd", "../../../x", "x/../y", "../x/.."] {
            assert!(!stays_inside("/a/b/link", target), "{target}");
        }
    }

    #[test]
    fn no_link_is_followed_to_open_or_to_remove() {
        let outside = tempfile::tempdir().unwrap();
        let scratch = Scratch::new().unwrap();
        fs::write(outside.path().join("file"), "kept").unwrap();
        std::os::unix::fs::symlink(outside.path(), scratch.locate("/directory")).unwrap();
        std::os::unix::fs::symlink(outside.path().join("file"), scratch.locate("/file")).unwrap();
        assert!(scratch.open("/file").is_err() && scratch.open("/directory/file").is_err());
        let base = scratch.base.clone();
        drop(scratch);
        assert!(!base.exists() && outside.path().join("file").exists());
    }
}
