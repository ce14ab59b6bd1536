//! Opening and describing what lies below the root, without following a link.

use std::{
    ffi::OsStr,
    io,
    os::fd::{AsFd, OwnedFd},
    path::{Component, Path},
    sync::Arc,
};

use jiff::Timestamp;
use mirage_types::{Errno, Error, Kind, Result, Stat, path};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::version;
use crate::{Found, source::check_key};

/// Opens a directory to list, lock or flush it.
pub(super) const LIST: OFlags =
    OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Opens a directory only to name its entries, which needs no right to read it.
#[cfg(target_os = "linux")]
pub(super) const SEARCH: OFlags = LIST.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
pub(super) const SEARCH: OFlags = LIST;

/// The mounted directory. It is opened anew for each call, so it may be removed and made again.
#[derive(Clone)]
pub(super) struct Root(Arc<Path>);

impl Root {
    pub(super) fn new(path: &Path) -> Self {
        Self(path.into())
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Opens the directory `key`. A link on the way is `ENOTDIR`, like any other file.
    pub(super) fn open(&self, key: &str, flags: OFlags) -> Result<OwnedFd> {
        check_key(key)?;
        let path = if key.is_empty() { self.0.to_path_buf() } else { self.0.join(key) };
        #[cfg(target_os = "linux")]
        match fs::openat2(fs::CWD, &path, flags, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
            // An old kernel, a sandbox that filters the call, or a path too long to pass at once.
            Err(rustix::io::Errno::NOSYS | rustix::io::Errno::PERM) => {}
            Err(rustix::io::Errno::NAMETOOLONG) => {}
            opened => return opened.map_err(not_a_directory),
        }
        open_name_by_name(&path, flags)
    }

    pub(super) fn lookup(&self, key: &str) -> Result<Found> {
        check_key(key)?;
        if key.is_empty() {
            return Ok(Found::At(describe(&fs::fstat(self.open("", SEARCH)?).map_err(os)?)));
        }
        // Step back from the whole key until the directory above it opens.
        let mut prefix = key;
        while !prefix.is_empty() {
            let (parent, name) = path::split(prefix);
            match self.open(parent, SEARCH) {
                Ok(directory) => {
                    return Ok(match entry(&directory, name)? {
                        Some(stat) if prefix.len() == key.len() => Found::At(stat),
                        Some(stat) if !stat.is_dir() => {
                            Found::Blocked { length: prefix.len(), stat }
                        }
                        _ => Found::Nothing,
                    });
                }
                Err(error) if error.errno() == Errno::NotADirectory => prefix = parent,
                Err(error) if error.errno() == Errno::NotFound => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Found::Nothing)
    }

    /// Implements [`Backend::lookup_many`](crate::Backend::lookup_many). Neighbours share their directory.
    pub(super) fn lookup_many(&self, keys: &[String]) -> Vec<Option<Found>> {
        let mut all = Vec::with_capacity(keys.len());
        for neighbours in keys.chunk_by(|a, b| path::split(a).0 == path::split(b).0) {
            let directory = self.open(path::split(&neighbours[0]).0, SEARCH);
            for key in neighbours {
                let found = match &directory {
                    Ok(directory) if !key.is_empty() && check_key(key).is_ok() => {
                        let stat = entry(directory, path::split(key).1);
                        stat.map(|stat| stat.map_or(Found::Nothing, Found::At))
                    }
                    _ => self.lookup(key),
                };
                all.push(found.ok());
            }
        }
        all
    }
}

fn open_name_by_name(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let mut directory = fs::open("/", SEARCH, Mode::empty()).map_err(os)?;
    for name in path.components().filter(|name| *name != Component::RootDir) {
        directory = subdirectory(&directory, name.as_os_str(), SEARCH)?;
    }
    subdirectory(&directory, ".", flags)
}

/// Opens an entry that is a directory.
pub(super) fn subdirectory(
    parent: &OwnedFd,
    name: impl AsRef<OsStr>,
    flags: OFlags,
) -> Result<OwnedFd> {
    fs::openat(parent, name.as_ref(), flags, Mode::empty()).map_err(not_a_directory)
}

/// Opens an entry for reading. Should it have just become a FIFO, this does not wait for a writer.
pub(super) fn open_file(directory: &OwnedFd, name: &str) -> Result<std::fs::File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(fs::openat(directory, name, flags, Mode::empty()).map_err(os)?.into())
}

fn not_a_directory(errno: rustix::io::Errno) -> Error {
    if errno == rustix::io::Errno::LOOP { Errno::NotADirectory.into() } else { os(errno) }
}

pub(super) fn os(errno: rustix::io::Errno) -> Error {
    io::Error::from(errno).into()
}

/// The metadata of an entry, if there is one.
pub(super) fn entry(directory: &OwnedFd, name: &str) -> Result<Option<Stat>> {
    let described = fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).and_then(|raw| {
        let mut stat = describe(&raw);
        if stat.kind == Kind::Symlink {
            let target = fs::readlinkat(directory, name, Vec::new())?;
            stat.target = Some(target.into_string().map_err(|_| rustix::io::Errno::ILSEQ)?);
        }
        Ok(stat)
    });
    match described {
        Ok(stat) => Ok(Some(stat)),
        // The second is a link that was replaced between the two calls.
        Err(rustix::io::Errno::NOENT | rustix::io::Errno::INVAL) => Ok(None),
        Err(errno) => Err(os(errno)),
    }
}

/// The metadata of an open file.
pub(super) fn stat_of(file: impl AsFd) -> Result<Stat> {
    Ok(describe(&fs::fstat(file).map_err(os)?))
}

#[allow(clippy::unnecessary_cast, reason = "the widths of these fields differ between platforms")]
pub(super) fn describe(raw: &fs::Stat) -> Stat {
    let kind = match FileType::from_raw_mode(raw.st_mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Device,
    };
    Stat {
        kind,
        size: Some(raw.st_size as u64),
        modified: Timestamp::from_nanosecond(version::modified(raw)).ok(),
        changed: Timestamp::from_nanosecond(version::changed(raw)).ok(),
        mode: raw.st_mode as u32 & 0o7777,
        version: (kind != Kind::Directory).then(|| version::of(raw)),
        id: raw.st_ino as u64 ^ (raw.st_dev as u64).rotate_left(40),
        links: raw.st_nlink as u32,
        target: None,
    }
}

/// Starts blocking work at once, and gives a future for its result.
pub(super) fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send + 'static {
    let task = tokio::task::spawn_blocking(work);
    async { task.await.map_err(|error| Errno::Io.because(error))? }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_way_also_refuses_a_link() {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("real/below")).unwrap();
        std::os::unix::fs::symlink("real", top.join("link")).unwrap();
        assert!(open_name_by_name(&top.join("real/below"), LIST).is_ok());
        for path in ["link", "link/below"] {
            let error = open_name_by_name(&top.join(path), LIST).unwrap_err();
            assert_eq!(error.errno(), Errno::NotADirectory);
        }
    }
}
