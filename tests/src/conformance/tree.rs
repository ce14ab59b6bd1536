//! What a script has done to the fixture.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::fixture_copy;

/// Stands for the checksum of a file whose bytes cannot be recorded.
const ANY_CONTENT: &str = "*";

/// The first bytes of gzip, bzip2, xz, Zstandard and zip. Two correct compressors give different bytes.
const COMPRESSED: [&[u8]; 5] = [b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK"];

type Descriptions = BTreeMap<String, String>;

/// The paths that differ from the fixture, each with what is there now: `file MODE CHECKSUM`,
/// `directory MODE`, `link TARGET`, `special` or `nothing`. In a recorded path, `?` may stand for a character
/// that is drawn at random.
#[derive(Default, Serialize, Deserialize)]
pub struct TreeChanges(Descriptions);

fn describe(path: &Path) -> String {
    let found = path.symlink_metadata().unwrap();
    let mode = found.permissions().mode() & 0o7777;
    if found.is_dir() {
        return format!("directory {mode:o}");
    }
    if found.is_symlink() {
        return format!("link {}", path.read_link().unwrap().display());
    }
    if !found.is_file() {
        return "special".to_owned();
    }
    // A user other than root cannot read a file of every mode.
    fs::set_permissions(path, fs::Permissions::from_mode(mode | 0o400)).unwrap();
    let content = fs::read(path).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    if COMPRESSED.iter().any(|start| content.starts_with(start)) {
        return format!("file {mode:o} {ANY_CONTENT}");
    }
    format!("file {mode:o} {:08x}", crc32fast::hash(&content))
}

fn describe_all(top: &Path) -> Descriptions {
    let mut all = Descriptions::new();
    let mut directories = vec![top.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let entry = entry.unwrap();
            let path = entry.path();
            all.insert(path.strip_prefix(top).unwrap().display().to_string(), describe(&path));
            if entry.file_type().unwrap().is_dir() {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
                directories.push(path);
            }
        }
    }
    all
}

/// The description of a file, with its checksum left open.
fn with_any_content(description: &str) -> Option<String> {
    let (mode, _) = description.strip_prefix("file ")?.split_once(' ')?;
    Some(format!("file {mode} {ANY_CONTENT}"))
}

fn fits(path: &str, pattern: &str) -> bool {
    let mut pairs = path.bytes().zip(pattern.bytes());
    path.len() == pattern.len() && pairs.all(|(byte, wanted)| wanted == b'?' || byte == wanted)
}

impl TreeChanges {
    /// How a copy of the fixture has been changed. This opens up the modes of its directories.
    pub fn of(directory: &Path) -> Self {
        static FIXTURE: LazyLock<Descriptions> =
            LazyLock::new(|| describe_all(fixture_copy().path()));

        let mut changes = describe_all(directory);
        for (path, before) in &*FIXTURE {
            let now = changes.entry(path.clone()).or_insert_with(|| "nothing".to_owned());
            if now == before {
                changes.remove(path);
            }
        }
        Self(changes)
    }

    /// Whether the fixture is as it was.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves open the content of each file that has come out differently in a second run, as an archive
    /// with times in it does.
    pub fn allow_for(&mut self, second: &Self) {
        for (path, description) in &mut self.0 {
            if second.0.get(path) != Some(description)
                && let Some(open) = with_any_content(description)
            {
                *description = open;
            }
        }
    }

    /// The changes of `left`, with one random name under each recorded path that it fits.
    fn with_recorded_names(&self, left: &Self) -> Descriptions {
        let mut renamed = left.0.clone();
        for pattern in
            self.0.keys().filter(|path| path.contains('?') && !left.0.contains_key(*path))
        {
            if let Some(path) = left.0.keys().find(|path| fits(path, pattern))
                && let Some(description) = renamed.remove(path)
            {
                renamed.insert(pattern.clone(), description);
            }
        }
        renamed
    }

    /// A line for each path at which `left` is not as these recorded changes say.
    pub fn differences(&self, left: &Self) -> Vec<String> {
        let left = self.with_recorded_names(left);
        let mut paths: Vec<&String> = self.0.keys().chain(left.keys()).collect();
        paths.sort();
        paths.dedup();
        let mut lines = Vec::new();
        for path in paths {
            let expected = self.0.get(path).map_or("as in the fixture", String::as_str);
            let found = left.get(path).map_or("as in the fixture", String::as_str);
            if expected != found && with_any_content(found).as_deref() != Some(expected) {
                lines.push(format!("{path}: expected {expected}, but found {found}"));
            }
        }
        lines
    }
}
