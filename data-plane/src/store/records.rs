//! The records of the overlay. Their JSON is part of the stored format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mirage_backend::Ownership;
use mirage_types::{Errno, Kind, MetadataChanges, Result, Stat};
use serde::{Deserialize, Serialize};

use super::{InodeId, JobId, LogId, PublicationId, Revision, overlay::Usage};

/// The bytes of a base are kept for a merge only if they are fewer than this.
pub(crate) const MAX_ORIGINAL: u64 = 1 << 20;

/// What the rows of an inode and its entry take in the database, besides their text.
const INODE_BYTES: u64 = 512;

/// The text of a record.
pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Errno::Io.because(error))
}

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
    /// At a merged path.
    Merged(Box<MergePoint>),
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
            Self::Merged(point) => {
                point.borrowed.as_ref().or(point.file.as_ref()?.content.as_ref())
            }
            Self::Clear | Self::Published(_) => None,
        }
    }

    /// What it counts towards the quota.
    pub(super) fn usage(&self) -> Usage {
        let Self::Inode(Inode { content, paths, target, .. }) = self else {
            return Usage::default();
        };
        // Each path is also a key, which two indexes hold.
        let text: usize = paths.iter().chain(target).map(|text| 3 * text.len()).sum();
        Usage {
            bytes: if content.borrowed { 0 } else { content.size.max(content.stored) },
            inode_bytes: INODE_BYTES * paths.len().max(1) as u64 + text as u64,
            retained: 0,
        }
    }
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
    pub(crate) names: Option<(InodeId, Kind)>,
    pub(crate) base: Base,
    /// The bytes of the base, if they were at hand, for a merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Content>,
    /// The inode's stamp when the source was last known to match it. Such an entry is no change: it
    /// stays only while its file is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) published: Option<Revision>,
    /// The inode that the base was moved to. The base is deleted only after that is published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moved_to: Option<InodeId>,
    /// The mode of what the source had here, if it had anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source_mode: Option<u32>,
    /// What the workspace had known before the version that this change built on. It becomes the
    /// base if that version's bytes are thrown away after all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known_before: Option<Base>,
    /// The scripts that deleted the base. A delete of format 1 has none, and may be any script's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) deleters: BTreeSet<JobId>,
    /// The source has nothing here, but a related workspace has the same new name, and may publish it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_shared: bool,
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
            is_shared: false,
        }
    }

    /// Gives it another base, of which nothing more is known.
    pub(crate) fn rebase(&mut self, base: Base) {
        self.base = base;
        self.original = None;
        self.published = None;
        self.known_before = None;
        self.is_shared = false;
    }

    /// Whether it only hides what a related workspace may publish. Until then it is no change.
    pub(crate) fn is_whiteout(&self) -> bool {
        self.is_shared && self.names.is_none()
    }

    /// Whether one of these scripts may have deleted the base.
    pub(crate) fn is_deleted_by(&self, scripts: &BTreeSet<JobId>) -> bool {
        self.deleters.is_empty() || !self.deleters.is_disjoint(scripts)
    }

    pub(crate) fn inode(&self) -> Option<InodeId> {
        self.names.map(|(id, _)| id)
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.names, Some((_, Kind::Directory)))
    }
}

/// A staged file, directory or link, apart from its names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inode {
    pub(crate) id: InodeId,
    pub(crate) kind: Kind,
    /// The number that `stat` shows: the source's, if it came from one.
    pub(crate) number: u64,
    pub(crate) mode: u32,
    pub(crate) modified: Option<Timestamp>,
    /// Whether `modified` was asked for, and so should be published.
    pub(crate) dated: bool,
    /// When its content, its mode or its time last changed, if that is not `modified`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed: Option<Timestamp>,
    /// A program has made it or last written it, so it may be scratch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) by_program: bool,
    pub(crate) content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    /// The source's version, until the content is changed.
    pub(crate) version: String,
    /// A number that is new at each change of content or attributes.
    pub(crate) stamp: Revision,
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
    pub(crate) writers: BTreeSet<JobId>,
    /// What is staged on top of the attributes that its source keeps for it.
    #[serde(default, skip_serializing_if = "MetadataChanges::is_empty")]
    pub(crate) metadata: MetadataChanges,
    /// What it had on the host, if a revert has brought it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ownership: Option<Box<Ownership>>,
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
            changed: self.changed,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) size: u64,
    pub(crate) log: Option<LogId>,
    pub(crate) count: i64,
    /// It began as one extent that refers to a source's file.
    pub(crate) borrowed: bool,
    /// The bytes of all its writes, those that later ones cover included. Format 1 has no such count.
    #[serde(default)]
    pub(super) stored: u64,
    #[serde(default, skip_serializing_if = "LogSize::is_zero")]
    pub(super) after_rewrite: LogSize,
}

/// The extents and the bytes of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct LogSize {
    pub(super) count: u64,
    pub(super) bytes: u64,
}

impl LogSize {
    fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

impl Content {
    /// The bytes that its log holds, as far as that is known.
    pub(crate) fn stored_bytes(&self) -> u64 {
        if self.stored == 0 && self.log.is_some() { self.size } else { self.stored }
    }

    /// The same bytes, once the store has its own copy of them.
    pub(crate) fn into_owned(self) -> Self {
        Self { borrowed: false, ..self }
    }
}

/// One version of a source's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// Names the source and the credentials that reach it.
    pub(crate) scope: String,
    pub(crate) key: String,
    pub(crate) version: String,
    /// Set if it is no longer the current one, and the source keeps it under this id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version_id: Option<String>,
}

/// A file, a directory or a link at one moment, wherever its bytes are. What is not known is `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileState {
    pub(crate) kind: Kind,
    pub(crate) mode: Option<u32>,
    pub(crate) size: Option<u64>,
    pub(crate) modified: Option<Timestamp>,
    /// Whether `modified` was asked for.
    pub(crate) dated: bool,
    pub(crate) target: Option<String>,
    /// Its bytes, if the store has them.
    pub(crate) content: Option<Content>,
    /// A source's file that has, or had, the same bytes or the same target.
    pub(crate) source: Option<SourceFile>,
    pub(crate) metadata: MetadataChanges,
    /// Set if it is staged.
    pub(crate) inode: Option<InodeId>,
    pub(crate) appended: Option<Appended>,
}

impl FileState {
    /// One of which only the kind is known.
    pub(crate) fn of(kind: Kind) -> Self {
        Self {
            kind,
            mode: None,
            size: None,
            modified: None,
            dated: false,
            target: None,
            content: None,
            source: None,
            metadata: MetadataChanges::default(),
            inode: None,
            appended: None,
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.kind == Kind::Directory
    }
}

/// Where the next merge of a fork's path starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MergePoint {
    /// What the fork had.
    pub(crate) file: Option<FileState>,
    /// The content by which that file referred to a source's.
    pub(crate) borrowed: Option<Content>,
    /// Whether the fork had anything staged there.
    pub(crate) was_staged: bool,
    /// The inode that it became here.
    pub(crate) became: Option<InodeId>,
    /// The fork's revision at the merge, and that of this branch.
    pub(crate) revision: Revision,
    pub(crate) made_at: Revision,
    pub(crate) time: Timestamp,
}

/// A staged path. It is also the record of an attempt to publish it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) path: String,
    pub(crate) entry: Entry,
    /// What the entry names, unless it is a tombstone.
    pub(crate) inode: Option<Inode>,
    /// It is published by renaming the file that it was moved from.
    #[serde(default)]
    pub(crate) is_rename: bool,
    /// It is an append that is settled, and whose source may still have a receipt.
    #[serde(default)]
    pub(crate) has_landed: bool,
    /// The publication that it is sent in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) publication: Option<PublicationId>,
    /// It is never shown or published.
    #[serde(skip)]
    pub(crate) is_scratch: bool,
}

impl Staged {
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.inode.as_ref().map(|inode| inode.kind)
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.kind() == Some(Kind::Directory)
    }

    /// The scripts that have written it, or deleted it.
    pub(crate) fn jobs(&self) -> &BTreeSet<JobId> {
        self.inode.as_ref().map_or(&self.entry.deleters, |inode| &inode.writers)
    }

    /// Whether it is a file or a link, or the delete of one.
    pub(crate) fn is_file(&self) -> bool {
        match self.kind() {
            Some(kind) => kind != Kind::Directory,
            None => self.entry.base != Base::Directory,
        }
    }

    /// Whether it turns a file into a directory, or a directory into a file.
    pub(crate) fn changes_kind(&self) -> bool {
        match self.kind() {
            Some(Kind::Directory) => self.entry.base.version().is_some(),
            Some(_) => self.entry.base == Base::Directory,
            None => false,
        }
    }

    pub(crate) fn removes_base(&self) -> bool {
        self.inode.is_none() || self.changes_kind()
    }

    /// Whether only the mode or the time of the source's file is changed.
    pub(crate) fn keeps_bytes(&self) -> bool {
        self.inode.as_ref().is_some_and(|inode| {
            let is_base = self.entry.base.version() == Some(&inode.version);
            inode.follows_source || (is_base && inode.origin.is_none())
        })
    }

    /// The size of the base, if the change only adds bytes to its end.
    pub(crate) fn appended_to(&self) -> Option<u64> {
        let inode = self.inode.as_ref().filter(|inode| inode.origin.is_none())?;
        let appended = inode.appended.as_ref()?;
        (self.entry.base.version() == Some(&appended.version)).then_some(appended.size)
    }

    /// Whether the source lacks something that is staged here, and is to get it.
    pub(crate) fn is_change(&self) -> bool {
        !self.is_scratch
            && self.inode.as_ref().is_none_or(|inode| self.entry.published != Some(inode.stamp))
    }
}
