//! What of the host a confined program may read.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::scratch::PREFIX;

/// The system's directories within each of `/`, `/usr` and `/usr/local`. `etc` and `var` are not among them.
const SYSTEM: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];

/// The prefixes of the names in `/etc` that libraries and interpreters need, and that hold no secret.
const SETTINGS: [&str; 13] = [
    "ld.so.",
    "ld-musl",
    "localtime",
    "timezone",
    "locale.alias",
    "mime.types",
    "magic",
    "fonts",
    "python3",
    "perl",
    "java",
    "ImageMagick",
    "papersize",
];

const FILES: [&str; 4] = ["/etc/ssl/openssl.cnf", "/dev/zero", "/dev/random", "/dev/urandom"];

fn children(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

fn is_needed_setting(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    SETTINGS.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// The system's directories, and the few files of `/etc` and `/dev` that programs need.
pub(crate) fn system_files() -> impl Iterator<Item = PathBuf> {
    let tops = ["/", "/usr", "/usr/local"].into_iter();
    let directories = tops.flat_map(|top| SYSTEM.map(|name| Path::new(top).join(name)));
    let settings = children(Path::new("/etc")).filter(is_needed_setting).map(|entry| entry.path());
    directories.chain(settings).chain(FILES.map(PathBuf::from))
}

/// Whether a path is in the scratch directory of any run.
fn is_scratch(path: &Path, temporary: &Path) -> bool {
    let Ok(below) = path.strip_prefix(temporary) else { return false };
    below.as_os_str().as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// The system's files and `more`, less `private`, `/proc` and all scratch directories.
///
/// Landlock only grants, and a grant covers all that is below it. So a directory that holds something
/// private is replaced by its other entries, and cannot itself be listed.
pub(super) fn readable(more: &[PathBuf], private: &[PathBuf]) -> Vec<PathBuf> {
    let real = |path: PathBuf| path.canonicalize().ok();
    let private: Vec<_> =
        private.iter().cloned().chain(["/proc".into()]).filter_map(real).collect();
    let temporary = real(env::temp_dir()).unwrap_or_default();
    let mut pending: Vec<_> = system_files().chain(more.iter().cloned()).filter_map(real).collect();
    let mut granted = Vec::new();
    while let Some(path) = pending.pop() {
        if is_scratch(&path, &temporary) || private.iter().any(|secret| path.starts_with(secret)) {
            continue;
        }
        let holds_private =
            private.iter().any(|secret| secret.starts_with(&path)) || temporary.starts_with(&path);
        if !holds_private {
            granted.push(path);
            continue;
        }
        for entry in children(&path) {
            // A grant for a link would be one for its target, which has not been checked.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                pending.push(entry.path());
            }
        }
    }
    granted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_private_is_cut_out_of_a_readable_directory() {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        for name in ["a/state/blobs", "a/tools", "b"] {
            fs::create_dir_all(top.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(top.join("a/state"), top.join("a/link")).unwrap();
        let more = [top.clone(), top.join("a/link/blobs"), "/proc/self".into()];
        let mut granted = readable(&more, &[top.join("a/state")]);
        granted.retain(|path| path.starts_with(&top) || path.starts_with("/proc"));
        granted.sort();
        assert_eq!(granted, [top.join("a/tools"), top.join("b")]);
    }
}
