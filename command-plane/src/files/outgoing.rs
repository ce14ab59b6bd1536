//! Bytes on their way to one file: a few go in one message, and many in a stream.

use bytes::{Bytes, BytesMut};
use mirage_sdk::{Destination, Upload, Workspace, WriteOptions};
use mirage_types::Result;

/// What is gathered before it is sent.
const BATCH: usize = 256 << 10;

pub(super) struct Outgoing {
    workspace: Workspace,
    destination: Destination,
    options: WriteOptions,
    gathered: BytesMut,
    upload: Option<Upload>,
    size: u64,
}

impl Outgoing {
    pub(super) fn new(
        workspace: Workspace,
        destination: Destination,
        options: WriteOptions,
    ) -> Self {
        Self { workspace, destination, options, gathered: BytesMut::new(), upload: None, size: 0 }
    }

    /// The bytes that it has taken.
    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// Takes `bytes`. Once begun, it must be awaited to its end.
    pub(super) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        if self.gathered.len() + bytes.len() < BATCH {
            self.gathered.extend_from_slice(&bytes);
            return Ok(());
        }
        let start = || self.workspace.upload(self.destination.clone(), self.options.clone());
        let upload = self.upload.get_or_insert_with(start);
        upload.send(self.gathered.split().freeze()).await?;
        upload.send(bytes).await
    }

    /// Applies what has been taken as one write, and with `close` gives up the handle.
    pub(super) async fn commit(&mut self, close: bool) -> Result<()> {
        let rest = self.gathered.split().freeze();
        if let Some(mut upload) = self.upload.take() {
            upload.send(rest).await?;
            upload.finish(close).await?;
        } else {
            self.workspace
                .write(self.destination.clone(), rest, self.options.clone(), close)
                .await?;
        }
        Ok(())
    }
}
