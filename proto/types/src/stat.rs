//! What is known about a file, and the words for asking.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;

/// What a name stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A regular file.
    #[default]
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// One of a script's `/dev` files, or a special file in a local directory, which cannot be read.
    Device,
    /// A pipe between two commands.
    Pipe,
}

/// A file's metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    /// What the name stands for.
    pub kind: Kind,
    /// The length in bytes. Some sources do not know it until the file is read.
    pub size: Option<u64>,
    /// When the content last changed, if the source says.
    pub modified: Option<Timestamp>,
    /// When the content, the mode or the time last changed, if the source says. Nobody can set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<Timestamp>,
    /// The permission bits, such as `0o644`.
    pub mode: u32,
    /// An opaque token that changes with the content, if the source has one.
    pub version: Option<String>,
    /// The inode number: two names with the same id are the same file.
    pub id: u64,
    /// How many names the file has.
    pub links: u32,
    /// Where a symbolic link points.
    pub target: Option<String>,
}

impl Stat {
    /// The metadata of something that has only a kind, with the usual mode for that kind.
    pub fn of(kind: Kind) -> Self {
        let mode = match kind {
            Kind::File => 0o644,
            Kind::Directory => 0o755,
            Kind::Symlink => 0o777,
            Kind::Device => 0o666,
            Kind::Pipe => 0o600,
        };
        Self { kind, size: (kind != Kind::File).then_some(0), mode, links: 1, ..Self::default() }
    }

    /// What the version of content that is only staged starts with.
    pub const STAGED: &str = "staged-";

    /// Whether its content is only staged.
    pub fn is_staged(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.starts_with(Self::STAGED))
    }

    /// Whether it is a directory.
    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }
}

/// A file that was found, and its metadata.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// From a listing or a walk, relative to the directory asked for. From a stat, the absolute path
    /// with every link resolved.
    pub path: String,
    /// Its metadata.
    pub stat: Stat,
}

/// One step of a walk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WalkItem {
    /// Relative to the directory being walked.
    pub path: String,
    /// Its metadata, links not followed; or why what is below this path could not be listed.
    pub stat: Result<Stat>,
}

impl WalkItem {
    /// Orders the items of a walk. The failure to list a directory sorts with that directory.
    pub fn sort_key(&self) -> String {
        match &self.stat {
            Ok(stat) if !stat.is_dir() => self.path.clone(),
            _ => format!("{}/", self.path),
        }
    }
}

/// What a caller has just found at a path. It can save a question to the source, and is never needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    /// The path names nothing.
    Nothing,
    /// It names this.
    At(Stat),
}

/// How far a walk goes, and what can make it cheaper.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WalkOptions {
    /// How many levels to go down; 1 lists the directory.
    pub max_depth: Option<u32>,
    /// What the caller has just found there.
    pub seen: Option<Seen>,
    /// Of a regular file, only the kind is needed.
    pub kinds_only: bool,
    /// Nobody will act on what it finds, so the workspace does not remember which names were absent.
    pub peek: bool,
}

/// Whether a symbolic link at the end of a path is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// Use what the link points to, as `stat(2)` does.
    Yes,
    /// Use the link itself, as `lstat(2)` does.
    No,
}

/// Which bytes of a file to read. A range past the end gives fewer bytes, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Range {
    /// From this offset to the end.
    From(u64),
    /// At most `length` bytes from `offset`.
    Span {
        /// The first byte.
        offset: u64,
        /// How many bytes.
        length: u64,
    },
    /// The last so many bytes.
    Last(u64),
}

impl Range {
    /// The whole file.
    pub const ALL: Self = Self::From(0);

    /// The offsets that it covers in a file of `size` bytes.
    pub fn within(self, size: u64) -> std::ops::Range<u64> {
        match self {
            Self::From(offset) => offset.min(size)..size,
            Self::Span { offset, length } => {
                offset.min(size)..offset.saturating_add(length).min(size)
            }
            Self::Last(length) => size.saturating_sub(length)..size,
        }
    }
}

/// Metadata to change. What is `None` stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The permission bits.
    pub mode: Option<u32>,
    /// The time of the last change.
    pub modified: Option<Timestamp>,
    /// The length: the file is cut, or padded with zeros.
    pub size: Option<u64>,
}
