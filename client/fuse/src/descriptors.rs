//! Opening and closing files.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};

use fuser::{FopenFlags, INodeNo};
use mirage_sdk::{Errno, Follow, OpenOptions, Range, Result, SyncPolicy, view};
use rustix::fs::OFlags;

use crate::{
    attributes::Found,
    nodes::{Ino, Node, View},
    reading::{Content, Reader},
    tree::Tree,
    writing::Pending,
};

/// One `open(2)`, with all its duplicates.
pub(crate) struct Descriptor {
    pub(crate) ino: Ino,
    pub(crate) content: Content,
    pub(crate) reader: tokio::sync::Mutex<Reader>,
    writes: bool,
    pub(crate) has_written: AtomicBool,
    /// The process that opened it. It is set only if closing publishes the file or stores a view.
    publisher: Option<u32>,
    /// The node's count of lost writes at the open.
    losses: u64,
}

/// What the kernel says of an open.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    pub(crate) flags: OFlags,
    pub(crate) thread: u32,
}

impl Opening {
    fn writes(self) -> bool {
        self.flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
    }
}

/// The process that a thread belongs to.
fn process_of(thread: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}

impl Tree {
    pub(crate) fn publishes_at_close(&self) -> bool {
        self.info.sync_policy == SyncPolicy::Immediate
    }

    /// Whether a file reads as its preview. One that is being written here does not.
    fn is_previewed(&self, ino: Ino) -> Result<bool> {
        let Ok(path) = self.path(ino) else { return Ok(false) };
        self.is_previewed_at(ino, &path)
    }

    fn is_previewed_at(&self, ino: Ino, path: &str) -> Result<bool> {
        let is_table = |node: &mut Node| {
            let is_stored_file = node.stat.is_file() && node.view.is_none();
            is_stored_file && node.writers == 0 && view::is_previewed(path, node.stat.size)
        };
        Ok(view::has_previews(&self.info.mounts, path) && self.node(ino, is_table)?)
    }

    /// A program that has read a preview takes that for the file. So it may not change, replace or
    /// remove the file, as `sed -i`, `gzip` and `mv` to another disk would.
    pub(crate) fn refuse_previewed(&self, ino: Ino) -> Result<()> {
        if self.is_previewed(ino)? {
            return Err(
                Errno::ReadOnly.because("it reads as its preview, so it must stay as it is")
            );
        }
        Ok(())
    }

    /// Refuses to give a previewed file a name that has no preview, such as an editor's `t.csv~`.
    /// Under that name it could be removed.
    pub(crate) fn refuse_unprotected_name(&self, ino: Ino, path: &str) -> Result<()> {
        let stays_protected = self.is_previewed_at(ino, path)?;
        if stays_protected {
            return Ok(());
        }
        self.refuse_previewed(ino)
    }

    fn register(&self, ino: Ino, opening: Opening, content: Content) -> Result<u64> {
        let writes = opening.writes();
        let losses = self.node(ino, |node| {
            if writes {
                node.writers += 1;
            } else {
                node.readers += 1;
            }
            node.losses.count
        })?;
        self.active.lock().insert(ino);
        let publishes =
            writes && (self.publishes_at_close() || matches!(content, Content::Draft(_)));
        let publisher = if publishes { process_of(opening.thread) } else { None };
        Ok(self.descriptors.add(Descriptor {
            ino,
            content,
            reader: tokio::sync::Mutex::default(),
            writes,
            has_written: AtomicBool::new(false),
            publisher,
            losses,
        }))
    }

    /// Gives a node a handle. If it has one already, the new one is closed.
    async fn keep(&self, ino: Ino, opening: Opening, mut handle: Option<String>) -> Result<()> {
        self.node(ino, |node| {
            let kept = if opening.writes() { &mut node.handle } else { &mut node.held };
            if kept.is_none() {
                *kept = handle.take();
            }
        })?;
        self.discard(handle).await;
        Ok(())
    }

    async fn discard(&self, handle: Option<String>) {
        if let Some(handle) = handle
            && let Err(error) = self.workspace.close(&handle).await
        {
            tracing::warn!(%error, "a handle is left to expire");
        }
    }

    pub(crate) async fn create(
        &self,
        (parent, name): (Ino, &str),
        mode: u32,
        opening: Opening,
    ) -> Result<(Found, u64)> {
        let _paths = self.paths.read().await;
        let options = OpenOptions {
            truncate: opening.flags.contains(OFlags::TRUNC),
            exclusive: opening.flags.contains(OFlags::EXCL),
            mode: Some(mode & 0o7777),
            // The kernel has applied the caller's.
            umask: Some(0),
            existing: false,
        };
        let path = self.path_in(parent, name)?;
        if opening.writes()
            && let Some(found) = self
                .create_later((parent, &path), mode, options.exclusive, options.truncate)
                .await?
        {
            let number = self.register(found.attributes.ino.0, opening, Content::Stored)?;
            return Ok((found, number));
        }
        self.commit().await?;
        let workspace = self.for_making(parent, name);
        let opened = workspace.open(&path, options).await;
        let (handle, stat) = opened.map_err(self.stale_if_not_made(parent))?;
        if options.exclusive {
            self.note_exclusive(name);
        }
        let found = self.enter_new(parent, name, stat)?;
        let ino = found.attributes.ino.0;
        self.node(ino, |node| node.handle = Some(handle))?;
        let number = self.register(ino, opening, Content::Stored)?;
        if self.absences.lock().made(parent) {
            self.learn_names(parent).await;
        }
        Ok((found, number))
    }

    /// Has the workspace note a source's version as the base of later writes, which a read through a handle
    /// for writing does not do.
    async fn note_as_read(&self, ino: Ino, path: &str) -> Result<()> {
        if !self.node(ino, |node| node.stat.is_staged())? {
            // The open that follows reports a failure.
            self.workspace.read(path, Range::Span { offset: 0, length: 1 }, None).await.ok();
        }
        Ok(())
    }

    /// Asks the data plane for what is at a node's name now, and empties it if need be.
    async fn confirm(&self, ino: Ino, opening: Opening) -> Result<()> {
        let path = self.path(ino)?;
        let truncate = opening.flags.contains(OFlags::TRUNC);
        let asked = Instant::now();
        let opened = if opening.writes() {
            self.commit().await?;
            self.queue.forget_room();
            if opening.flags.contains(OFlags::RDWR) && !truncate {
                self.note_as_read(ino, &path).await?;
            }
            let options = OpenOptions { truncate, existing: true, ..OpenOptions::default() };
            self.workspace.open(&path, options).await.map(|(handle, stat)| (Some(handle), stat))
        } else if self.node(ino, |node| node.held.is_some())? {
            self.workspace.stat(&path, Follow::No).await.map(|entry| (None, entry.stat))
        } else {
            self.workspace.hold(&path).await
        };
        let (handle, stat) = opened.map_err(self.stale_if_absent(ino))?;
        let fits = self.node(ino, |node| {
            let mut compared = stat.clone();
            // This open has made the new version itself, so that is no sign of another writer.
            if truncate {
                compared.version.clone_from(&node.stat.version);
            }
            node.fits(&compared)
        })?;
        if !fits {
            self.discard(handle).await;
            return Err(self.nodes.lock().disown(ino));
        }
        self.node(ino, |node| node.changed(stat))?;
        self.nodes.lock().confirm(ino, asked);
        self.keep(ino, opening, handle).await
    }

    /// What a read of a node gives, now that it is being opened.
    async fn content(&self, ino: Ino) -> Result<Content> {
        let (view, stat) = self.node(ino, |node| (node.view, node.stat.clone()))?;
        if self.node(ino, |node| node.is_rendered())? {
            let reported_size = self.node(ino, |node| node.rendered_size)?;
            let rendering = self.rendering(ino).await?;
            // `sendfile` stops at the size that the kernel has. If that is out of date, `ESTALE` makes
            // the kernel look the name up again.
            if Some(rendering.size) != reported_size {
                return Err(Errno::Stale.into());
            }
            return Ok(Content::Rendered(rendering));
        }
        if self.is_previewed(ino)? {
            let (preview, share) = self.preview(&self.path(ino)?).await?;
            self.node(ino, |node| node.shown_size = Some(preview.len() as u64))?;
            return Ok(Content::Preview { bytes: preview, _share: share });
        }
        if view == Some(View::Table(view::View::Raw)) {
            let path = self.path(ino)?;
            let name = view::parse(&path).ok_or(Errno::Stale)?;
            return Ok(Content::Raw(name.file.to_owned(), stat));
        }
        Ok(Content::Stored)
    }

    pub(crate) async fn open(&self, ino: Ino, opening: Opening) -> Result<(u64, FopenFlags)> {
        let (paths, mut pending) = self.lock_with_paths(ino).await?;
        if opening.writes() && self.node(ino, |node| node.is_writable_view())? {
            let draft = self.draft(ino, opening.flags).await?;
            return Ok((self.register(ino, opening, draft)?, FopenFlags::FOPEN_DIRECT_IO));
        }
        if opening.writes() {
            self.refuse_view(ino)?;
            self.refuse_previewed(ino)?;
        }
        self.push(ino, &mut pending).await?;
        if !opening.writes()
            && !self.is_previewed(ino)?
            && let Some(content) = self.read_queued(ino)?
        {
            let flags = self.open_flags(ino, opening, &content, false)?;
            return Ok((self.register(ino, opening, content)?, flags));
        }
        self.settle_node(ino).await?;
        let before = self.found(ino)?.attributes;
        // A file without a name is opened through /proc.
        let (is_view, is_removed) =
            self.node(ino, |node| (node.view.is_some(), node.stat.links == 0 && node.is_open()))?;
        let truncates = opening.flags.contains(OFlags::TRUNC);
        let is_plain_read = !opening.writes() && !is_removed && !self.is_previewed(ino)?;
        let small = if is_plain_read { self.read_small(ino).await? } else { None };
        if small.is_none() && !is_view && (!is_removed || truncates) {
            self.confirm(ino, opening).await?;
        }
        self.check_published(ino).await?;
        // A fetch may take minutes, which a directory's rename must not wait for.
        let _paths = if self.node(ino, |node| node.is_rendered())? {
            drop(paths);
            None
        } else {
            Some(paths)
        };
        let content = match small {
            Some(small) => Ok(small),
            None if opening.writes() => Ok(Content::Stored),
            None => self.content(ino).await,
        };
        let content = match content {
            Ok(content) => content,
            Err(error) => {
                self.close_if_unused(ino, &mut pending).await?;
                return Err(error);
            }
        };
        let has_changed = self.found(ino)?.attributes != before;
        if has_changed && let Some(notifier) = self.notifier.get() {
            // With a negative offset no page is touched, so this waits for no other request.
            notifier.inval_inode(INodeNo(ino), -1, 0)?;
        }
        let flags = self.open_flags(ino, opening, &content, has_changed)?;
        Ok((self.register(ino, opening, content)?, flags))
    }

    /// Decides how the kernel may use its page cache for a new descriptor.
    fn open_flags(
        &self,
        ino: Ino,
        opening: Opening,
        content: &Content,
        has_changed: bool,
    ) -> Result<FopenFlags> {
        let mut flags = FopenFlags::empty();
        flags.set(FopenFlags::FOPEN_NOFLUSH, !opening.writes());
        // The kernel would append to its pages at the old size.
        let appends_at_old_size = has_changed
            && opening.flags.contains(OFlags::APPEND)
            && !opening.flags.contains(OFlags::TRUNC);
        let is_generated = matches!(content, Content::Rendered(..) | Content::Preview { .. });
        if appends_at_old_size || is_generated {
            return Ok(flags | FopenFlags::FOPEN_DIRECT_IO);
        }
        let is_cache_current = self.node(ino, |node| {
            let cached = std::mem::replace(&mut node.cached, node.stat.version.clone());
            cached.is_some() && cached == node.cached
        })?;
        flags.set(FopenFlags::FOPEN_KEEP_CACHE, is_cache_current);
        Ok(flags)
    }

    /// Fails if a write to the file was lost since it was opened.
    pub(crate) fn check(&self, descriptor: &Descriptor) -> Result<()> {
        let losses = self.node(descriptor.ino, |node| node.losses.clone())?;
        let has_lost_a_write = descriptor.writes && losses.count > descriptor.losses;
        if has_lost_a_write && let Some(cause) = losses.last_cause {
            return Err(cause);
        }
        Ok(())
    }

    /// One `close(2)`, which may not be the last.
    pub(crate) async fn flush(&self, number: u64, thread: u32) -> Result<()> {
        let descriptor = self.descriptors.get(number)?;
        if !descriptor.writes {
            return Ok(());
        }
        let ino = descriptor.ino;
        let mut pending = self.lock(ino).await?;
        self.push(ino, &mut pending).await?;
        self.check(&descriptor)?;
        // The kernel does not say which close is the last, and the release that follows it cannot
        // report a failure. So a file is published when the process that opened it closes it after a
        // write. That leaves out a child that exits, and a shell that moves the descriptor to stdout.
        let is_final = descriptor.publisher.is_some()
            && descriptor.publisher == process_of(thread)
            && descriptor.has_written.swap(false, Relaxed);
        if is_final {
            self.store_draft(&descriptor).await?;
        }
        let take_handle = |node: &mut Node| {
            let is_alone = node.writers == 1 && node.is_held_for_readers() && node.is_named();
            node.handle.take_if(|_| is_final && is_alone && !node.is_cut_off)
        };
        match self.node(ino, take_handle)? {
            Some(handle) => self.workspace.close(&handle).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn fsync(&self, number: u64) -> Result<()> {
        let descriptor = self.descriptors.get(number)?;
        let mut pending = self.lock(descriptor.ino).await?;
        self.push(descriptor.ino, &mut pending).await?;
        drop(pending);
        self.check(&descriptor)?;
        self.store_draft(&descriptor).await?;
        if !descriptor.writes {
            return self.flush_all().await;
        }
        self.commit().await?;
        self.workspace.flush().await
    }

    /// Makes all changes survive power loss. A caller without the right to write has made none.
    pub(crate) async fn flush_all(&self) -> Result<()> {
        self.commit().await?;
        match self.workspace.flush().await {
            Err(error) if error.errno() == Errno::AccessDenied => Ok(()),
            flushed => flushed,
        }
    }

    /// Ends a descriptor after its last close. No program waits for the result.
    pub(crate) async fn release(&self, number: u64) -> Result<()> {
        let descriptor = self.descriptors.remove(number)?;
        let ino = descriptor.ino;
        self.node(ino, |node| {
            if descriptor.writes {
                node.writers -= 1;
            } else {
                node.readers -= 1;
            }
            if !node.is_open() {
                node.shown_size = None;
            }
        })?;
        let mut pending = self.lock(ino).await?;
        let stored = self.store_draft(&descriptor).await;
        self.close_if_unused(ino, &mut pending).await.and(stored)
    }

    async fn close_if_unused(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        let (is_open, needs_write_handle) = self
            .node(ino, |node| (node.is_open(), node.writers > 0 || !node.is_held_for_readers()))?;
        if !is_open {
            self.close(ino, pending).await
        } else if !needs_write_handle {
            self.end_writing(ino, pending).await
        } else {
            Ok(())
        }
    }

    /// Stages what is left of a node's writes, and gives up its handles.
    pub(crate) async fn close(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        let ended = self.end_writing(ino, pending).await;
        let held = self.node(ino, |node| node.held.take())?;
        self.discard(held).await;
        self.active.lock().remove(&ino);
        ended
    }

    async fn end_writing(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        let pushed = self.push(ino, pending).await;
        *pending = Pending::default();
        // Closing would publish a file that lacks some of its bytes.
        let is_torn = self.node(ino, |node| {
            let has_lost = std::mem::take(&mut node.losses).count > 0;
            std::mem::take(&mut node.is_cut_off) || has_lost
        })?;
        if self.close_later(ino)? {
            return pushed;
        }
        let is_withheld = (is_torn || pushed.is_err()) && self.publishes_at_close();
        let closed = match self.node(ino, |node| node.handle.take())? {
            Some(handle) if !is_withheld => self.workspace.close(&handle).await,
            _ => Ok(()),
        };
        pushed.and(closed)
    }
}
