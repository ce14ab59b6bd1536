//! Noticing that a file of secrets has been replaced.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A file's inode, its size, and the second and nanosecond of its last change.
type Stamp = (u64, u64, i64, i64);

/// Some files as they were at one moment.
#[derive(Debug, Default)]
pub struct FileStamps(Vec<(PathBuf, Option<Stamp>)>);

/// A file that is missing or empty has none: it may be in the middle of being replaced.
fn stamp(path: &Path) -> Option<Stamp> {
    let found = path.metadata().ok().filter(|found| found.len() > 0)?;
    Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

impl FileStamps {
    /// Looks at the files now. Do so before reading them.
    pub fn of(paths: Vec<PathBuf>) -> Self {
        let with_stamp = |path: PathBuf| {
            let stamp = stamp(&path);
            (path, stamp)
        };
        Self(paths.into_iter().map(with_stamp).collect())
    }

    /// Whether any of them has new content.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, old)| stamp(path).is_some_and(|new| Some(new) != *old))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_changed_only_once_its_new_content_is_there() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("token");
        std::fs::write(&file, "old").unwrap();
        let stamps = FileStamps::of(vec![file.clone()]);
        assert!(!stamps.have_changed());
        std::fs::write(&file, "").unwrap();
        assert!(!stamps.have_changed());
        std::fs::write(&file, "newer").unwrap();
        assert!(stamps.have_changed());
    }
}
