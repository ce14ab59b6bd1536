//! The checks on a mounted directory that need a look at the disk. None of them opens a file.
//!
//! A key costs a system call only if it has one of a few telling names, or its file has several.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use mirage_rules::fold;
use mirage_types::{Errno, Result, Stat};

use super::{HostPaths, registry::out_of_reach};

/// The longest short name of vfat and SMB, such as `PASSWO~1.TXT`.
const SHORT_NAME: usize = 12;

/// What a name may be, going by the name alone.
enum Suspect {
    /// An entry of a state directory.
    InState,
    /// An entry of a `MIRAGE_HOME`.
    InHome,
    /// A `MIRAGE_HOME`.
    Home,
    /// Holds the copies of a workspace's files that an added command works on.
    Scratch,
    /// A second name for a file, which no listing shows and so no rule fits.
    ShortName,
}

fn suspect(name: &str) -> Option<Suspect> {
    if name.contains('~') {
        let is_backup = !name.trim_end_matches('~').contains('~');
        let is_short = name.trim_end_matches(['.', ' ']).chars().count() <= SHORT_NAME;
        return (is_short && !is_backup).then_some(Suspect::ShortName);
    }
    // Every name of a search comes here, and most can be compared without being folded.
    let name = if name.is_ascii() { name.into() } else { fold(name) };
    let name = name.trim_end_matches(['.', ' ']);
    let is_one_of = |names: &[&str]| names.iter().any(|it| name.eq_ignore_ascii_case(it));
    let starts_with =
        |start: &str| name.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    if is_one_of(&["blobs", "cache", "locks", "secret-files", "spool"])
        || starts_with("metadata.sqlite")
    {
        Some(Suspect::InState)
    } else if is_one_of(&["history", "server.log", "server.pid", "server.sock"]) {
        Some(Suspect::InHome)
    } else if is_one_of(&[".mirage"]) {
        Some(Suspect::Home)
    } else {
        starts_with("mirage-run-").then_some(Suspect::Scratch)
    }
}

fn is_state_directory(directory: &Path) -> bool {
    let has = |name| directory.join(name).exists();
    has("blobs") && (has("spool") || (has("locks") && has("metadata.sqlite")))
}

/// Whether a directory finds something under a name that it does not list.
fn is_unlisted(directory: &Path, name: &str) -> bool {
    if fs::symlink_metadata(directory.join(name)).is_err() {
        return false;
    }
    let wanted = fold(name);
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    !entries.any(|entry| fold(&entry.file_name().to_string_lossy()) == wanted)
}

fn is_concealed_entry(directory: &Path, name: &str) -> bool {
    match suspect(name) {
        None => false,
        Some(Suspect::InState) => is_state_directory(directory),
        Some(Suspect::InHome) => is_state_directory(&directory.join("state")),
        Some(Suspect::Home) => is_state_directory(&directory.join(name).join("state")),
        Some(Suspect::Scratch) => env::temp_dir().canonicalize().is_ok_and(|it| it == directory),
        Some(Suspect::ShortName) => is_unlisted(directory, name),
    }
}

fn conceals(top: &Path, key: &str) -> bool {
    if !Screen::may_conceal(key) {
        return false;
    }
    let mut directory = top.to_owned();
    for name in key.split('/') {
        if is_concealed_entry(&directory, name) {
            return true;
        }
        directory.push(name);
    }
    false
}

/// The checks for one mounted directory. All but [`Screen::may_conceal`] block.
pub(crate) struct Screen {
    root: PathBuf,
    host: Arc<HostPaths>,
}

impl Screen {
    /// Refuses a directory that lies within the state of any Mirage.
    pub(crate) fn new(root: &Path, host: Arc<HostPaths>) -> Result<Self> {
        if conceals("/".as_ref(), root.to_string_lossy().trim_start_matches('/')) {
            return Err(out_of_reach());
        }
        Ok(Self { root: root.to_owned(), host })
    }

    /// Whether [`Screen::conceals`] has to look at the disk.
    pub(crate) fn may_conceal(key: &str) -> bool {
        key.split('/').any(|name| suspect(name).is_some())
    }

    /// Whether a key looks absent: it leads into the state of some Mirage, or through a short name.
    pub(crate) fn conceals(&self, key: &str) -> bool {
        conceals(&self.root, key)
    }

    /// Whether the last name of a key, which a listing has given, looks absent.
    pub(crate) fn conceals_listed(&self, directory: &str, name: &str) -> bool {
        !matches!(suspect(name), Some(Suspect::ShortName))
            && is_concealed_entry(&self.root.join(directory), name)
    }

    /// Refuses a key that may be neither opened nor changed.
    pub(crate) fn check(&self, key: &str) -> Result<()> {
        if self.conceals(key) {
            return Err(out_of_reach());
        }
        self.check_links(&self.root.join(key))
    }

    /// Refuses a file of the host that is private under another name.
    pub(crate) fn check_links(&self, path: &Path) -> Result<()> {
        if let Ok(file) = fs::symlink_metadata(path)
            && self.host.hard_links.is_private(&file)?
        {
            return Err(
                Errno::AccessDenied.because("it is a hard link to one of Mirage's own files")
            );
        }
        Ok(())
    }

    /// As [`Screen::check`], but cheaper, for a file whose metadata is at hand.
    pub(crate) fn may_open(&self, key: &str, stat: &Stat) -> bool {
        if stat.links > 1 { self.check(key).is_ok() } else { !self.conceals(key) }
    }
}
