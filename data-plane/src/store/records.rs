//! The records of the overlay. Their JSON is part of the stored format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mirage_types::{Kind, MetadataChanges, Stat};
use serde::{Deserialize, Serialize};

/// The bytes of a base are kept for a merge only if they are fewer than this.
pub(crate) const MAX_ORIGINAL: u64 = 1 << 20;

/// The value of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    /// At a path: what is staged there.
    Entry(Entry),
    /// At an inode's key.
    Inode(Inode),
    /// Nothing is staged, so the source shows through.
    Clear,
    /// As `Clear`, after a publication that left this at the source.
    Published(Base),
}

impl Record {
    pub(crate) fn is_clear(&self) -> bool {
        matches!(self, Self::Clear | Self::Published(_))
    }

    pub(crate) fn entry(self) -> Option<Entry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }

    /// The content that it keeps alive.
    pub(crate) fn content(&self) -> Option<&Content> {
        match self {
            Self::Entry(entry) => entry.original.as_ref(),
            Self::Inode(inode) => Some(&inode.content),
            Self::Clear | Self::Published(_) => None,
        }
    }

    /// What it counts towards the quota.
    pub(super) fn weight(&self) -> u64 {
        match self {
            Self::Inode(Inode { content, .. }) if !content.borrowed => content.size,
            _ => 0,
        }
    }
}

/// The key of an inode's record. It sorts before every path.
pub(crate) fn inode_key(id: i64) -> String {
    format!("#{id}")
}

/// What the source had at a path when a change was made there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Base {
    Absent,
    Directory,
    /// A file with this version.
    File(String),
    /// A link with this version.
    Symlink(String),
}

impl Base {
    pub(crate) fn of(stat: &Stat) -> Self {
        Self::new(stat.kind, stat.version.clone().unwrap_or_default())
    }

    pub(crate) fn new(kind: Kind, version: String) -> Self {
        match kind {
            Kind::Directory => Self::Directory,
            Kind::Symlink => Self::Symlink(version),
            _ => Self::File(version),
        }
    }

    pub(crate) fn version(&self) -> Option<&str> {
        match self {
            Self::File(version) | Self::Symlink(version) => Some(version),
            Self::Absent | Self::Directory => None,
        }
    }
}

/// A staged name, or a tombstone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The inode that it names, and that inode's kind. A tombstone has none.
    pub(crate) names: Option<(i64, Kind)>,
    pub(crate) base: Base,
    /// The bytes of the base, if they were at hand, for a merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Content>,
    /// The inode's stamp when the source was last known to match it. Such an entry is no change: it
    /// stays only while its file is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) published: Option<i64>,
    /// The inode that the base was moved to. The base is deleted only after that is published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moved_to: Option<i64>,
    /// The mode of what the source had here, if it had anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source_mode: Option<u32>,
    /// What the workspace had known before the version that this change built on. It becomes the
    /// base if that version's bytes are thrown away after all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known_before: Option<Base>,
    /// The scripts that deleted the base. A delete of format 1 has none, and may be any script's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) deleters: BTreeSet<i64>,
}

impl Entry {
    pub(crate) fn tombstone(base: Base) -> Self {
        Self {
            names: None,
            base,
            original: None,
            published: None,
            moved_to: None,
            source_mode: None,
            known_before: None,
            deleters: BTreeSet::new(),
        }
    }

    /// Gives it another base, of which nothing more is known.
    pub(crate) fn rebase(&mut self, base: Base) {
        self.base = base;
        self.original = None;
        self.published = None;
        self.known_before = None;
    }

    /// Whether one of these scripts may have deleted the base.
    pub(crate) fn is_deleted_by(&self, scripts: &BTreeSet<i64>) -> bool {
        self.deleters.is_empty() || !self.deleters.is_disjoint(scripts)
    }

    pub(crate) fn inode(&self) -> Option<i64> {
        self.names.map(|(id, _)| id)
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.names, Some((_, Kind::Directory)))
    }
}

/// A staged file, directory or link, apart from its names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inode {
    pub(crate) id: i64,
    pub(crate) kind: Kind,
    /// The number that `stat` shows: the source's, if it came from one.
    pub(crate) number: u64,
    pub(crate) mode: u32,
    pub(crate) modified: Option<Timestamp>,
    /// Whether `modified` was asked for, and so should be published.
    pub(crate) dated: bool,
    pub(crate) content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    /// The source's version, until the content is changed.
    pub(crate) version: String,
    /// A number that is new at each change of content or attributes.
    pub(crate) stamp: i64,
    /// The paths of its entries.
    pub(crate) paths: Vec<String>,
    /// The path of the source's file or directory that it was moved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<String>,
    /// Set while bytes have only been added to the end of a source's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) appended: Option<Appended>,
    /// Only its mode or time was changed, so its bytes are whatever the source has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) follows_source: bool,
    /// The scripts that have written it, as far as a delete may be waiting for them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) writers: BTreeSet<i64>,
    /// What is staged on top of the attributes that its source keeps for it.
    #[serde(default, skip_serializing_if = "MetadataChanges::is_empty")]
    pub(crate) metadata: MetadataChanges,
}

/// The version of a source's file that a staged one starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Appended {
    pub(crate) version: String,
    pub(crate) size: u64,
}

impl Inode {
    pub(crate) fn stat(&self) -> Stat {
        let is_directory = self.kind == Kind::Directory;
        Stat {
            kind: self.kind,
            size: Some(self.target.as_ref().map_or(self.content.size, |to| to.len() as u64)),
            modified: self.modified,
            mode: self.mode,
            version: (!is_directory).then(|| self.version.clone()),
            id: self.number,
            links: self.paths.len() as u32,
            target: self.target.clone(),
        }
    }
}

/// A file's bytes: the first `count` extents of a log. The value never changes its meaning, so a
/// copy, a snapshot or a fork shares it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) size: u64,
    pub(crate) log: Option<i64>,
    pub(crate) count: i64,
    /// It began as one extent that refers to a source's file.
    pub(crate) borrowed: bool,
}

/// One version of a source's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// Names the source and the credentials that reach it.
    pub(crate) scope: String,
    pub(crate) key: String,
    pub(crate) version: String,
}
