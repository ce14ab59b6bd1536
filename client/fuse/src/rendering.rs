//! Views, and files whose source gives no size.
//!
//! Programs trust `stat`: `tar` and `sendfile` copy as many bytes as it says. The only way to learn
//! such a size is to fetch the content, and a second fetch may give other bytes. So a lookup fetches
//! all of it into an unnamed temporary file, whose length is the size and which reads are served from.
//! The price is that the first byte waits for the last. A listing fetches nothing.
//!
//! All these files share one budget of bytes. Those that nobody has open make way for a new one.

use std::{
    collections::VecDeque,
    fs::File,
    ops::Range,
    os::unix::fs::FileExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_sdk::{Errno, Error, Result, Stat};
use parking_lot::Mutex;
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use crate::{
    nodes::{FRESH, Ino},
    reading::{STREAM_MEMORY, log_cause},
    tree::Tree,
};

/// How long a rendering is kept for the open that follows its lookup.
const KEPT_FOR: Duration = Duration::from_secs(5);

/// The most renderings that are kept for that.
const MAX_KEPT: usize = 64;

/// One command looks a name up several times, and each would otherwise fetch as far as the failure.
const FAILURE_KEPT_FOR: Duration = Duration::from_secs(5);

/// Bytes of the budget, which go back to it on drop.
struct Reservation {
    used: Arc<AtomicU64>,
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// A fetch that has failed.
pub(crate) struct Failure {
    path: String,
    version: Option<String>,
    error: Error,
    time: Instant,
}

impl Failure {
    /// Its error, if it is recent and was for the same version of the same file.
    fn recall(&self, path: &str, stat: &Stat) -> Option<Error> {
        let is_same = self.path == path && self.version == stat.version;
        let is_recent = self.time.elapsed() < FAILURE_KEPT_FOR;
        if is_same && is_recent { Some(self.error.clone()) } else { None }
    }
}

/// The whole content of one file at one time. It lasts while it is open or recent.
pub(crate) struct Rendering {
    file: File,
    pub(crate) size: u64,
    /// Of the stored file that it was made from.
    version: Option<String>,
    finished: Instant,
    _reservation: Reservation,
}

impl Rendering {
    /// Whether it may stand for the file that `stat` describes. If the source gives no version,
    /// it is trusted for as long as the kernel trusts attributes.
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

/// The latest renderings, and the budget that all renderings share.
pub(crate) struct Renderings {
    /// Oldest first.
    recent: Mutex<VecDeque<Arc<Rendering>>>,
    budget: u64,
    used: Arc<AtomicU64>,
}

impl Renderings {
    pub(crate) fn new(budget: u64) -> Self {
        Self { recent: Mutex::default(), budget, used: Arc::default() }
    }

    fn add(&self, rendering: Arc<Rendering>) {
        let mut recent = self.recent.lock();
        if recent.len() == MAX_KEPT {
            recent.pop_front();
        }
        recent.push_back(rendering);
    }

    pub(crate) fn drop_old(&self) {
        self.recent.lock().retain(|rendering| rendering.finished.elapsed() < KEPT_FOR);
    }

    /// Adds to a reservation. It fails rather than wait for room, since a file that stays open would
    /// never give its room back.
    fn grow(&self, reservation: &mut Reservation, bytes: u64) -> Result<()> {
        if reservation.bytes + bytes > self.budget {
            return Err(
                Errno::FileTooLarge.because("it is larger than --disk: read it in the shell")
            );
        }
        let mut recent = self.recent.lock();
        while self.used.load(Relaxed) + bytes > self.budget {
            if recent.pop_front().is_none() {
                return Err(
                    Errno::NoSpace.because("other views and files of unknown size fill --disk")
                );
            }
        }
        self.used.fetch_add(bytes, Relaxed);
        reservation.bytes += bytes;
        Ok(())
    }
}

impl Tree {
    /// Gives a node its true size, if it needs a rendering for that.
    pub(crate) async fn measure(&self, ino: Ino) -> Result<()> {
        if !self.node(ino, |node| node.is_rendered() && !node.is_open())? {
            return Ok(());
        }
        let _lock = self.lock(ino).await?;
        self.rendering(ino).await.map(drop)
    }

    /// A node's content, which is fetched unless it is at hand. The caller holds the node's lock.
    pub(crate) async fn rendering(&self, ino: Ino) -> Result<Arc<Rendering>> {
        let stat = self.node(ino, |node| node.stat.clone())?;
        if let Some(rendering) = self.node(ino, |node| node.rendering.upgrade())?
            && rendering.is_current(&stat)
        {
            return Ok(rendering);
        }
        let path = self.path(ino)?;
        if let Some(error) =
            self.node(ino, |node| node.failed_fetch.as_ref()?.recall(&path, &stat))?
        {
            return Err(error);
        }
        let fetched = self.fetch(&path, stat.version.clone()).await.inspect_err(log_cause(&path));
        let rendering = match fetched {
            Ok(rendering) => Arc::new(rendering),
            Err(error) => {
                let failure = Failure {
                    path,
                    version: stat.version,
                    error: error.clone(),
                    time: Instant::now(),
                };
                self.node(ino, |node| {
                    node.rendered_size = None;
                    node.failed_fetch = Some(Box::new(failure));
                })?;
                return Err(error);
            }
        };
        self.node(ino, |node| {
            node.rendered_size = Some(rendering.size);
            node.failed_fetch = None;
            node.rendering = Arc::downgrade(&rendering);
        })?;
        self.renderings.add(rendering.clone());
        Ok(rendering)
    }

    async fn fetch(&self, path: &str, version: Option<String>) -> Result<Rendering> {
        self.commit().await?;
        let _share = self.memory.for_needed_buffer(STREAM_MEMORY).await?;
        let unsaved = |error| Error::from(error).about("cannot keep it in a temporary file");
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(unsaved)?);
        let mut chunks = self.workspace.render(path).await?;
        let mut reservation = Reservation { used: self.renderings.used.clone(), bytes: 0 };
        while let Some(chunk) = chunks.try_next().await? {
            self.renderings.grow(&mut reservation, chunk.len() as u64)?;
            file.write_all(&chunk).await.map_err(unsaved)?;
        }
        file.flush().await.map_err(unsaved)?;
        Ok(Rendering {
            file: file.into_std().await,
            size: reservation.bytes,
            version,
            finished: Instant::now(),
            _reservation: reservation,
        })
    }
}
