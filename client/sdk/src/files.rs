//! Reading files, and changing names and attributes.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use mirage_proto::{
    time,
    v1::{self, file_service_client::FileServiceClient},
};
use mirage_types::{
    Attributes, Entry, Follow, Metadata, MetadataChanges, Needles, Range, Result, Seen, Stat,
    WalkItem, WalkOptions,
};

use crate::{
    Destination, Mutation, Workspace,
    apply::{attributes_request, metadata_request},
    link::{call, messages, request_id},
    resume::{self, Reading},
};

/// A file's bytes. Dropping the stream stops the read.
pub type Chunks = BoxStream<'static, Result<Bytes>>;

/// A step of [`Workspace::read_many`]. A file is a `Start`, its `Data` and an `End`; a file that cannot
/// be opened is only an `End`.
#[derive(Debug)]
pub enum Part {
    /// The next file's metadata.
    Start(Stat),
    /// Its next bytes.
    Data(Bytes),
    /// Whether all of it was read.
    End(Result<()>),
}

pub(crate) fn stat(stat: Option<v1::Stat>) -> Stat {
    stat.unwrap_or_default().into()
}

impl Workspace {
    /// A file's metadata and its real path.
    pub async fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        let request = v1::StatRequest {
            workspace: self.name.clone(),
            path: path.to_owned(),
            no_follow: follow == Follow::No,
            handle: String::new(),
            seen: self.seen_absent.then(|| Seen::Nothing.into()),
        };
        let found = call!(self.client.data, FileServiceClient::stat, request)?;
        Ok(Entry { path: found.path, stat: stat(found.stat) })
    }

    /// Everything below a directory, in batches. A `max_depth` of 1 lists the directory.
    pub async fn walk(
        &self,
        path: &str,
        max_depth: Option<u32>,
    ) -> Result<BoxStream<'static, Result<Vec<WalkItem>>>> {
        self.walk_with(path, WalkOptions { max_depth, ..WalkOptions::default() }).await
    }

    /// As [`Workspace::walk`], with what can make it cheaper.
    pub async fn walk_with(
        &self,
        path: &str,
        WalkOptions { max_depth, seen, kinds_only, peek }: WalkOptions,
    ) -> Result<BoxStream<'static, Result<Vec<WalkItem>>>> {
        let request = v1::WalkRequest {
            workspace: self.name.clone(),
            path: path.to_owned(),
            max_depth,
            kinds_only,
            peek,
            seen: seen.map(Into::into),
        };
        let replies = messages(call!(self.client.data, FileServiceClient::walk, request)?);
        Ok(replies.map_ok(|reply| reply.entries.into_iter().map(Into::into).collect()).boxed())
    }

    /// Reads a range of one version of a file. `seen`, from a walk or a stat, saves a check at the source.
    pub async fn read(
        &self,
        path: &str,
        range: Range,
        seen: Option<Stat>,
    ) -> Result<(Stat, Chunks)> {
        Reading::new(self, path, range, seen).chunks().await
    }

    /// As [`Workspace::read`], for a command plane that can borrow the file: see the crate `mirage-loan`. It
    /// gives the file's metadata, its first bytes and the rest of the read.
    pub async fn read_borrowing(
        &self,
        path: &str,
        range: Range,
        seen: Option<Stat>,
        ticket: Bytes,
    ) -> Result<(Stat, Bytes, Reading)> {
        let mut reading = Reading::new(self, path, range, seen).borrowing(ticket);
        let (stat, first) = reading.start().await?;
        Ok((stat, first, reading))
    }

    /// As [`Workspace::read`], for bytes that nobody will act on. The file does not count as read.
    pub async fn peek(&self, path: &str, range: Range, seen: Option<Stat>) -> Result<Chunks> {
        Ok(Reading::new(self, path, range, seen).peeking().chunks().await?.1)
    }

    /// Reads some columns of some rows from the `rows.jsonl` of a database's table.
    pub async fn select(
        &self,
        path: &str,
        selection: mirage_types::Selection,
    ) -> Result<(Stat, Chunks)> {
        Reading::new(self, path, Range::ALL, None).selecting(selection).chunks().await
    }

    /// Reads up to 10,000 whole files in one call, each with what was seen of it.
    pub async fn read_many(
        &self,
        files: Vec<(String, Option<Stat>)>,
    ) -> Result<BoxStream<'static, Result<Part>>> {
        self.read_containing(files, Needles::default()).await
    }

    /// As [`Workspace::read_many`], for a search. What has none of the needles may be left out.
    pub async fn read_containing(
        &self,
        files: Vec<(String, Option<Stat>)>,
        needles: Needles,
    ) -> Result<BoxStream<'static, Result<Part>>> {
        let wanted =
            |(path, seen): (String, Option<Stat>)| v1::Wanted { path, seen: seen.map(Into::into) };
        resume::read_many(self.clone(), files.into_iter().map(wanted).collect(), needles).await
    }

    /// Makes a directory, and with `parents` those above it; then it may also exist already.
    pub async fn mkdir(&self, path: &str, mode: u32, parents: bool) -> Result<()> {
        let path = path.to_owned();
        if self.seen_absent {
            return self.apply_to_absent(Mutation::Mkdir { path, mode, parents }).await.map(drop);
        }
        let request = v1::MkdirRequest {
            workspace: self.name.clone(),
            path,
            mode: Some(mode),
            parents,
            request_id: request_id(),
        };
        call!(self.client.data, FileServiceClient::mkdir, request).map(drop)
    }

    /// Removes a file, a link or an empty directory; with `recursive`, a whole tree.
    pub async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        self.remove_if(path, recursive, None).await
    }

    /// As [`Workspace::remove`]. With a version it is `ESTALE` unless the path has that one.
    pub async fn remove_if(
        &self,
        path: &str,
        recursive: bool,
        expected_version: Option<String>,
    ) -> Result<()> {
        let workspace = self.name.clone();
        let path = path.to_owned();
        let request_id = request_id();
        let request =
            v1::DeleteRequest { workspace, path, recursive, request_id, expected_version };
        call!(self.client.data, FileServiceClient::delete, request).map(drop)
    }

    /// As `rename(2)`, but it also moves files and trees between mounts.
    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.rename_if(from, to, false).await
    }

    /// As [`Workspace::rename`]. With `exclusive` it is `EEXIST` if anything has the new name.
    pub async fn rename_if(&self, from: &str, to: &str, exclusive: bool) -> Result<()> {
        let from = from.to_owned();
        let to = to.to_owned();
        if self.seen_absent {
            return self.apply_to_absent(Mutation::Rename { from, to, exclusive }).await.map(drop);
        }
        let request = v1::RenameRequest {
            workspace: self.name.clone(),
            from_path: from,
            to_path: to,
            request_id: request_id(),
            exclusive,
        };
        call!(self.client.data, FileServiceClient::rename, request).map(drop)
    }

    /// Makes a symbolic link at `path`.
    pub async fn symlink(&self, target: &str, path: &str) -> Result<()> {
        let workspace = self.name.clone();
        let path = path.to_owned();
        let target = target.to_owned();
        let request = v1::SymlinkRequest { workspace, path, target, request_id: request_id() };
        call!(self.client.data, FileServiceClient::symlink, request).map(drop)
    }

    /// Gives a file a second name in the same mount.
    pub async fn link(&self, existing: &str, path: &str) -> Result<()> {
        let workspace = self.name.clone();
        let from_path = existing.to_owned();
        let to_path = path.to_owned();
        let request = v1::LinkRequest { workspace, from_path, to_path, request_id: request_id() };
        call!(self.client.data, FileServiceClient::link, request).map(drop)
    }

    /// Changes a file's mode, time or length.
    pub async fn set_attributes(
        &self,
        path: &str,
        follow: Follow,
        attributes: Attributes,
    ) -> Result<()> {
        self.set_attributes_of(Destination::Path(path.to_owned()), follow, attributes).await
    }

    /// As [`Workspace::set_attributes`], for a path or a handle.
    pub async fn set_attributes_of(
        &self,
        file: Destination,
        follow: Follow,
        attributes: Attributes,
    ) -> Result<()> {
        let request = v1::SetAttributesRequest {
            workspace: self.name.clone(),
            request_id: request_id(),
            ..attributes_request(file, follow, attributes)
        };
        call!(self.client.data, FileServiceClient::set_attributes, request).map(drop)
    }

    /// A file's attributes in an object store, such as its type, its tags and its encryption.
    pub async fn metadata(&self, path: &str) -> Result<Metadata> {
        let request =
            v1::GetMetadataRequest { workspace: self.name.clone(), path: path.to_owned() };
        let reply = call!(self.client.data, FileServiceClient::get_metadata, request)?;
        Ok(reply.metadata.into_iter().collect())
    }

    /// Stages changes to those attributes.
    pub async fn set_metadata(&self, path: &str, changes: &MetadataChanges) -> Result<()> {
        let request = v1::SetMetadataRequest {
            workspace: self.name.clone(),
            request_id: request_id(),
            ..metadata_request(path.to_owned(), changes)
        };
        call!(self.client.data, FileServiceClient::set_metadata, request).map(drop)
    }

    /// Makes a URL that reads, or writes, one S3 or R2 object with no other credentials.
    pub async fn presign(&self, path: &str, write: bool, lifetime: Duration) -> Result<String> {
        let workspace = self.name.clone();
        let path = path.to_owned();
        let request =
            v1::PresignRequest { workspace, path, write, lifetime: Some(time::span(lifetime)) };
        Ok(call!(self.client.data, FileServiceClient::presign, request)?.url)
    }
}
