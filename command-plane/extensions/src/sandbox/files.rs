//! The host's files that programs see, as the shell sees them. So a path in a traceback can be read.

use std::{
    fs::{self, File, Metadata},
    io::{Read, Seek, SeekFrom},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_runtime::{
    CHUNK, CreateOptions, Entry, Errno, FileSystem, Kind, OpenMode, Opened, Range, Result, Sink,
    Stat, Views, Walk, WalkItem, Writer, path,
};

use super::Sandboxes;

/// A script's files, and beside them the host's. Links in those are always followed.
#[derive(Clone)]
pub(super) struct HostFiles {
    pub(super) inner: Arc<dyn FileSystem>,
    pub(super) sandboxes: Arc<Sandboxes>,
}

/// What a walk or a `stat` shows of a file, if programs could read it.
fn describe(found: &Metadata) -> Option<Stat> {
    let kind = if found.is_dir() {
        Kind::Directory
    } else if found.is_file() {
        Kind::File
    } else {
        return None;
    };
    // Root's programs run as nobody.
    if rustix::process::geteuid().is_root() && found.mode() & 0o004 == 0 {
        return None;
    }
    Some(Stat {
        size: Some(found.len()),
        modified: found.modified().ok().and_then(|time| time.try_into().ok()),
        mode: found.mode() & 0o7777,
        id: found.ino(),
        ..Stat::of(kind)
    })
}

/// An entry of one of the host's directories.
struct Child {
    item: WalkItem,
    /// Its real path, if a walk goes on into it.
    directory: Option<PathBuf>,
}

impl HostFiles {
    /// The real path and the description of the host's file at `given`, if programs see one there.
    fn locate(&self, given: &str) -> Option<(PathBuf, Stat)> {
        if !self.may_affect_reading(given) {
            return None;
        }
        let real = self.sandboxes.host().resolve(path::normalize(given).as_ref())?;
        let stat = describe(&fs::metadata(&real).ok()?)?;
        Some((real, stat))
    }

    /// The entries of one directory, last first.
    fn children(&self, real: &Path, above: &str) -> Vec<Child> {
        let mut children = Vec::new();
        for entry in fs::read_dir(real).into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            let Ok(real) = entry.path().canonicalize() else { continue };
            let Ok(found) = fs::metadata(&real) else { continue };
            let Some(stat) = describe(&found) else { continue };
            if !self.sandboxes.host().shows(&real) {
                continue;
            }
            // A link to a directory is not entered, so a walk cannot go round in circles.
            let is_entered = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let item = WalkItem { path: path::join(above, &name), stat: Ok(stat) };
            children.push(Child { item, directory: is_entered.then_some(real) });
        }
        children.sort_by_cached_key(|child| std::cmp::Reverse(child.item.sort_key()));
        children
    }
}

impl Views for HostFiles {
    const REFUSAL: &'static str = "the host's files cannot be changed";

    fn stored(&self) -> &dyn FileSystem {
        &*self.inner
    }

    fn prepare(&self) {
        self.sandboxes.store_writes();
    }

    fn may_affect_reading(&self, given: &str) -> bool {
        let mounts = &self.inner.info().mounts;
        !mounts.iter().any(|mount| path::below(&mount.prefix, given).is_some())
    }

    fn find(&self, given: &str) -> Result<Option<Entry>> {
        Ok(self.locate(given).map(|(_, stat)| Entry { path: path::normalize(given), stat }))
    }

    fn walk(&self, given: &str, max_depth: Option<u32>) -> Result<Option<Walk>> {
        let Some((real, stat)) = self.locate(given) else { return Ok(None) };
        if !stat.is_dir() {
            return Err(Errno::NotADirectory.into());
        }
        let max_depth = max_depth.map_or(usize::MAX, |depth| depth as usize);
        let mut pending = if max_depth == 0 { Vec::new() } else { self.children(&real, "") };
        let files = self.clone();
        Ok(Some(Box::new(std::iter::from_fn(move || {
            let Child { item, directory } = pending.pop()?;
            if let Some(real) = directory
                && item.path.split('/').count() < max_depth
            {
                pending.extend(files.children(&real, &item.path));
            }
            Some(Ok(item))
        }))))
    }

    fn read(&self, given: &str, range: Range) -> Result<Option<Opened>> {
        let Some((real, stat)) = self.locate(given) else { return Ok(None) };
        if stat.is_dir() {
            return Err(Errno::IsADirectory.into());
        }
        let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW).open(real)?;
        let wanted = range.within(stat.size.unwrap_or(0));
        file.seek(SeekFrom::Start(wanted.start))?;
        let mut rest = file.take(wanted.end - wanted.start);
        let source = move || {
            let mut bytes = Vec::new();
            (&mut rest).take(CHUNK as u64).read_to_end(&mut bytes)?;
            Ok(if bytes.is_empty() { None } else { Some(bytes.into()) })
        };
        Ok(Some(Opened { stat, source: Box::new(source) }))
    }

    fn open(&self, given: &str, _: OpenMode, _: u32) -> Result<Option<Writer>> {
        self.check_overwrite(given)?;
        Ok(None)
    }

    fn create(&self, given: &str, _: &CreateOptions, _: u32) -> Result<Option<Box<dyn Sink>>> {
        self.check_overwrite(given)?;
        Ok(None)
    }

    fn check_overwrite(&self, given: &str) -> Result<()> {
        match self.locate(given) {
            Some(_) => Err(Errno::ReadOnly.into()),
            None => Ok(()),
        }
    }
}
