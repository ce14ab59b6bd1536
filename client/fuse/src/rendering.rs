//! Views, and files whose source gives no size.
//!
//! Programs trust `stat`: `tar` and `sendfile` copy as many bytes as it says. The only way to learn
//! such a size is to fetch the content, and a second fetch may give other bytes. So a lookup fetches
//! all of it into an unnamed temporary file, whose length is the size and which reads are served from.
//! The price is that the first byte waits for the last. A listing fetches nothing.

use std::{
    collections::VecDeque,
    fs::File,
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_sdk::{Errno, Error, Result, Stat};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use crate::{
    nodes::{FRESH, Ino},
    reading::{STREAM, explained},
    tree::Tree,
};

/// A rendering waits this long for the open that follows its lookup, among at most this many.
const KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 64;

const MAX_SIZE: u64 = 16 << 30;

/// The whole content of one file at one time. It lasts while it is open or recent.
pub(crate) struct Rendering {
    file: File,
    pub(crate) size: u64,
    /// Of the stored file that it was made from.
    version: Option<String>,
    finished: Instant,
}

impl Rendering {
    /// Whether it may stand for the file that `stat` describes. With no version, only time can tell.
    pub(crate) fn is_current(&self, stat: &Stat) -> bool {
        self.version == stat.version && (self.version.is_some() || self.finished.elapsed() < FRESH)
    }

    pub(crate) async fn read(self: Arc<Self>, wanted: Range<u64>) -> Result<Bytes> {
        let length = wanted.end.min(self.size).saturating_sub(wanted.start);
        let reading = spawn_blocking(move || {
            let mut bytes = vec![0; length as usize];
            self.file.read_exact_at(&mut bytes, wanted.start)?;
            Ok(bytes.into())
        });
        reading.await.map_err(|error| Errno::Io.because(error))?
    }
}

/// The latest renderings, oldest first.
#[derive(Default)]
pub(crate) struct Recent(VecDeque<Arc<Rendering>>);

impl Recent {
    fn add(&mut self, rendering: Arc<Rendering>) {
        if self.0.len() == MAX_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(rendering);
    }

    pub(crate) fn drop_old(&mut self) {
        self.0.retain(|rendering| rendering.finished.elapsed() < KEPT_FOR);
    }
}

impl Tree {
    /// Gives a node its true size, if it needs a rendering for that.
    pub(crate) async fn measure(&self, ino: Ino) -> Result<()> {
        if !self.node(ino, |node| node.is_rendered() && !node.is_open())? {
            return Ok(());
        }
        let _turn = self.lock(ino).await?;
        self.rendering(ino).await.map(drop)
    }

    /// A node's content, which is fetched unless it is at hand. The caller has the node's turn.
    pub(crate) async fn rendering(&self, ino: Ino) -> Result<Arc<Rendering>> {
        let stat = self.node(ino, |node| node.stat.clone())?;
        if let Some(rendering) = self.node(ino, |node| node.rendering.upgrade())?
            && rendering.is_current(&stat)
        {
            return Ok(rendering);
        }
        let path = self.path(ino)?;
        let fetched = self.fetch(&path, stat.version).await.inspect_err(explained(&path));
        self.node(ino, |node| node.rendered_size = fetched.as_ref().ok().map(|it| it.size))?;
        let rendering = Arc::new(fetched?);
        self.node(ino, |node| node.rendering = Arc::downgrade(&rendering))?;
        self.renderings.lock().add(rendering.clone());
        Ok(rendering)
    }

    async fn fetch(&self, path: &str, version: Option<String>) -> Result<Rendering> {
        let _share = self.memory.for_needed_buffer(STREAM).await?;
        let unsaved = |error| Error::from(error).about("cannot keep it in a temporary file");
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(unsaved)?);
        let mut chunks = self.workspace.render(path).await?;
        let mut size = 0;
        while let Some(chunk) = chunks.try_next().await? {
            size += chunk.len() as u64;
            // A web source may never end.
            if size > MAX_SIZE {
                return Err(Errno::FileTooLarge.because("it is over 16 GiB: read it in the shell"));
            }
            file.write_all(&chunk).await.map_err(unsaved)?;
        }
        file.flush().await.map_err(unsaved)?;
        Ok(Rendering { file: file.into_std().await, size, version, finished: Instant::now() })
    }
}
