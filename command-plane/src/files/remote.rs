//! [`FileSystem`], by calls to the data plane.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_loan::Borrower;
use mirage_runtime::{
    Budget, CopyOptions, CreateOptions, Error, Failure, FileSystem, Mutation, OnFailure, OpenMode,
    Opened, ReadMany, Result, Sink, Slot, SyncReport, Walk, Wanted, WorkspaceInfo, Writer,
};
use mirage_sdk::{Destination, OpenOptions, Operation, Position, Workspace, WriteOptions};
use mirage_types::{
    Change, Entry, Errno, Follow, Kind, Metadata, MountInfo, Range, Resolution, Seen, Stat,
    WalkItem, WalkOptions, innermost, path,
};
use parking_lot::Mutex;

use super::{
    Allowed, Queue,
    borrowing::FileSource,
    changes::OpenFile,
    descriptor::Descriptor,
    foresight::{Foresight, Shape},
    knowledge::{Knowledge, plain},
    outgoing::Outgoing,
    reading, recall, wait,
    whole::Whole,
};

/// Counts an open file against the script's limit.
fn slot() -> Result<Option<Slot>> {
    match Budget::current() {
        Some(budget) => Ok(Some(budget.open_file()?)),
        None => Ok(None),
    }
}

fn write_options(options: CreateOptions, umask: u32) -> WriteOptions {
    let CreateOptions { mode, modified, exclusive, made_from: expected_version } = options;
    let umask = Some(umask);
    WriteOptions { mode, modified, exclusive, expected_version, umask, ..WriteOptions::default() }
}

fn for_data_plane(mutation: Mutation, umask: u32) -> mirage_sdk::Mutation {
    use mirage_sdk::Mutation as Sent;
    match mutation {
        Mutation::Write { path, bytes, options } => {
            let options = write_options(options, umask);
            Sent::Write { file: Destination::Path(path), bytes, options, close: false }
        }
        Mutation::Mkdir { path, mode, parents } => Sent::Mkdir { path, mode, parents },
        Mutation::Remove { path, recursive, version } => {
            Sent::Remove { path, recursive, expected_version: version }
        }
        Mutation::Rename { from, to, exclusive } => Sent::Rename { from, to, exclusive },
        Mutation::Copy { from, to, options: CopyOptions { mode, modified } } => {
            let options = CreateOptions { mode, modified, ..CreateOptions::default() };
            Sent::Copy { from, to, options: write_options(options, umask) }
        }
        Mutation::Symlink { target, path } => Sent::Symlink { target, path },
        Mutation::Link { existing, path } => Sent::Link { existing, path },
        Mutation::SetAttributes { path, follow, attributes } => {
            Sent::SetAttributes { file: Destination::Path(path), follow, attributes }
        }
        Mutation::SetMetadata { path, changes } => Sent::SetMetadata { path, changes },
    }
}

/// Whether it may change what kind of thing a name stands for.
fn reshapes(mutation: &Mutation) -> bool {
    matches!(
        mutation,
        Mutation::Mkdir { .. }
            | Mutation::Remove { .. }
            | Mutation::Rename { .. }
            | Mutation::Symlink { .. }
            | Mutation::Link { .. }
    )
}

/// One script's workspace.
pub(crate) struct Remote {
    workspace: Workspace,
    info: WorkspaceInfo,
    queue: Arc<Queue>,
    knowledge: Arc<Knowledge>,
    /// See [`OpenFile`].
    renames: Arc<AtomicU64>,
    /// What the last call found, if that was a `stat` of a directory. A walk of it often comes next.
    seen_directory: Mutex<Option<Entry>>,
}

impl Remote {
    pub(crate) fn new(
        workspace: Workspace,
        info: WorkspaceInfo,
        queue: Arc<Queue>,
        allowed: Arc<Allowed>,
        budget: &Budget,
    ) -> Self {
        let foresight = Foresight::new(allowed);
        let knowledge = Arc::new(Knowledge::new(foresight, budget.clone()));
        Self {
            workspace,
            info,
            queue,
            knowledge,
            renames: Arc::default(),
            seen_directory: Mutex::default(),
        }
    }

    /// Makes a call that reads, and sees all that the script has written.
    fn ask<T>(&self, call: impl Future<Output = mirage_types::Result<T>>) -> Result<T> {
        self.knowledge.lock().recall.end_streak();
        self.look_up(call)
    }

    fn look_up<T>(&self, call: impl Future<Output = mirage_types::Result<T>>) -> Result<T> {
        self.queue.store()?;
        *self.seen_directory.lock() = None;
        Ok(self.knowledge.read(call)??)
    }

    /// Calls `Apply` after all that the script has written.
    fn send(&self, operations: Vec<Operation>) -> Result<mirage_sdk::Applied> {
        self.queue.store()?;
        *self.seen_directory.lock() = None;
        let applied = wait(&self.queue.runtime, self.queue.apply(operations));
        self.knowledge.lock().recall.forget();
        Ok(applied??)
    }

    /// Makes changes that may each fail. If the call fails, they all have.
    fn apply_each(&self, mutations: &[mirage_sdk::Mutation]) -> Result<Vec<Failure>> {
        let fallible =
            |it: &mirage_sdk::Mutation| Operation { may_fail: true, ..it.clone().into() };
        let mut failures = Vec::new();
        match self.send(mutations.iter().map(fallible).collect()) {
            Ok(applied) => {
                for result in applied.results {
                    let index = result.index;
                    failures.extend(result.failure.map(|error| Failure { index, error }));
                }
            }
            Err(Error::File(error)) => {
                let failure = |index| Failure { index, error: error.clone() };
                failures.extend((0..mutations.len()).map(failure));
            }
            Err(other) => return Err(other),
        }
        Ok(failures)
    }

    /// Makes changes up to the first that fails.
    fn apply_until_failure(&self, mutations: &[mirage_sdk::Mutation]) -> Result<Vec<Failure>> {
        // Under the policy `immediate`, a call can fail after its changes were made.
        if mutations.len() > 1 && self.knowledge.lock().foresight.allowed.can_queue_close {
            match self.send(mutations.iter().cloned().map(Into::into).collect()) {
                Err(Error::File(_)) => {}
                other => return other.map(|_| Vec::new()),
            }
        }
        for (index, mutation) in mutations.chunks(1).enumerate() {
            if let Some(Failure { error, .. }) = self.apply_each(mutation)?.pop() {
                return Ok(vec![Failure { index, error }]);
            }
        }
        Ok(Vec::new())
    }

    /// The entries of a directory that has been seen, unless it has more than `most`. The script is
    /// not told of them, so they change nothing of what it knows.
    fn peek(&self, directory: &str, kinds_only: bool, most: usize) -> Option<Vec<Entry>> {
        let seen = Some(Seen::At(Stat::of(Kind::Directory)));
        let options = WalkOptions { max_depth: Some(1), seen, kinds_only, peek: true };
        let listing = async {
            let mut batches = self.workspace.walk_with(directory, options).await.ok()?;
            let mut entries = Vec::new();
            while let Some(batch) = batches.try_next().await.ok()? {
                for WalkItem { path, stat } in batch {
                    entries.push(Entry { path, stat: stat.ok()? });
                }
                if entries.len() > most {
                    return None;
                }
            }
            Some(entries)
        };
        wait(&self.queue.runtime, listing).ok()?
    }

    /// Lists a directory for the lookups to come, once there have been many in it.
    fn note_lookup(&self, path: &str) {
        let mut known = self.knowledge.lock();
        let Some(most) = known.recall.note_lookup(path) else { return };
        let edition = known.recall.edition();
        drop(known);
        let directory = path::split(path).0;
        if self.queue.store().is_ok()
            && let Some(mut entries) = self.peek(directory, false, most)
        {
            entries.sort_by(|a, b| a.path.cmp(&b.path));
            self.knowledge.lock().recall.keep(directory.to_owned(), entries, edition);
        }
    }

    /// Lists a directory for the opens to come, once there have been several in it.
    fn note_open(&self, given: &str, real: Option<String>, shape: Shape) {
        let Some(real) = real.filter(|real| plain(given).as_deref() == Some(real)) else { return };
        let Some(most) = self.knowledge.lock().foresight.note_open(&real, shape) else { return };
        let directory = path::split(&real).0;
        if let Some(entries) = self.peek(directory, true, most) {
            let irregular = entries.into_iter().filter(|entry| !entry.stat.is_file());
            let irregular: Vec<_> = irregular.map(|entry| entry.path).collect();
            self.knowledge.lock().foresight.note_listing(directory, &irregular, shape);
        }
    }

    /// Whether a path lies in a mounted directory, as far as its spelling tells.
    fn may_be_lent(&self, path: &str) -> bool {
        let mount = innermost(&self.info.mounts, path);
        mount.is_some_and(MountInfo::is_directory)
    }

    /// Queues an open, if it is sure to succeed.
    fn open_later(&self, path: &str, mode: OpenMode, umask: u32) -> Option<Arc<OpenFile>> {
        let path = plain(path)?;
        // While this is held, no call that moves a name can begin.
        let mut known = self.knowledge.lock();
        if !known.foresight.admits(&path, mode) {
            return None;
        }
        let file = OpenFile::new(&path, &self.renames);
        if !self.queue.try_open(&file, mode == OpenMode::Truncate, umask) {
            known.foresight.withdraw(&path);
            return None;
        }
        known.recall.note_open(&path);
        Some(file)
    }

    fn open_now(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Arc<OpenFile>> {
        let options = OpenOptions {
            truncate: mode == OpenMode::Truncate,
            exclusive: mode == OpenMode::Exclusive,
            umask: Some(umask),
            ..OpenOptions::default()
        };
        let mutation = mirage_sdk::Mutation::Open { path: path.to_owned(), options };
        let operation = Operation { mutation, may_fail: true, describe: true, seen: None };
        let shape = self.knowledge.lock().foresight.shape();
        let file = OpenFile::new(path, &self.renames);
        let result = self.send(vec![operation])?.results.pop().unwrap_or_default();
        if let Some(error) = result.failure {
            return Err(error.into());
        }
        let opened = result.handle.zip(result.stat).ok_or(Errno::Io)?;
        file.opened.get_or_init(|| opened);
        self.note_open(path, result.path, shape);
        Ok(file)
    }
}

impl FileSystem for Remote {
    fn info(&self) -> &WorkspaceInfo {
        &self.info
    }

    fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        let found = self.look_up(self.workspace.stat(path, follow));
        if let Some(path) = plain(path) {
            if !found.as_ref().is_ok_and(|entry| entry.stat.is_file()) {
                self.knowledge.lock().foresight.note_irregular(&path, found.is_err());
            }
            match &found {
                Ok(entry) if entry.stat.is_file() => self.note_lookup(&path),
                Ok(_) => {}
                Err(_) => self.knowledge.lock().recall.end_streak(),
            }
        }
        let found = found?;
        *self.seen_directory.lock() = found.stat.is_dir().then(|| found.clone());
        Ok(found)
    }

    fn recall(&self, path: &str) -> Option<Stat> {
        self.knowledge.lock().recall.stat(&plain(path)?)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let edition = self.knowledge.lock().recall.edition();
        let mut entries = Vec::new();
        let mut is_clean = true;
        for item in self.walk(path, WalkOptions { max_depth: Some(1), ..WalkOptions::default() })? {
            let WalkItem { path, stat } = item?;
            is_clean &= stat.is_ok();
            let stat = match stat {
                Err(error) if path.is_empty() => return Err(error.into()),
                // A name that cannot be shown stays in the list, so that using it fails aloud.
                stat => stat.unwrap_or_else(|_| Stat::of(Kind::File)),
            };
            entries.push(Entry { path, stat });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let count = entries.len();
        entries.dedup_by(|later, first| later.path == first.path);
        is_clean &= entries.len() == count && !path.split('/').any(|name| name == "..");
        if is_clean && count <= recall::MAX_ENTRIES {
            self.knowledge.lock().recall.keep(path::normalize(path), entries.clone(), edition);
        }
        Ok(entries)
    }

    fn walk(&self, path: &str, mut options: WalkOptions) -> Result<Walk> {
        let directory = self.seen_directory.lock().take_if(|seen| seen.path == path);
        options.seen = directory.map(|directory| Seen::At(directory.stat));
        let batches = self.ask(self.workspace.walk_with(path, options))?;
        Ok(reading::walk(self.knowledge.clone(), batches))
    }

    fn read(&self, file: Wanted, range: Range) -> Result<Opened> {
        let slot = slot()?;
        let borrower = if self.may_be_lent(&file.path) { Borrower::listen() } else { None };
        let ticket =
            borrower.as_ref().map(|borrower| borrower.ticket().to_bytes()).unwrap_or_default();
        let (stat, first, rest) =
            self.ask(self.workspace.read_borrowing(&file.path, range, file.seen, ticket.into()))?;
        let is_whole = stat.size == Some(first.len() as u64);
        let borrower = borrower.filter(|_| !is_whole);
        let source = FileSource::new(self.queue.runtime.clone(), first, rest, borrower, slot);
        Ok(Opened { stat, source: Box::new(source) })
    }

    fn select(&self, path: &str, selection: mirage_types::Selection) -> Result<Opened> {
        let slot = slot()?;
        let (stat, chunks) = self.ask(self.workspace.select(path, selection))?;
        Ok(Opened { stat, source: reading::source(self.queue.runtime.clone(), chunks, slot) })
    }

    fn read_many(&self, files: Vec<Wanted>, needles: &mirage_types::Needles) -> Result<ReadMany> {
        let files: Vec<_> = files.into_iter().map(|file| (file.path, file.seen)).collect();
        let parts = self.ask(self.workspace.read_containing(files.clone(), needles.clone()))?;
        let workspace = self.workspace.clone();
        Ok(reading::many(self.knowledge.clone(), parts, workspace, files, needles.clone()))
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<Writer> {
        Budget::check_current()?;
        let slot = slot()?;
        let file = match self.open_later(path, mode, umask) {
            Some(file) => file,
            None => self.open_now(path, mode, umask)?,
        };
        let position = match mode {
            OpenMode::Truncate | OpenMode::Exclusive => Position::At(0),
            OpenMode::Append => Position::Append,
            OpenMode::At(offset) => Position::At(offset),
        };
        let stat = file.opened.get().map(|(_, stat)| stat.clone());
        let queue = self.queue.clone();
        let sink = Box::new(Descriptor::new(file, position, queue, self.knowledge.clone(), slot));
        Ok(match stat {
            Some(stat) => Writer::new(sink, stat),
            None => Writer::undescribed(sink),
        })
    }

    fn write_in_one_call(
        &self,
        path: &str,
        mode: OpenMode,
        bytes: &[u8],
        umask: u32,
    ) -> Result<bool> {
        let mut known = self.knowledge.lock();
        let can_be_queued = plain(path).is_some_and(|path| known.foresight.foresees(&path, mode));
        if can_be_queued || !known.foresight.allowed.can_queue_close {
            return Ok(false);
        }
        let shape = known.foresight.shape();
        drop(known);
        let position = if mode == OpenMode::Append { Position::Append } else { Position::Replace };
        let mutation = mirage_sdk::Mutation::Write {
            file: Destination::Path(path.to_owned()),
            bytes: Bytes::copy_from_slice(bytes),
            options: WriteOptions { position, umask: Some(umask), ..WriteOptions::default() },
            close: false,
        };
        let operation = Operation { mutation, may_fail: true, describe: true, seen: None };
        let result = self.send(vec![operation])?.results.pop().unwrap_or_default();
        match result.failure {
            // The open alone may succeed, and the write would then fail in its own words.
            Some(error) if matches!(error.errno(), Errno::Quota | Errno::NoSpace) => Ok(false),
            Some(error) => Err(error.into()),
            None => {
                self.note_open(path, result.path, shape);
                Ok(true)
            }
        }
    }

    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        let destination = Destination::Path(path.to_owned());
        let options = write_options(options, umask);
        Ok(Box::new(Whole {
            outgoing: Outgoing::new(self.workspace.clone(), destination, options).into(),
            queue: self.queue.clone(),
            knowledge: self.knowledge.clone(),
            _slot: slot()?,
        }))
    }

    fn apply(
        &self,
        mutations: Vec<Mutation>,
        umask: u32,
        on_failure: OnFailure,
    ) -> Result<Vec<Failure>> {
        let is_reshaping = mutations.iter().any(reshapes);
        let renames = u64::from(mutations.iter().any(|it| matches!(it, Mutation::Rename { .. })));
        self.renames.fetch_add(renames, Relaxed);
        let mutations: Vec<_> = mutations.into_iter().map(|it| for_data_plane(it, umask)).collect();
        if is_reshaping {
            self.knowledge.lock().foresight.begin_reshaping();
        }
        let failures = match on_failure {
            OnFailure::GoOn => self.apply_each(&mutations),
            OnFailure::Stop => self.apply_until_failure(&mutations),
        };
        self.renames.fetch_add(renames, Relaxed);
        if is_reshaping {
            self.knowledge.lock().foresight.end_reshaping();
        }
        failures
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        self.ask(self.workspace.metadata(path))
    }

    fn status(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.ask(self.workspace.status(paths))
    }

    fn wait_for(&self, path: &str) -> Result<()> {
        self.queue.store()?;
        let appears = async {
            // The first item comes once the watch stands, so nothing falls between a look and the next item.
            let mut changes = self.workspace.watch(path, None);
            while changes.try_next().await?.is_some() {
                match self.workspace.stat(path, Follow::No).await {
                    Err(error) if error.is_absent() => {}
                    found => return found.map(drop),
                }
            }
            Ok(())
        };
        let waited = wait(&self.queue.runtime, appears);
        self.knowledge.lock().recall.forget();
        Ok(waited??)
    }

    fn sync(&self, paths: Vec<String>, resolution: Resolution) -> Result<SyncReport> {
        let publish = async {
            let mut steps = self.workspace.sync(paths, resolution).await?;
            let mut report = SyncReport::default();
            while let Some(progress) = steps.try_next().await? {
                let problems = progress.results.into_iter().filter(|it| it.problem().is_some());
                report.problems.extend(problems);
                report.warnings.extend(progress.warnings);
            }
            Ok(report)
        };
        // What is published is the source's again, and may be anything by the next call.
        self.knowledge.lock().foresight.begin_reshaping();
        let report = self.ask(publish);
        self.queue.note_change();
        self.knowledge.lock().foresight.end_reshaping();
        report
    }
}
