//! Opening and closing files.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fuser::{FopenFlags, INodeNo};
use mirage_sdk::{Errno, Follow, OpenOptions, Result, Stat, SyncPolicy, view};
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
    /// The process that opened it, where closing it publishes the file or stores a view.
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

    /// Refuses a previewed file a name under which it could be removed, such as an editor's `t.csv~`.
    pub(crate) fn refuse_unprotected_name(&self, ino: Ino, path: &str) -> Result<()> {
        if self.is_previewed_at(ino, path)? { Ok(()) } else { self.refuse_previewed(ino) }
    }

    fn register(&self, ino: Ino, opening: Opening, content: Content) -> Result<u64> {
        let writes = opening.writes();
        let losses = self.node(ino, |node| {
            *(if writes { &mut node.writers } else { &mut node.readers }) += 1;
            node.losses.0
        })?;
        self.active.lock().insert(ino);
        let publishes =
            writes && (self.publishes_at_close() || matches!(content, Content::Draft(_)));
        Ok(self.descriptors.add(Descriptor {
            ino,
            content,
            reader: tokio::sync::Mutex::default(),
            writes,
            has_written: AtomicBool::new(false),
            publisher: publishes.then(|| process_of(opening.thread)).flatten(),
            losses,
        }))
    }

    /// Gives a node a handle, unless it has one: then the new one is closed.
    async fn keep(&self, ino: Ino, opening: Opening, mut handle: Option<String>) -> Result<()> {
        self.node(ino, |node| {
            let kept = if opening.writes() { &mut node.handle } else { &mut node.held };
            *kept = kept.take().or_else(|| handle.take());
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
        let (path, workspace) = (self.path_in(parent, name)?, self.for_making(parent, name));
        let opened = workspace.open(&path, options).await;
        let (handle, stat) = opened.map_err(self.stale_if_absent(parent))?;
        let found = self.enter_new(parent, name, stat)?;
        let ino = found.attributes.ino.0;
        self.node(ino, |node| node.handle = Some(handle))?;
        let number = self.register(ino, opening, Content::Stored)?;
        if self.absences.lock().made(parent) {
            self.learn_names(parent).await;
        }
        Ok((found, number))
    }

    /// Asks the data plane for what is at a node's name now, and empties it if need be.
    async fn confirm(&self, ino: Ino, opening: Opening) -> Result<()> {
        let (path, truncate) = (self.path(ino)?, opening.flags.contains(OFlags::TRUNC));
        let opened = if opening.writes() {
            let options = OpenOptions { truncate, existing: true, ..OpenOptions::default() };
            self.workspace.open(&path, options).await.map(|(handle, stat)| (Some(handle), stat))
        } else if self.node(ino, |node| node.held.is_some())? {
            self.workspace.stat(&path, Follow::No).await.map(|entry| (None, entry.stat))
        } else {
            self.workspace.hold(&path).await
        };
        let (handle, stat) = opened.map_err(self.stale_if_absent(ino))?;
        let fits = self.node(ino, |node| {
            let version = if truncate { &node.stat.version } else { &stat.version }.clone();
            node.fits(&Stat { version, ..stat.clone() })
        })?;
        if !fits {
            self.discard(handle).await;
            return Err(self.nodes.lock().disown(ino));
        }
        self.node(ino, |node| node.changed(stat))?;
        self.keep(ino, opening, handle).await
    }

    /// What a read of a node gives, now that it is being opened.
    async fn content(&self, ino: Ino) -> Result<Content> {
        let (view, stat) = self.node(ino, |node| (node.view, node.stat.clone()))?;
        if self.node(ino, |node| node.is_rendered())? {
            let told = self.node(ino, |node| node.rendered_size)?;
            let rendering = self.rendering(ino).await?;
            // `sendfile` stops at the size that the kernel has. On this it looks the name up again.
            if Some(rendering.size) != told {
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
            let (table, _) = view::parse(&path).ok_or(Errno::Stale)?;
            return Ok(Content::Raw(table.to_owned(), stat));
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
        let before = self.found(ino)?.attributes;
        // A file without a name is opened through /proc.
        let (is_view, is_removed) =
            self.node(ino, |node| (node.view.is_some(), node.stat.links == 0 && node.is_open()))?;
        if !is_view && (!is_removed || opening.flags.contains(OFlags::TRUNC)) {
            self.confirm(ino, opening).await?;
        }
        // A fetch may take minutes, which a directory's rename must not wait for.
        let _paths = if self.node(ino, |node| node.is_rendered())? {
            drop(paths);
            None
        } else {
            Some(paths)
        };
        let content = match opening.writes() {
            true => Content::Stored,
            false => match self.content(ino).await {
                Ok(content) => content,
                Err(error) => return self.close_if_unused(ino, &mut pending).await.and(Err(error)),
            },
        };
        let has_changed = self.found(ino)?.attributes != before;
        if let Some(notifier) = self.notifier.get().filter(|_| has_changed) {
            // With a negative offset no page is touched, so this waits for no other request.
            notifier.inval_inode(INodeNo(ino), -1, 0)?;
        }
        let mut flags = FopenFlags::empty();
        flags.set(FopenFlags::FOPEN_NOFLUSH, !opening.writes());
        // The kernel would append to its pages at the old size.
        let misplaces = has_changed
            && opening.flags.contains(OFlags::APPEND)
            && !opening.flags.contains(OFlags::TRUNC);
        if misplaces || matches!(content, Content::Rendered(..) | Content::Preview { .. }) {
            flags |= FopenFlags::FOPEN_DIRECT_IO;
        } else if self.node(ino, |node| {
            let cached = std::mem::replace(&mut node.cached, node.stat.version.clone());
            cached.is_some() && cached == node.cached
        })? {
            flags |= FopenFlags::FOPEN_KEEP_CACHE;
        }
        Ok((self.register(ino, opening, content)?, flags))
    }

    /// Fails if a write to the file was lost since it was opened.
    pub(crate) fn check(&self, descriptor: &Descriptor) -> Result<()> {
        let (count, cause) = self.node(descriptor.ino, |node| node.losses.clone())?;
        cause.filter(|_| descriptor.writes && count > descriptor.losses).map_or(Ok(()), Err)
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
        // The last close is not told apart, and cannot fail. So a file is published when the process
        // that opened it closes it after a write: not when a child exits, or a shell moves it to stdout.
        let is_final = descriptor.publisher.is_some()
            && descriptor.publisher == process_of(thread)
            && descriptor.has_written.swap(false, Relaxed);
        if is_final {
            self.store_draft(&descriptor).await?;
        }
        let take = |node: &mut Node| {
            let is_alone = node.writers == 1 && node.is_held_for_readers() && node.is_named();
            node.handle.take_if(|_| is_final && is_alone)
        };
        match self.node(ino, take)? {
            Some(handle) => self.workspace.close(&handle).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn fsync(&self, number: u64) -> Result<()> {
        let descriptor = self.descriptors.get(number)?;
        self.push(descriptor.ino, &mut *self.lock(descriptor.ino).await?).await?;
        self.check(&descriptor)?;
        self.store_draft(&descriptor).await?;
        if descriptor.writes { self.workspace.flush().await } else { self.flush_all().await }
    }

    /// Makes all changes survive power loss. A caller without the right to write has made none.
    pub(crate) async fn flush_all(&self) -> Result<()> {
        match self.workspace.flush().await {
            Err(error) if error.errno() == Errno::AccessDenied => Ok(()),
            flushed => flushed,
        }
    }

    /// The end of a descriptor, which nobody waits for.
    pub(crate) async fn release(&self, number: u64) -> Result<()> {
        let descriptor = self.descriptors.remove(number)?;
        let ino = descriptor.ino;
        self.node(ino, |node| {
            *(if descriptor.writes { &mut node.writers } else { &mut node.readers }) -= 1;
            node.shown_size = node.shown_size.filter(|_| node.is_open());
        })?;
        let mut pending = self.lock(ino).await?;
        let stored = self.store_draft(&descriptor).await;
        self.close_if_unused(ino, &mut pending).await.and(stored)
    }

    async fn close_if_unused(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        match self
            .node(ino, |node| (node.is_open(), node.writers == 0 && node.is_held_for_readers()))?
        {
            (false, _) => self.close(ino, pending).await,
            (true, true) => self.end_writing(ino, pending).await,
            (true, false) => Ok(()),
        }
    }

    /// Stages what is left of a node's writes, and gives up its handles.
    pub(crate) async fn close(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        let ended = self.end_writing(ino, pending).await;
        self.discard(self.node(ino, |node| node.held.take())?).await;
        self.active.lock().remove(&ino);
        ended
    }

    async fn end_writing(&self, ino: Ino, pending: &mut Pending) -> Result<()> {
        let pushed = self.push(ino, pending).await;
        *pending = Pending::default();
        // Closing would publish a file that lacks some of its bytes.
        let is_torn = self.node(ino, |node| std::mem::take(&mut node.losses).0 > 0)?;
        let is_withheld = (is_torn || pushed.is_err()) && self.publishes_at_close();
        let closed = match self.node(ino, |node| node.handle.take())? {
            Some(handle) if !is_withheld => self.workspace.close(&handle).await,
            _ => Ok(()),
        };
        pushed.and(closed)
    }
}
