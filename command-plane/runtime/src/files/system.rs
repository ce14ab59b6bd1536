//! The workspace, as the command plane calls it.

use std::sync::Arc;

use jiff::Timestamp;
use mirage_types::{
    Change, CustomView, Entry, Follow, Metadata, MountInfo, Needles, Range, Resolution, Selection,
    Stat, SyncResult, WalkItem, WalkOptions,
};

use super::{Failure, Mutation, OnFailure};
use crate::{Added, Credential, Programs, Result, Sink, Source, Writer};

/// The steps of a walk. An `Err` ends it; a directory that cannot be listed is only an item.
pub type Walk = Box<dyn Iterator<Item = Result<WalkItem>> + Send>;

/// One result per file asked for, in order. Asking for the next gives up the rest of the last.
pub type ReadMany = Box<dyn Iterator<Item = Result<Opened>> + Send>;

/// A file that is open for reading. All its bytes come from one version.
pub struct Opened {
    /// The whole file's metadata, at that version.
    pub stat: Stat,
    /// The bytes asked for.
    pub source: Box<dyn Source>,
}

/// A file to read.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Its path.
    pub path: String,
    /// What this command's walk or stat has just seen there. It saves a check at the source.
    pub seen: Option<Stat>,
}

/// How a file is opened for a redirection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// `>`: create it, or empty it.
    Truncate,
    /// `>>`: create it if need be, and add to its end.
    Append,
    /// `>` under `noclobber`: create it, or fail with `EEXIST`.
    Exclusive,
    /// `<>` and `dd conv=notrunc`: create it if need be, and write over it from this offset.
    At(u64),
}

/// How a whole file is written.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Its mode. Otherwise an existing file keeps its own, and a new one follows the umask.
    pub mode: Option<u32>,
    /// Its time of change, if not now.
    pub modified: Option<Timestamp>,
    /// Fail with `EEXIST` if anything has this name.
    pub exclusive: bool,
    /// The version that the new content was made from. If the file has moved on, the write fails
    /// with `ESTALE`. An edit in place must give it.
    pub made_from: Option<String>,
}

/// How a file is copied.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    /// The copy's mode. Otherwise an existing file keeps its own, and a new one takes the original's
    /// less the umask.
    pub mode: Option<u32>,
    /// The copy's time of change, if not now.
    pub modified: Option<Timestamp>,
}

/// What a sync did.
#[derive(Clone, Debug, Default)]
pub struct SyncReport {
    /// The paths that are still staged, and why.
    pub problems: Vec<SyncResult>,
    /// What the sources could not keep.
    pub warnings: Vec<String>,
}

/// What a script may know about its workspace.
#[derive(Clone, Default)]
pub struct WorkspaceInfo {
    /// The workspace's id.
    pub id: String,
    /// The script works on a copy of the workspace, and sees nothing that others do meanwhile.
    pub is_isolated: bool,
    /// The mount table, `/tmp` included.
    pub mounts: Vec<MountInfo>,
    /// The `HOST` or `HOST:PORT` patterns that `curl` and `wget` may reach.
    pub allowed_hosts: Vec<String>,
    /// What they send to some of those.
    pub credentials: Vec<Credential>,
    /// The programs of this machine that it may run, if any.
    pub programs: Option<Arc<dyn Programs>>,
    /// How many bytes the workspace may stage.
    pub quota: u64,
    /// The commands that the operator has added.
    pub commands: Vec<Added>,
    /// The views that the operator has added.
    pub views: Vec<CustomView>,
}

impl WorkspaceInfo {
    /// The added command called `name`.
    pub fn added(&self, name: &[u8]) -> Option<&Added> {
        self.commands.iter().find(|command| command.definition.name.as_bytes() == name)
    }
}

/// A workspace. Paths are absolute but not normal: the other side resolves `.`, `..`, links and a
/// trailing slash as Linux does, and gives Linux's errnos. Commands use it through [`Files`](super::Files).
///
/// Each call is a round trip to the data plane, and perhaps to a source.
pub trait FileSystem: Send + Sync {
    /// The mount table and the settings.
    fn info(&self) -> &WorkspaceInfo;

    /// The same workspace with large tables read as their previews, if some mount asks for that.
    fn with_previews(&self) -> Option<Arc<dyn FileSystem>> {
        None
    }

    /// A file's metadata and its real path.
    fn stat(&self, path: &str, follow: Follow) -> Result<Entry>;

    /// A file's metadata, if a listing has just given it and it is no link. It makes no call.
    fn recall(&self, path: &str) -> Option<Stat>;

    /// The entries of a directory, sorted by name as bytes, links not followed.
    fn list(&self, path: &str) -> Result<Vec<Entry>>;

    /// Everything below a directory, as far down as the options say. A directory comes just before
    /// its contents, and its entries are sorted as bytes with `/` after a directory's name, which is
    /// the order of an S3 listing. Links below `path` are not followed.
    fn walk(&self, path: &str, options: WalkOptions) -> Result<Walk>;

    /// Opens a file for reading.
    fn read(&self, file: Wanted, range: Range) -> Result<Opened>;

    /// Opens part of the rows of a database's table.
    fn select(&self, path: &str, selection: Selection) -> Result<Opened>;

    /// Reads whole files in one call, fetching several at once. What has none of the needles may read
    /// as empty.
    fn read_many(&self, files: Vec<Wanted>, needles: &Needles) -> Result<ReadMany>;

    /// Opens a file for writing, as a descriptor: it exists from now on, and what has been written
    /// shows in it without a close. Dropping the writer closes it.
    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Writer>;

    /// Opens a file, writes to it and closes it, if one call can do that and is the cheaper way. Says
    /// whether it has. A failure is what [`FileSystem::open`] would have given.
    fn write_in_one_call(
        &self,
        path: &str,
        mode: OpenMode,
        bytes: &[u8],
        umask: u32,
    ) -> Result<bool>;

    /// Writes a whole file, all or nothing: it changes only at [`Sink::close`], and not at all if
    /// the sink is dropped. A path that cannot be written may be reported only then, as
    /// [`Error::File`](crate::Error::File).
    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>>;

    /// Makes changes in their order, in as few calls as will do, and gives those that have failed.
    fn apply(
        &self,
        mutations: Vec<Mutation>,
        umask: u32,
        on_failure: OnFailure,
    ) -> Result<Vec<Failure>>;

    /// Makes one change.
    fn change(&self, mutation: Mutation, umask: u32) -> Result<()> {
        match self.apply(vec![mutation], umask, OnFailure::Stop)?.pop() {
            Some(failure) => Err(failure.error.into()),
            None => Ok(()),
        }
    }

    /// A file's attributes in an object store, such as its type and its tags.
    fn metadata(&self, path: &str) -> Result<Metadata>;

    /// The unsynced changes at or below `paths`, or all of them.
    fn status(&self, paths: Vec<String>) -> Result<Vec<Change>>;

    /// Publishes the changes at or below `paths`, or all of them.
    fn sync(&self, paths: Vec<String>, resolution: Resolution) -> Result<SyncReport>;

    /// Waits until something is at a path.
    fn wait_for(&self, path: &str) -> Result<()>;
}
