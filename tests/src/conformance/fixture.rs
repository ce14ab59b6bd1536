//! The files that a case starts with, and running a script on them with the machine's own tools.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use bytes::Bytes;

use crate::{Output, Scratch, closed_endpoint, isolate, output_within};

/// Far more than any script needs, even from a debug build on a busy machine.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance")
}

/// The path and content of each file that a case starts with.
pub fn fixture() -> &'static [(String, Bytes)] {
    static FILES: LazyLock<Vec<(String, Bytes)>> =
        LazyLock::new(|| files_below(&folder().join("fixture")));
    &FILES
}

/// A fresh copy of the fixture, with the modes that the cases were recorded with.
pub fn fixture_copy() -> Scratch {
    let copy = Scratch::default();
    for (name, content) in fixture() {
        let file = copy.write(name, content);
        let inside = file.ancestors().take_while(|path| path.starts_with(copy.path()));
        for (height, path) in inside.enumerate() {
            let mode = if height == 0 { 0o644 } else { 0o755 };
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
    }
    copy
}

/// Runs a script with the machine's own bash and tools, in `directory`.
pub fn real_bash(directory: &Path, script: &str) -> Output {
    let mut bash = Command::new("bash");
    isolate(&mut bash, directory, &closed_endpoint()).current_dir(directory).args(["-c", script]);
    output_within(&mut bash, b"", TIME_LIMIT).unwrap_or_else(|| panic!("bash hangs on:\n{script}"))
}

/// The relative path and content of each file below a directory, in order.
pub fn files_below(directory: &Path) -> Vec<(String, Bytes)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let below = files_below(&entry.path()).into_iter();
            files.extend(below.map(|(path, content)| (format!("{name}/{path}"), content)));
        } else {
            files.push((name, fs::read(entry.path()).unwrap().into()));
        }
    }
    files.sort();
    files
}
