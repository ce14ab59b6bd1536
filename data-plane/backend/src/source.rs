//! The trait that every source implements.
//!
//! A *key* is a path relative to the source's root, with no `.`, `..` or slash at either end. The
//! root is `""`. A backend never follows a symbolic link: it reports one, and the workspace resolves
//! it among the mounts.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use jiff::Timestamp;
use mirage_loan::Ticket;
use mirage_types::{Errno, Error, Metadata, MetadataChanges, Range, Result, Stat, WalkItem};

/// A file's bytes. Dropping the stream stops the request behind it.
pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Whether a path can hold this name.
pub(crate) fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains('\0')
}

/// Refuses text that is no key, since it might reach outside the source's root.
pub(crate) fn check_key(key: &str) -> Result<()> {
    if key.is_empty() || key.split('/').all(is_name) { Ok(()) } else { Err(Errno::Invalid.into()) }
}

/// The error for a file that no longer has the version being read.
pub(crate) fn changed() -> Error {
    Errno::Stale.because("the file changed at its source")
}

/// What a source can do. What it cannot do is refused or warned about, never faked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Changes can be published.
    pub write: bool,
    /// Directories can be listed.
    pub list: bool,
    /// Reads are slow enough to be worth caching and fetching in parallel ranges.
    pub remote: bool,
    /// It keeps symbolic links.
    pub symlinks: bool,
    /// It keeps modes and times.
    pub attributes: bool,
    /// It keeps [`Metadata`], and takes [`Publication::metadata`].
    pub metadata: bool,
    /// It copies a file without the bytes passing through us.
    pub copy: bool,
    /// It changes files where they lie, as a filesystem does: it takes [`Action::Rename`],
    /// [`Action::Append`] and [`Action::Forget`].
    pub in_place: bool,
    /// It sends a file only from its start, so a range costs as much as all that comes before it.
    pub sequential: bool,
    /// It publishes a batch as one commit, so it is given a whole sync at once. If any change is refused,
    /// none is made, and the others fail with `ECANCELED`. As in git, it keeps no times and no empty
    /// directories, and of a mode only whether the file is executable.
    pub commits: bool,
}

/// What a lookup found.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Found {
    /// Nothing has this key.
    Nothing,
    /// The source does not say whether anything has it. It counts as missing, with this message. A new
    /// file may be made here, on the condition that none exists.
    Unseen(String),
    /// What has this key. Files and links have a version if the source has any; directories never do.
    At(Stat),
    /// The first `length` bytes of the key name something that is not a directory: a file or a link.
    /// A source without links may answer [`Found::Nothing`] instead.
    Blocked {
        /// How much of the key names it.
        length: usize,
        /// Its metadata.
        stat: Stat,
    },
}

/// Content that is ready to be published. It never changes, so it can be read again for a retry.
pub trait Content: Send + Sync {
    /// Its length in bytes.
    fn size(&self) -> u64;

    /// A range of it.
    fn read(&self, range: std::ops::Range<u64>) -> ByteStream;
}

impl Content for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: std::ops::Range<u64>) -> ByteStream {
        let range = range.start.min(self.size()) as usize..range.end.min(self.size()) as usize;
        Box::pin(futures::stream::iter([Ok(self.slice(range))]))
    }
}

/// What the source must hold for a change to go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    /// No file or link.
    Absent,
    /// This version.
    Version(String),
    /// Whatever it holds.
    Anything,
}

impl Expect {
    /// Whether it is met by a source that holds this version (`None`: no file).
    pub(crate) fn allows(&self, current: Option<&str>) -> bool {
        match self {
            Self::Absent => current.is_none(),
            Self::Version(version) => current == Some(version),
            Self::Anything => true,
        }
    }
}

/// What a change leaves at its key.
#[derive(Clone)]
pub enum Action {
    /// A file with this content.
    Put(Arc<dyn Content>),
    /// A copy of another file of this source. If that no longer has `version`, the outcome is
    /// [`Outcome::Failed`] with `ESTALE`. Needs [`Capabilities::copy`].
    Copy {
        /// The original's key.
        from: String,
        /// The original's version.
        version: String,
        /// The original's length.
        size: u64,
    },
    /// Another file or link of this source, which loses its old name. If that no longer has
    /// `version`, the outcome is [`Outcome::Failed`] with `ESTALE`, and if it lies on another
    /// filesystem, with `EXDEV`. Needs [`Capabilities::in_place`].
    Rename {
        /// The old key.
        from: String,
        /// Its version.
        version: String,
    },
    /// The same file, with more bytes at its end. The source keeps a receipt, by which a repeat is
    /// told from a second append, until [`Action::Forget`]. Needs [`Capabilities::in_place`].
    Append {
        /// The whole file.
        content: Arc<dyn Content>,
        /// How much of it the expected version has.
        kept: u64,
    },
    /// No receipt for the append with this id. Needs [`Capabilities::in_place`].
    Forget,
    /// A symbolic link with this target. Needs [`Capabilities::symlinks`].
    Symlink(String),
    /// The same file, with another mode or time. Needs [`Capabilities::attributes`].
    SetAttributes,
    /// A directory, which may exist already. On an object store this is a marker.
    MakeDirectory,
    /// No file or link. If there is none already, that is a success.
    Delete,
    /// No directory, or no marker. One that has gained entries stays, and that is a success.
    RemoveDirectory,
}

impl Action {
    /// Whether it makes or removes a directory.
    pub(crate) fn is_for_directory(&self) -> bool {
        matches!(self, Self::MakeDirectory | Self::RemoveDirectory)
    }
}

/// One change to publish.
#[derive(Clone)]
pub struct Publication {
    /// Where.
    pub key: String,
    /// What.
    pub action: Action,
    /// On what condition. It does not apply to directories.
    pub expect: Expect,
    /// Names this change in every attempt at it. A backend that finds the condition failed must tell
    /// whether an earlier attempt, whose reply was lost, is the cause: that is a success.
    pub id: String,
    /// An earlier attempt may have been cut off, and left an upload or a temporary file to clear away.
    pub repeated: bool,
    /// The mode to give it. Otherwise a file that is replaced keeps its own.
    pub mode: Option<u32>,
    /// The time of change to give it.
    pub modified: Option<Timestamp>,
    /// The key of the file of this source that the content was moved from, whose attributes it keeps.
    /// With `None`, or if that is gone, a put keeps those of the file that it replaces. A copy keeps
    /// its original's.
    pub inherits: Option<String>,
    /// Changes on top of what it keeps. With [`Action::SetAttributes`] they are the whole change, and
    /// the file may get a new version. Needs [`Capabilities::metadata`].
    pub metadata: MetadataChanges,
    /// What the writer knew of the file that is there.
    pub known: Known,
}

/// What a version does not say of a file that a change replaces. Only a directory uses it.
#[derive(Clone, Default)]
pub struct Known {
    /// Its mode. Only the bits in which [`Publication::mode`] differs from this are changed.
    pub mode: Option<u32>,
    /// Its bytes. If it has others under the same version, that is a conflict.
    pub content: Option<Arc<dyn Content>>,
    /// It is to be replaced or deleted even if another process has it open for writing.
    pub is_overruled: bool,
    /// Where the new bytes start, if they were only appended.
    pub appended_from: Option<u64>,
    /// The workspace found no directory here.
    pub is_new_directory: bool,
    /// The workspace has not changed the mode of a directory that it has moved.
    pub has_mode_of_origin: bool,
    /// The file or directory of the host that the new one was moved from, whose owner and extended
    /// attributes it takes.
    pub origin: Option<std::path::PathBuf>,
    /// What a revert gives back to a file or a directory that had been removed.
    pub ownership: Option<Ownership>,
}

/// The mode of a file that has `current`, after a writer who found `known` has asked for `wanted`.
/// The bits that the writer left as it found them stay as they are now.
pub fn merge_modes(wanted: u32, known: Option<u32>, current: u32) -> u32 {
    let changed = known.map_or(u32::MAX, |known| wanted ^ known);
    (current & !changed) | (wanted & changed)
}

impl Publication {
    /// The first attempt at a change that has an id of its own, and no mode or time.
    pub fn new(key: &str, action: Action, expect: Expect) -> Self {
        let key = key.to_owned();
        let id = format!("{:032x}", fastrand::u128(..));
        Self {
            key,
            action,
            expect,
            id,
            repeated: false,
            mode: None,
            modified: None,
            inherits: None,
            metadata: MetadataChanges::default(),
            known: Known::default(),
        }
    }
}

/// What became of one [`Publication`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The source has the change, durably. A file or link now has this version.
    Done(Option<String>),
    /// Nothing was changed, because the source holds this version instead (`None`: no file). If it
    /// is the expected one, another process is writing to the file.
    Conflict(Option<String>),
    /// The change may or may not have been made.
    Failed(Error),
    /// It failed, and surely did not arrive: neither now nor in an earlier attempt. The next attempt
    /// must not be [`Publication::repeated`], or another writer's equal bytes could pass for it.
    NotMade(Error),
}

/// Whose a file or a directory of the host is, and its extended attributes, ACLs among them.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Ownership {
    /// The id of its owner.
    pub owner: u32,
    /// The id of its group.
    pub group: u32,
    /// The name and the value of each.
    pub extended: Vec<(Vec<u8>, Vec<u8>)>,
}

/// A file, a link or a directory of the host that is about to be changed.
#[derive(Clone, Debug)]
pub struct Outgoing {
    /// What it is.
    pub stat: Stat,
    /// Its attributes.
    pub metadata: Metadata,
    /// If the source keeps old versions: the id for [`Backend::read_kept`].
    pub version_id: Option<String>,
    /// Set for a file or a directory of the host.
    pub ownership: Option<Ownership>,
}

/// A URL that reads or writes one object with no other credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presign {
    /// Whether it is for a `PUT` rather than a `GET`.
    pub write: bool,
    /// How long it works.
    pub lifetime: std::time::Duration,
}

/// How much [`Backend::walk`] is to find out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ListOptions {
    /// How many levels to go down; 1 lists the directory. `None` is no limit.
    pub max_depth: Option<u32>,
    /// Of a regular file, only the kind is needed. A source may give more.
    pub kinds_only: bool,
}

impl ListOptions {
    /// Asks for the full metadata of everything down to a depth.
    pub fn to_depth(max_depth: Option<u32>) -> Self {
        Self { max_depth, kinds_only: false }
    }

    /// The depth as a number, which is the largest one if there is no limit.
    pub(crate) fn depth_limit(self) -> u32 {
        self.max_depth.unwrap_or(u32::MAX)
    }
}

/// A source of files.
#[async_trait]
pub trait Backend: Send + Sync {
    /// What it can do. A source that has to be asked may claim `write` until [`Backend::check`].
    fn capabilities(&self) -> Capabilities;

    /// Whether a remote file with this version and size may be read through the cache.
    fn caches(&self, _version: &str, _size: u64) -> bool {
        true
    }

    /// Fails, with one line that names the cause, unless the source exists and lets us in.
    async fn check(&self) -> Result<()>;

    /// Looks up a key. Where a key is both a file and a prefix of others, the file is found.
    async fn lookup(&self, key: &str) -> Result<Found>;

    /// Looks up many keys in one go, for a source on which that is cheaper than a [`Backend::lookup`]
    /// of each. What is `None`, or past the end of the answer, is left to that.
    async fn lookup_many(&self, _keys: Vec<String>) -> Vec<Option<Found>> {
        Vec::new()
    }

    /// Everything below the directory `key`, as deep as `options` allow, with paths relative to
    /// it. Items are sorted as bytes, with `/` after the path of a directory, so a directory comes just
    /// before its contents. A directory that cannot be listed is followed by a second item that has
    /// its path and the error. A name that cannot be shown is an item with only an error. If `key`
    /// is no directory, the stream is empty.
    fn walk(&self, key: &str, options: ListOptions) -> BoxStream<'static, Result<WalkItem>>;

    /// Reads a range of a file, and gives the whole file's metadata with it. If `version` is given
    /// and the file has another or is gone, that is `ESTALE`, as is a change during the read. A source
    /// that has lately shown that version, and still has its bytes, may give those instead. A key
    /// that is not a regular file, or that passes through a link, is an error.
    async fn read(
        &self,
        key: &str,
        range: Range,
        version: Option<&str>,
    ) -> Result<(Stat, ByteStream)>;

    /// Reads part of a database's table, whose rows are the file `key`, as JSON Lines.
    async fn select(&self, _key: &str, _selection: mirage_types::Selection) -> Result<ByteStream> {
        Err(not_selectable())
    }

    /// As [`Backend::read`] of the current version. A file of this machine may be lent to the holder of the
    /// ticket after the first chunk, and the stream then leaves out the bytes which that reader has taken.
    async fn read_lending(&self, key: &str, range: Range, _: Ticket) -> Result<(Stat, ByteStream)> {
        self.read(key, range, None).await
    }

    /// Reads a file for a search, if the source can narrow that. A line with none of the needles may come
    /// empty, or at the end not at all. With `None` the file is left to [`Backend::read`].
    async fn search(&self, _key: &str, _needles: &[Bytes]) -> Result<Option<ByteStream>> {
        Ok(None)
    }

    /// Is told of files that are about to be read, so that it may fetch them together.
    async fn expect_reads(&self, _keys: Vec<String>) {}

    /// Reads whole small files in one go, for a source on which that is cheaper than a
    /// [`Backend::read`] of each. What is `None`, or past the end of the answer, is left to that.
    /// A file that the sieve does not keep may have no bytes.
    async fn read_small(&self, _keys: Vec<String>, _: crate::Sieve) -> Vec<Option<(Stat, Bytes)>> {
        Vec::new()
    }

    /// What the source knows about a file besides its bytes. If `version` is given and the file has
    /// another or is gone, that is `ESTALE`. Attributes can change while the version stays the same.
    async fn metadata(&self, _key: &str, _version: Option<&str>) -> Result<Metadata> {
        Ok(Metadata::default())
    }

    /// Describes the file or the link at a key, if there is one, so that it can be brought back.
    async fn outgoing(&self, key: &str) -> Result<Option<Outgoing>> {
        let stat = match self.lookup(key).await? {
            Found::At(stat) if !stat.is_dir() => stat,
            _ => return Ok(None),
        };
        let mut metadata = Metadata::default();
        if self.capabilities().metadata {
            metadata = self.metadata(key, stat.version.as_deref()).await?;
        }
        Ok(Some(Outgoing { stat, metadata, version_id: None, ownership: None }))
    }

    /// Reads a version that the source has kept under an id. If it no longer has it, that is `ESTALE`.
    async fn read_kept(&self, _key: &str, _range: Range, _id: &str) -> Result<(Stat, ByteStream)> {
        Err(Errno::Unsupported.because("the source keeps no old versions"))
    }

    /// Publishes a batch, and gives each change's index and outcome as it is settled. A file appears
    /// whole or not at all, and missing directories above it are made. Changes to files and links
    /// may run in any order; directories are then made or removed in the order given.
    fn publish(&self, batch: Vec<Publication>) -> BoxStream<'static, (usize, Outcome)> {
        let refused = |index| (index, Outcome::Failed(Errno::ReadOnly.into()));
        Box::pin(futures::stream::iter((0..batch.len()).map(refused)))
    }

    /// Names the conditions on a change that the source accepts but does not enforce. `key` is a file
    /// of no value, which this may replace or remove.
    async fn ignored_conditions(&self, _key: &str) -> Result<Vec<&'static str>> {
        Ok(Vec::new())
    }

    /// Makes a presigned URL.
    async fn presign(&self, _key: &str, _request: Presign) -> Result<String> {
        Err(Errno::Unsupported.because("only S3 and R2 mounts have presigned URLs"))
    }
}

/// The error for a selection from anything but the rows of a database's table.
pub fn not_selectable() -> mirage_types::Error {
    Errno::Unsupported.because("only the rows.jsonl of a database's table takes a selection")
}
