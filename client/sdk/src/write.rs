//! Writing files: whole, as a stream, or through a handle.

use bytes::Bytes;
use futures::stream;
use jiff::Timestamp;
use mirage_proto::{
    MAX_CHUNK, time,
    v1::{self, file_service_client::FileServiceClient, write_header},
};
use mirage_types::{Errno, Result, Stat};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Mutation, Workspace,
    apply::{copy_request, open_request},
    files::stat,
    link::{call, failure, request_id},
};

/// The file that a write is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The file at this path, which is made if need be.
    Path(String),
    /// The file that [`Workspace::open`] gave this handle for.
    Handle(String),
}

impl Destination {
    /// The path and the handle, of which one is empty.
    pub(crate) fn into_fields(self) -> (String, String) {
        match self {
            Self::Path(path) => (path, String::new()),
            Self::Handle(handle) => (String::new(), handle),
        }
    }
}

/// Where the bytes of a write go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Position {
    /// In place of the content.
    #[default]
    Replace,
    /// At the end, as one piece.
    Append,
    /// Over the content, from this offset.
    At(u64),
}

/// How a file is written.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Where the bytes go.
    pub position: Position,
    /// Fail with `EEXIST` if anything has this name.
    pub exclusive: bool,
    /// Fail with `ESTALE` unless the file has this version.
    pub expected_version: Option<String>,
    /// The mode to give it.
    pub mode: Option<u32>,
    /// The bits that a new file lacks, if not `0o022`.
    pub umask: Option<u32>,
    /// The time of change to give it, if not now.
    pub modified: Option<Timestamp>,
    /// When the caller made the write, if it has held it back. That is shown, but not published.
    pub written: Option<Timestamp>,
    /// It is no step for undo. Only on a `memory` mount.
    pub incidental: bool,
    /// An id of the caller's own, with which it can safely repeat the write later.
    pub request_id: Option<String>,
}

/// How a file is opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Empty it.
    pub truncate: bool,
    /// Fail with `EEXIST` if anything has this name.
    pub exclusive: bool,
    /// The bits that a new file lacks, if not `0o022`.
    pub umask: Option<u32>,
    /// The mode of a new file, if not `0o666`.
    pub mode: Option<u32>,
    /// Fail with `ENOENT` unless the path itself names a regular file.
    pub existing: bool,
}

/// A write under way. The file changes only at [`Upload::finish`], and not at all if this is dropped.
pub struct Upload {
    sender: mpsc::Sender<v1::WriteRequest>,
    reply: AbortOnDropHandle<Result<Stat>>,
    /// Why the server has ended the call, once that is known.
    refusal: Option<mirage_types::Error>,
}

fn pieces(mut bytes: Bytes) -> impl Iterator<Item = v1::WriteRequest> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let data = bytes.split_to(bytes.len().min(MAX_CHUNK));
        Some(v1::WriteRequest { data, ..v1::WriteRequest::default() })
    })
}

impl Upload {
    /// Sends the next bytes, waiting while the server is behind.
    pub async fn send(&mut self, bytes: Bytes) -> Result<()> {
        for piece in pieces(bytes) {
            self.push(piece).await?;
        }
        Ok(())
    }

    async fn push(&mut self, message: v1::WriteRequest) -> Result<()> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let early_reply = tokio::select! {
            Ok(()) = self.sender.send(message) => return Ok(()),
            reply = &mut self.reply => reply,
        };
        let refusal = match early_reply {
            Ok(Err(error)) => error,
            // A write cannot succeed before its last message.
            Ok(Ok(_)) | Err(_) => Errno::Io.into(),
        };
        self.refusal = Some(refusal.clone());
        Err(refusal)
    }

    /// Applies the write, and with `close` gives up its handle.
    pub async fn finish(mut self, close: bool) -> Result<Stat> {
        self.push(v1::WriteRequest { finish: true, close, ..v1::WriteRequest::default() }).await?;
        drop(self.sender);
        self.reply.await.map_err(|error| Errno::Io.because(error))?
    }
}

/// The header of a write, without its workspace and its request id.
pub(crate) fn header(destination: Destination, options: WriteOptions) -> v1::WriteHeader {
    let (path, handle) = destination.into_fields();
    v1::WriteHeader {
        path,
        handle,
        position: match options.position {
            Position::Replace => None,
            Position::Append => Some(write_header::Position::Append(true)),
            Position::At(offset) => Some(write_header::Position::Offset(offset)),
        },
        exclusive: options.exclusive,
        expected_version: options.expected_version,
        mode: options.mode,
        umask: options.umask,
        modify_time: options.modified.map(time::stamp),
        write_time: options.written.map(time::stamp),
        incidental: options.incidental,
        ..Default::default()
    }
}

impl Workspace {
    fn header(
        &self,
        destination: Destination,
        mut options: WriteOptions,
    ) -> Option<v1::WriteHeader> {
        let request_id = options.request_id.take().unwrap_or_else(request_id);
        Some(v1::WriteHeader {
            workspace: self.name.clone(),
            request_id,
            ..header(destination, options)
        })
    }

    /// Writes bytes that are all at hand, and with `close` gives up the destination's handle.
    pub async fn write(
        &self,
        destination: Destination,
        mut bytes: Bytes,
        options: WriteOptions,
        close: bool,
    ) -> Result<Stat> {
        let last_piece = bytes.split_off(bytes.len().saturating_sub(MAX_CHUNK));
        let mut messages: Vec<_> = pieces(bytes).collect();
        messages.push(v1::WriteRequest { header: None, data: last_piece, finish: true, close });
        if let Some(first) = messages.first_mut() {
            first.header = self.header(destination, options);
        }
        Ok(stat(call!(self.client.data, FileServiceClient::write, stream::iter(messages))?.stat))
    }

    /// Starts a write whose bytes come bit by bit. It must be called within a Tokio runtime.
    pub fn upload(&self, destination: Destination, options: WriteOptions) -> Upload {
        let first = v1::WriteRequest {
            header: self.header(destination, options),
            ..v1::WriteRequest::default()
        };
        let (sender, rest) = mpsc::channel(4);
        let mut files = FileServiceClient::new(self.client.data.clone());
        let messages = futures::StreamExt::chain(stream::iter([first]), ReceiverStream::new(rest));
        let reply = async move {
            let reply = files.write(messages).await.map_err(failure)?;
            Ok(stat(reply.into_inner().stat))
        };
        let task = tokio::spawn(tracing::Instrument::in_current_span(reply));
        Upload { sender, reply: AbortOnDropHandle::new(task), refusal: None }
    }

    /// Copies one file's content inside the data plane. Of `options`, the mode, umask and time count.
    pub async fn copy(&self, from: &str, to: &str, options: WriteOptions) -> Result<Stat> {
        let request = v1::CopyRequest {
            workspace: self.name.clone(),
            request_id: request_id(),
            ..copy_request(from.to_owned(), to.to_owned(), &options)
        };
        Ok(stat(call!(self.client.data, FileServiceClient::copy, request)?.stat))
    }

    /// Opens a file for writing, and makes it if need be. The handle follows it through renames, and
    /// lasts five minutes from its last renewal.
    pub async fn open(&self, path: &str, options: OpenOptions) -> Result<(String, Stat)> {
        let path = path.to_owned();
        if self.seen_absent {
            let opened = self.apply_to_absent(Mutation::Open { path, options }).await?;
            return Ok((opened.handle.unwrap_or_default(), opened.stat.unwrap_or_default()));
        }
        let request = v1::OpenRequest {
            workspace: self.name.clone(),
            request_id: request_id(),
            ..open_request(path, options)
        };
        let reply = call!(self.client.data, FileServiceClient::open, request)?;
        Ok((reply.handle, stat(reply.stat)))
    }

    /// Extends a handle's lease.
    pub async fn renew(&self, handle: &str) -> Result<()> {
        let request = v1::RenewRequest { workspace: self.name.clone(), handle: handle.to_owned() };
        call!(self.client.data, FileServiceClient::renew, request).map(drop)
    }

    /// Gives up a handle.
    pub async fn close(&self, handle: &str) -> Result<()> {
        let request = v1::CloseRequest { workspace: self.name.clone(), handle: handle.to_owned() };
        call!(self.client.data, FileServiceClient::close, request).map(drop)
    }

    /// Makes every write so far survive power loss.
    pub async fn flush(&self) -> Result<()> {
        let request = v1::FlushRequest { workspace: self.name.clone() };
        call!(self.client.data, FileServiceClient::flush, request).map(drop)
    }
}
