//! Writing to an added view. The descriptor keeps the whole view in memory, and sends it to the
//! provider when it is closed.

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_sdk::{Errno, Position, Result};
use rustix::fs::OFlags;

use crate::{
    descriptors::Descriptor,
    memory::{Memory, Share},
    nodes::Ino,
    reading::{Content, log_cause},
    tree::Tree,
};

/// An edited view.
pub(crate) struct Draft {
    path: String,
    pub(crate) bytes: Vec<u8>,
    /// The version of the stored file that it was made from.
    version: Option<String>,
    is_changed: bool,
    /// A write did not fit, so it must never be stored.
    is_torn: bool,
    /// Covers `bytes`, and the copy that is sent.
    shares: Vec<Share>,
}

impl Draft {
    fn resize(&mut self, size: u64, memory: &Memory) -> Result<()> {
        let covered: usize = self.shares.iter().map(Share::num_permits).sum();
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        let needed = size.saturating_mul(2);
        if needed > covered {
            // Growing by at least a quarter keeps the number of shares small.
            let more = (needed - covered).max(covered / 4);
            let Some(share) = memory.for_buffer(more) else {
                self.is_torn = true;
                let error = Errno::FileTooLarge.because("the edited view does not fit in --memory");
                return Err(error).inspect_err(log_cause(&self.path));
            };
            self.shares.push(share);
        }
        self.bytes.resize(size, 0);
        self.is_changed = true;
        Ok(())
    }

    pub(crate) fn write(&mut self, position: Position, data: &[u8], memory: &Memory) -> Result<()> {
        let size = self.bytes.len() as u64;
        let start = if let Position::At(offset) = position { offset } else { size };
        let end = start.saturating_add(data.len() as u64);
        self.resize(size.max(end), memory)?;
        self.bytes[start as usize..][..data.len()].copy_from_slice(data);
        Ok(())
    }
}

impl Tree {
    /// What a descriptor that is opened for writing starts from.
    pub(crate) async fn draft(&self, ino: Ino, flags: OFlags) -> Result<Content> {
        let path = self.path(ino)?;
        let version = self.node(ino, |node| node.stat.version.clone())?;
        let mut draft = Draft {
            path,
            bytes: Vec::new(),
            version,
            is_changed: true,
            is_torn: false,
            shares: Vec::new(),
        };
        if !flags.contains(OFlags::TRUNC) {
            let path = draft.path.clone();
            let mut chunks = self.workspace.render(&path).await.inspect_err(log_cause(&path))?;
            while let Some(chunk) = chunks.try_next().await.inspect_err(log_cause(&path))? {
                draft.write(Position::Append, &chunk, &self.memory)?;
            }
            draft.is_changed = false;
        }
        self.show_size(ino, &draft)?;
        Ok(Content::Draft(draft.into()))
    }

    pub(crate) fn show_size(&self, ino: Ino, draft: &Draft) -> Result<()> {
        self.node(ino, |node| node.shown_size = Some(draft.bytes.len() as u64))
    }

    /// Gives a size to the drafts that are open on a node, and says whether there are any.
    pub(crate) async fn resize_drafts(&self, ino: Ino, size: u64) -> Result<bool> {
        let mut found = false;
        for descriptor in self.descriptors.all().iter().filter(|open| open.ino == ino) {
            if let Content::Draft(draft) = &descriptor.content {
                let mut draft = draft.lock().await;
                draft.resize(size, &self.memory)?;
                self.show_size(ino, &draft)?;
                found = true;
            }
        }
        Ok(found)
    }

    /// Stages a descriptor's draft, if it has one that has changed. A failure is reported once.
    pub(crate) async fn store_draft(&self, descriptor: &Descriptor) -> Result<()> {
        let Content::Draft(draft) = &descriptor.content else { return Ok(()) };
        let mut draft = draft.lock().await;
        if draft.is_torn {
            return Err(Errno::FileTooLarge.into());
        }
        if std::mem::take(&mut draft.is_changed) {
            self.commit().await?;
            let content = Bytes::copy_from_slice(&draft.bytes);
            let stored =
                self.workspace.write_view(&draft.path, content, draft.version.clone()).await;
            draft.version = stored.inspect_err(log_cause(&draft.path))?;
        }
        Ok(())
    }
}
