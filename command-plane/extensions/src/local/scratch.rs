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
    let names = target.split('/').filter(|name| !matches!(*name, "" | "."));
    let ups = names.clone().take_while(|name| *name == "..").count();
    let is_relative = !target.is_empty() && !target.starts_with('/');
    is_relative && ups < path.matches('/').count() && names.skip(ups).all(|name| name != "..")
}

/// A file's identity, size, and times of change.
type Mark = (u64, u64, [i64; 4]);

fn mark(it: &Metadata) -> Mark {
    (it.ino(), it.len(), [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()])
}

pub(crate) fn too_large(most: u64) -> Error {
    Errno::FileTooLarge
        .because(format_args!("larger than max_file_size, which is {most} bytes"))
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

/// It is removed when it is dropped. Paths are the workspace's, and are normal.
pub(crate) struct Scratch {
    base: PathBuf,
    /// What stands for the workspace's `/`.
    pub(super) root: PathBuf,
    /// The program's `HOME` and `TMPDIR`.
    pub(super) home: PathBuf,
    /// What was laid out. A directory has no mark.
    placed: BTreeMap<String, Option<Mark>>,
    /// The modes of the files among those.
    modes: BTreeMap<String, u32>,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let base = private_directory().map_err(|it| Error::from(it).about("scratch directory"))?;
        let base = base.keep().canonicalize()?;
        let root = base.join("root");
        let home = base.join("home");
        let scratch = Self { base, root, home, placed: BTreeMap::new(), modes: BTreeMap::new() };
        fs::create_dir(&scratch.root).and_then(|()| fs::create_dir(&scratch.home))?;
        Ok(scratch)
    }

    pub(super) fn locate(&self, path: &str) -> PathBuf {
        match path.trim_start_matches('/') {
            "" => self.root.clone(),
            below => self.root.join(below),
        }
    }

    /// Makes a directory, and those above it.
    pub(crate) fn directory(&mut self, path: &str) -> Result<()> {
        if path != "/" && self.placed.get(path) != Some(&None) {
            fs::create_dir_all(self.locate(path))?;
            let made = path::ancestors(path).filter(|it| *it != "/");
            self.placed.extend(made.map(|it| (it.to_owned(), None)));
        }
        Ok(())
    }

    /// Makes an empty file. Call [`Scratch::seal`] once it is filled.
    pub(crate) fn create(&mut self, path: &str, mode: u32) -> Result<File> {
        self.directory(path::split(path).0)?;
        let file = File::create_new(self.locate(path))?;
        file.set_permissions(Permissions::from_mode(mode_of_copy(mode)))?;
        self.modes.insert(path.to_owned(), mode_of_copy(mode));
        Ok(file)
    }

    /// Makes a link, in the place of a file if one is there. Nothing else is laid out after one.
    pub(crate) fn link(&mut self, path: &str, target: &str) -> Result<()> {
        let above = path::split(path).0;
        let is_in_directory = above == "/" || self.placed.get(above) == Some(&None);
        if !is_in_directory || !stays_inside(path, target) {
            return Err(Errno::Invalid.because("a link that could lead out of the copy").into());
        }
        let copy = self.locate(path);
        if self.placed.contains_key(path) {
            fs::remove_file(&copy)?;
        }
        std::os::unix::fs::symlink(target, &copy)?;
        self.placed.insert(path.to_owned(), Some(mark(&copy.symlink_metadata()?)));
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

    /// Takes a file as it is now for unchanged.
    pub(crate) fn seal(&mut self, path: &str, file: File, time: Option<Timestamp>) -> Result<()> {
        // The kernel's clock moves in ticks, and a write in this one must still show.
        let latest = SystemTime::now() - Duration::from_millis(50);
        file.set_modified(
            time.and_then(|it| it.try_into().ok()).map_or(latest, |time| latest.min(time)),
        )?;
        self.placed.insert(path.to_owned(), Some(mark(&file.metadata()?)));
        Ok(())
    }

    /// Opens a regular file, following no link on the way to it.
    pub(crate) fn open(&self, path: &str) -> Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let step =
            |at: File, name| rustix::fs::openat(at, name, flags, Mode::empty()).map(File::from);
        let file = path.split('/').skip(1).try_fold(File::open(&self.root)?, step);
        let file = file.map_err(io::Error::from)?;
        match file.metadata()?.is_file() {
            true => Ok(file),
            false => Err(Errno::Invalid.because("not a regular file").into()),
        }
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

    /// How the directory differs from what was laid out. Only an unconfined program `has_chmod`.
    pub(crate) fn changes(
        &self,
        has_chmod: bool,
        budget: &Budget,
    ) -> Result<BTreeMap<String, Change>> {
        let mut changes = BTreeMap::new();
        let mut rest = vec!["/".to_owned()];
        let mut missing: BTreeSet<_> = self.placed.keys().collect();
        while let Some(directory) = rest.pop() {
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
                rest.extend(now.is_dir().then(|| path.clone()));
                let change = match self.placed.get(&path) {
                    Some(None) if now.is_dir() => continue,
                    Some(Some(before)) if *before == mark(&now) => continue,
                    _ if now.is_dir() => Change::Directory,
                    _ if now.is_file() => self.changed_file(&path, &now, has_chmod),
                    _ => match fs::read_link(entry.path()).as_ref().map(|it| it.to_str()) {
                        Ok(Some(target)) if stays_inside(&path, target) => {
                            Change::Link(target.to_owned())
                        }
                        _ => Change::Special,
                    },
                };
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
        let mut rest = vec![self.base.clone()];
        while let Some(directory) = rest.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let Ok(now) = entry.metadata() else { continue };
                used += (now.blocks() * 512).max(4096);
                rest.extend(now.is_dir().then(|| entry.path()));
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

/// `remove_dir_all` recurses, and a program chooses the depth. So each directory is moved to the top.
fn remove(base: &Path) -> io::Result<()> {
    let mut rest = vec![base.join("root"), base.join("home")];
    let mut moved = 0_u64;
    while let Some(directory) = rest.pop() {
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
            rest.push(top);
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
