//! Making many changes in one call.

use bytes::Bytes;
use mirage_proto::{
    time,
    v1::{self, file_service_client::FileServiceClient, operation::Change as Wire},
};
use mirage_types::{Attributes, Error, Follow, MetadataChanges, Result, Seen, Stat};

use crate::{
    Destination, OpenOptions, Workspace, WriteOptions,
    link::{call, request_id},
};

/// A change to files. Each does what the method of [`Workspace`] with its name does.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the arguments of those methods")]
pub enum Mutation {
    Write { file: Destination, bytes: Bytes, options: WriteOptions, close: bool },
    Open { path: String, options: OpenOptions },
    Close { handle: String },
    Mkdir { path: String, mode: u32, parents: bool },
    Remove { path: String, recursive: bool, expected_version: Option<String> },
    Rename { from: String, to: String, exclusive: bool },
    Copy { from: String, to: String, options: WriteOptions },
    Symlink { target: String, path: String },
    Link { existing: String, path: String },
    SetAttributes { file: Destination, follow: Follow, attributes: Attributes },
    SetMetadata { path: String, changes: MetadataChanges },
}

/// One step of [`Workspace::apply`].
#[derive(Clone, Debug)]
pub struct Operation {
    /// What it does.
    pub mutation: Mutation,
    /// If it fails, that is its result, and the others are still made.
    pub may_fail: bool,
    /// Its result has the file's metadata.
    pub describe: bool,
    /// What the caller has just found at the path that it makes or changes.
    pub seen: Option<Seen>,
}

impl Operation {
    /// What later operations give in place of the handle that the one with this index opens.
    pub fn handle_of(index: usize) -> String {
        format!("@{index}")
    }
}

impl From<Mutation> for Operation {
    fn from(mutation: Mutation) -> Self {
        Self { mutation, may_fail: false, describe: false, seen: None }
    }
}

/// What has come of an operation that has failed, opened a file or been asked to describe one.
#[derive(Clone, Debug, Default)]
pub struct OperationResult {
    /// Its place among the operations.
    pub index: usize,
    /// Why it has failed.
    pub failure: Option<Error>,
    /// The file's metadata.
    pub stat: Option<Stat>,
    /// The handle that it has opened.
    pub handle: Option<String>,
    /// The real path of the file that it has opened or written.
    pub path: Option<String>,
}

/// What has come of [`Workspace::apply`].
#[derive(Clone, Debug, Default)]
pub struct Applied {
    /// In order, for only those operations that have something to tell.
    pub results: Vec<OperationResult>,
    /// The bytes that the quotas leave.
    pub room: u64,
}

pub(crate) fn open_request(path: String, options: OpenOptions) -> v1::OpenRequest {
    let OpenOptions { truncate, exclusive, umask, mode, existing } = options;
    v1::OpenRequest { path, truncate, exclusive, umask, mode, existing, ..Default::default() }
}

pub(crate) fn copy_request(
    from_path: String,
    to_path: String,
    options: &WriteOptions,
) -> v1::CopyRequest {
    let WriteOptions { mode, umask, modified, .. } = *options;
    v1::CopyRequest {
        from_path,
        to_path,
        mode,
        umask,
        modify_time: modified.map(time::stamp),
        ..Default::default()
    }
}

pub(crate) fn attributes_request(
    file: Destination,
    follow: Follow,
    attributes: Attributes,
) -> v1::SetAttributesRequest {
    let (path, handle) = file.into_fields();
    v1::SetAttributesRequest {
        path,
        handle,
        no_follow: follow == Follow::No,
        mode: attributes.mode,
        modify_time: attributes.modified.map(time::stamp),
        size: attributes.size,
        ..Default::default()
    }
}

pub(crate) fn metadata_request(path: String, changes: &MetadataChanges) -> v1::SetMetadataRequest {
    let mut request = v1::SetMetadataRequest { path, ..Default::default() };
    for (name, value) in changes.iter() {
        match value {
            Some(value) => {
                request.set.insert(name.to_owned(), value.to_owned());
            }
            None => request.remove.push(name.to_owned()),
        }
    }
    request
}

impl From<Mutation> for Wire {
    fn from(mutation: Mutation) -> Self {
        match mutation {
            Mutation::Write { file, bytes, options, close } => {
                let header = Some(crate::write::header(file, options));
                Self::Write(v1::WriteRequest { header, data: bytes, finish: true, close })
            }
            Mutation::Open { path, options } => Self::Open(open_request(path, options)),
            Mutation::Close { handle } => {
                Self::Close(v1::CloseRequest { handle, ..Default::default() })
            }
            Mutation::Mkdir { path, mode, parents } => Self::Mkdir(v1::MkdirRequest {
                path,
                mode: Some(mode),
                parents,
                ..Default::default()
            }),
            Mutation::Remove { path, recursive, expected_version } => {
                Self::Delete(v1::DeleteRequest {
                    path,
                    recursive,
                    expected_version,
                    ..Default::default()
                })
            }
            Mutation::Rename { from, to, exclusive } => Self::Rename(v1::RenameRequest {
                from_path: from,
                to_path: to,
                exclusive,
                ..Default::default()
            }),
            Mutation::Copy { from, to, options } => Self::Copy(copy_request(from, to, &options)),
            Mutation::Symlink { target, path } => {
                Self::Symlink(v1::SymlinkRequest { path, target, ..Default::default() })
            }
            Mutation::Link { existing, path } => Self::Link(v1::LinkRequest {
                from_path: existing,
                to_path: path,
                ..Default::default()
            }),
            Mutation::SetAttributes { file, follow, attributes } => {
                Self::SetAttributes(attributes_request(file, follow, attributes))
            }
            Mutation::SetMetadata { path, changes } => {
                Self::SetMetadata(metadata_request(path, &changes))
            }
        }
    }
}

impl From<Operation> for v1::Operation {
    fn from(Operation { mutation, may_fail, describe, seen }: Operation) -> Self {
        Self { change: Some(mutation.into()), may_fail, describe, seen: seen.map(Into::into) }
    }
}

impl From<v1::OperationResult> for OperationResult {
    fn from(result: v1::OperationResult) -> Self {
        Self {
            index: result.index as usize,
            failure: result.failure.map(Into::into),
            stat: result.stat.map(Into::into),
            handle: mirage_proto::given(result.handle),
            path: mirage_proto::given(result.path),
        }
    }
}

impl Workspace {
    /// Makes up to 10,000 changes in their order, in one commit and as one step of undo. If one fails that
    /// does not have [`Operation::may_fail`], none is made.
    pub async fn apply(
        &self,
        operations: impl IntoIterator<Item = impl Into<Operation>>,
    ) -> Result<Applied> {
        let operations = operations.into_iter().map(|operation| operation.into().into()).collect();
        let request =
            v1::ApplyRequest { workspace: self.name.clone(), operations, request_id: request_id() };
        let reply = call!(self.client.data, FileServiceClient::apply, request)?;
        Ok(Applied {
            results: reply.results.into_iter().map(Into::into).collect(),
            room: reply.room,
        })
    }

    /// Makes one change at a path where the caller has just found nothing.
    pub(crate) async fn apply_to_absent(&self, mutation: Mutation) -> Result<OperationResult> {
        let operation =
            Operation { mutation, may_fail: false, describe: true, seen: Some(Seen::Nothing) };
        Ok(self.apply([operation]).await?.results.pop().unwrap_or_default())
    }
}
