//! Bytes on their way to one file: a few go in one message, and many in a stream.

use bytes::{Bytes, BytesMut};
use mirage_sdk::{Destination, Upload, Workspace, WriteOptions};
use mirage_types::Result;

/// What is gathered before it is sent.
const BATCH: usize = 256 << 10;

pub(super) struct Outgoing {
    workspace: Workspace,
    destination: Destination,
    pub(super) options: WriteOptions,
    gathered: BytesMut,
    upload: Option<Upload>,
    /// The bytes taken since the last commit.
    pub(super) pending: u64,
}

impl Outgoing {
    pub(super) fn new(
        workspace: Workspace,
        destination: Destination,
        options: WriteOptions,
    ) -> Self {
        Self {
            workspace,
            destination,
            options,
            gathered: BytesMut::new(),
            upload: None,
            pending: 0,
        }
    }

    /// Takes `bytes` if that needs no waiting.
    pub(super) fn gather(&mut self, bytes: &[u8]) -> bool {
        let fits = self.gathered.len() + bytes.len() < BATCH;
        if fits {
            self.gathered.extend_from_slice(bytes);
            self.pending += bytes.len() as u64;
        }
        fits
    }

    /// Takes `bytes`. Once begun, it must be awaited to its end.
    pub(super) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        if self.gather(&bytes) {
            return Ok(());
        }
        self.pending += bytes.len() as u64;
        let start = || self.workspace.upload(self.destination.clone(), self.options.clone());
        let upload = self.upload.get_or_insert_with(start);
        upload.send(self.gathered.split().freeze()).await?;
        upload.send(bytes).await
    }

    /// Applies what has been taken as one write.
    pub(super) async fn commit(&mut self, close: bool) -> Result<()> {
        let rest = self.gathered.split().freeze();
        self.pending = 0;
        match self.upload.take() {
            Some(mut upload) => {
                upload.send(rest).await?;
                upload.finish(close).await
            }
            None => {
                self.workspace
                    .write(self.destination.clone(), rest, self.options.clone(), close)
                    .await
            }
        }
        .map(drop)
    }
}
