//! The changes that can be made to files.

use bytes::Bytes;
use mirage_types::{Attributes, Follow, MetadataChanges};

use super::{CopyOptions, CreateOptions};

/// One change, for [`FileSystem::apply`](super::FileSystem::apply). Its paths are absolute.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Mutation {
    /// Writes a whole file whose bytes are at hand.
    Write { path: String, bytes: Bytes, options: CreateOptions },
    /// Makes a directory, and with `parents` those above it; then it may also exist already.
    Mkdir { path: String, mode: u32, parents: bool },
    /// Removes a file, a link or an empty directory; with `recursive`, a whole tree. With a
    /// `version`, that is `ESTALE` unless the file still has it.
    Remove { path: String, recursive: bool, version: Option<String> },
    /// As `rename(2)`, but it also moves files and trees between mounts. If it is `exclusive`, it
    /// replaces nothing.
    Rename { from: String, to: String, exclusive: bool },
    /// Copies one file's content inside the data plane, following links at both ends.
    Copy { from: String, to: String, options: CopyOptions },
    /// Makes a symbolic link at `path`.
    Symlink { target: String, path: String },
    /// Gives a file a second name in the same mount.
    Link { existing: String, path: String },
    /// Changes a file's mode, time or length.
    SetAttributes { path: String, follow: Follow, attributes: Attributes },
    /// Changes a file's attributes in an object store, such as its type and its tags.
    SetMetadata { path: String, changes: MetadataChanges },
}

impl Mutation {
    /// The paths that it names.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let (first, second) = match self {
            Self::Rename { from, to, .. } | Self::Copy { from, to, .. } => (from, Some(to)),
            Self::Link { existing, path } => (existing, Some(path)),
            Self::Write { path, .. }
            | Self::Mkdir { path, .. }
            | Self::Remove { path, .. }
            | Self::Symlink { path, .. }
            | Self::SetAttributes { path, .. }
            | Self::SetMetadata { path, .. } => (path, None),
        };
        std::iter::once(first).chain(second).map(String::as_str)
    }
}

/// What becomes of the changes after one that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// They are still made.
    GoOn,
    /// They are not made.
    Stop,
}

/// A change that has failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Its place among the changes.
    pub index: usize,
    /// Why it has failed.
    pub error: mirage_types::Error,
}
