//! How much room a script has, for `df` and `stat -f`.
//!
//! Sources do not say how much room they have. What limits a script is the workspace's quota, which
//! all mounts share.

use mirage_runtime::{Files, Result};
use mirage_types::{ChangeKind, Mode, MountInfo};

use crate::files::metadata::mount_of;

pub(super) const SHARED_QUOTA: &str = "A mount's size is the workspace's quota, which all mounts share, and the use is the unsynced bytes.";
pub(super) const NO_INODES: &str = "Inodes are not counted, so their numbers are 0.";

#[derive(Clone, Copy)]
pub(super) struct Space {
    pub size: u64,
    pub used: u64,
}

impl Space {
    pub fn measure(files: &Files) -> Result<Self> {
        let changes = files.system().status(Vec::new())?;
        let stored = changes.iter().filter(|change| change.change != ChangeKind::Deleted);
        let used = stored.map(|change| change.size).sum();
        Ok(Self { size: files.system().info().quota, used })
    }

    pub fn free(self) -> u64 {
        self.size.saturating_sub(self.used)
    }

    /// How much may still be written to `mount`.
    pub fn available(self, mount: &MountInfo) -> u64 {
        if mount.mode == Mode::Read { 0 } else { self.free() }
    }

    pub fn percent_used(self) -> u64 {
        self.used.saturating_mul(100).div_ceil(self.size.max(1))
    }
}

/// The mount that stores the real path `real`, with its device number. The directories above the
/// mounts belong to the workspace, as `/tmp` does.
pub(super) fn storage_of<'a>(files: &'a Files, real: &str) -> Option<(u64, &'a MountInfo)> {
    mount_of(files, real).or_else(|| mount_of(files, "/tmp"))
}
