//! The other paths at which this machine's mounts show a file.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// macOS shows what is here at `/` too.
const DATA_VOLUME: &str = "/System/Volumes/Data";

/// A line of `/proc/self/mountinfo`, which `proc_pid_mountinfo(5)` describes.
struct HostMount {
    /// Names the filesystem.
    device: Vec<u8>,
    /// The path within that filesystem which the mount shows.
    root: PathBuf,
    /// Where it shows it.
    point: PathBuf,
}

/// This machine's mounts, oldest first. Only Linux has bind mounts, and elsewhere it is empty.
pub(super) struct BindMounts(Vec<HostMount>);

/// Reads a path in which spaces, tabs, newlines and backslashes are written as `\040` and so on.
fn unescape(mut text: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let digits = rest.get(..3).and_then(|digits| str::from_utf8(digits).ok());
        match digits.and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) if first == b'\\' => {
                bytes.push(byte);
                text = &rest[3..];
            }
            _ => {
                bytes.push(first);
                text = rest;
            }
        }
    }
    OsString::from_vec(bytes).into()
}

/// `path` with its start `from` replaced by `to`, if it has that start.
fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(from).ok()?;
    Some(to.components().chain(rest.components()).collect())
}

impl BindMounts {
    pub(super) fn read() -> Self {
        Self::parse(&fs::read("/proc/self/mountinfo").unwrap_or_default())
    }

    fn parse(text: &[u8]) -> Self {
        let mut mounts = Vec::new();
        for line in text.split(|&byte| byte == b'\n') {
            let columns: Vec<_> = line.split(|&byte| byte == b' ').collect();
            if let [_, _, device, root, point, ..] = columns[..] {
                mounts.push(HostMount {
                    device: device.to_vec(),
                    root: unescape(root),
                    point: unescape(point),
                });
            }
        }
        Self(mounts)
    }

    /// Every path that shows `path` or a part of it, itself included.
    pub(super) fn aliases(&self, path: &Path) -> Vec<PathBuf> {
        let mut aliases = vec![path.to_owned()];
        if cfg!(target_os = "macos") {
            aliases.extend(rebase(path, DATA_VOLUME.as_ref(), "/".as_ref()));
            aliases.extend(rebase(path, "/".as_ref(), DATA_VOLUME.as_ref()));
        }
        let above = self.0.iter().filter(|mount| path.starts_with(&mount.point));
        if let Some(holder) = above.max_by_key(|mount| mount.point.as_os_str().len())
            && let Some(within) = rebase(path, &holder.point, &holder.root)
        {
            aliases.extend(self.showing(&holder.device, &within));
        }
        for below in self.0.iter().filter(|mount| mount.point.starts_with(path)) {
            aliases.extend(self.showing(&below.device, &below.root));
        }
        aliases
    }

    /// Where a path within a filesystem, or a part of it, is shown.
    fn showing(&self, device: &[u8], within: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for mount in self.0.iter().filter(|mount| mount.device == device) {
            if mount.root.starts_with(within) {
                paths.push(mount.point.clone());
            } else {
                paths.extend(rebase(within, &mount.root, &mount.point));
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_through_mounts_above_within_and_below_it() {
        let table = BindMounts::parse(
            b"1 0 8:1 / / rw - ext4 /dev/a rw\n\
              2 1 8:1 /var /mnt/all\\040var rw - ext4 /dev/a rw\n\
              3 1 8:1 /var/state/blobs /mnt/part rw - ext4 /dev/a rw\n\
              4 1 8:1 /var/other /mnt/other rw - ext4 /dev/a rw\n\
              5 1 8:2 /fast /var/state/cache rw - ext4 /dev/b rw\n\
              6 1 8:2 / /ssd rw - ext4 /dev/b rw\n",
        );
        let aliases = table.aliases("/var/state".as_ref());
        for alias in ["/var/state", "/mnt/all var/state", "/mnt/part", "/ssd/fast"] {
            assert!(aliases.contains(&alias.into()), "{alias}");
        }
        for other in ["/mnt/other", "/ssd", "/"] {
            assert!(!aliases.contains(&other.into()), "{other}");
        }
    }
}
