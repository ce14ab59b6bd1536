//! What of the host a confined program may read.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::scratch::PREFIX;

/// Of each of `/`, `/usr` and `/usr/local`. No `etc` or `var` is among them.
const SYSTEM: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];

/// How the names in `/etc` start that libraries and interpreters need, and that hold no secret.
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

/// The system's directories, and the few files of `/etc` and `/dev` that programs need.
pub(crate) fn system_files() -> impl Iterator<Item = PathBuf> {
    let tops = ["/", "/usr", "/usr/local"].into_iter();
    let is_needed = |entry: &fs::DirEntry| {
        SETTINGS.iter().any(|it| entry.file_name().as_encoded_bytes().starts_with(it.as_bytes()))
    };
    tops.flat_map(|top| SYSTEM.map(|name| Path::new(top).join(name)))
        .chain(children(Path::new("/etc")).filter(is_needed).map(|entry| entry.path()))
        .chain(FILES.map(PathBuf::from))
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
    let is_scratch = |path: &Path| {
        let below = path.strip_prefix(&temporary).map(|it| it.as_os_str().as_encoded_bytes());
        below.is_ok_and(|below| below.starts_with(PREFIX.as_bytes()))
    };
    let mut rest: Vec<_> = system_files().chain(more.iter().cloned()).filter_map(real).collect();
    let mut granted = Vec::new();
    while let Some(path) = rest.pop() {
        if is_scratch(&path) || private.iter().any(|it| path.starts_with(it)) {
            continue;
        }
        if private.iter().chain([&temporary]).any(|it| it.starts_with(&path)) {
            let is_own = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| !it.is_symlink());
            rest.extend(children(&path).filter(is_own).map(|entry| entry.path()));
        } else {
            granted.push(path);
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
