//! [`FileSystem`], by calls to the data plane.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_runtime::{
    Added, Budget, CopyOptions, CreateOptions, FileSystem, OpenMode, Opened, ReadMany, Result,
    Sink, Slot, SyncReport, Walk, Wanted, WorkspaceInfo,
};
use mirage_sdk::{Destination, OpenOptions, Position, Workspace, WriteOptions};
use mirage_types::{
    Attributes, Change, CustomView, Entry, Follow, Kind, Metadata, MetadataChanges, Range,
    Resolution, Stat, WalkItem, WalkOptions,
};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{
    descriptors::{Descriptors, Whole},
    outgoing::Outgoing,
    reading,
};

/// Blocks on `future`, unless the part of the script that runs on this thread is stopped first.
pub(crate) fn wait<T>(runtime: &Handle, future: impl Future<Output = T>) -> Result<T> {
    // A call in the same process is one large future, and a script's stack may be nearly used up.
    let future = Box::pin(future);
    match Budget::current() {
        Some(budget) => Ok(budget.block_on(future)?),
        None => Ok(runtime.block_on(future)),
    }
}

fn slot() -> Result<Option<Slot>> {
    Ok(Budget::current().map(|budget| budget.open_file()).transpose()?)
}

/// One script's workspace.
pub(crate) struct Remote {
    workspace: Workspace,
    info: WorkspaceInfo,
    runtime: Handle,
    descriptors: Arc<Descriptors>,
    /// The directory that the last call found, if that was a `stat`. A walk of it often comes next.
    seen_directory: Mutex<Option<String>>,
}

impl Remote {
    pub(crate) fn new(
        workspace: Workspace,
        info: mirage_types::WorkspaceInfo,
        commands: Vec<Added>,
        views: Vec<CustomView>,
    ) -> Self {
        let mirage_types::WorkspaceInfo { mounts, allowed_hosts, quota, .. } = info;
        let (info, runtime) =
            (WorkspaceInfo { mounts, allowed_hosts, quota, commands, views }, Handle::current());
        Self {
            workspace,
            info,
            runtime,
            descriptors: Arc::default(),
            seen_directory: Mutex::default(),
        }
    }

    /// Commits what the script has written, and gives the failures that it was not told of.
    pub(crate) async fn close_all(&self) -> Vec<mirage_types::Error> {
        self.descriptors.finish().await
    }

    fn walk_with(&self, path: &str, max_depth: Option<u32>, kinds_only: bool) -> Result<Walk> {
        let seen_directory = self.seen_directory.lock().as_deref() == Some(path);
        let options = WalkOptions { max_depth, seen_directory, kinds_only };
        Ok(reading::walk(self.runtime.clone(), self.call(self.workspace.walk_with(path, options))?))
    }

    /// Makes a call that sees all that the script has written.
    fn call<T>(&self, call: impl Future<Output = mirage_types::Result<T>>) -> Result<T> {
        self.descriptors.flush(&self.runtime);
        *self.seen_directory.lock() = None;
        Ok(wait(&self.runtime, call)??)
    }
}

impl FileSystem for Remote {
    fn info(&self) -> &WorkspaceInfo {
        &self.info
    }

    fn stat(&self, path: &str, follow: Follow) -> Result<Entry> {
        let found = self.call(self.workspace.stat(path, follow))?;
        *self.seen_directory.lock() = found.stat.is_dir().then(|| found.path.clone());
        Ok(found)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for item in self.walk(path, Some(1))? {
            let WalkItem { path, stat } = item?;
            // A name that cannot be shown stays in the list, so that using it fails aloud.
            let stat =
                if path.is_empty() { stat? } else { stat.unwrap_or_else(|_| Stat::of(Kind::File)) };
            entries.push(Entry { path, stat });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|later, first| later.path == first.path);
        Ok(entries)
    }

    fn walk(&self, path: &str, max_depth: Option<u32>) -> Result<Walk> {
        self.walk_with(path, max_depth, false)
    }

    fn skim(&self, path: &str, max_depth: Option<u32>) -> Result<Walk> {
        self.walk_with(path, max_depth, true)
    }

    fn read(&self, file: Wanted, range: Range) -> Result<Opened> {
        let (slot, (stat, chunks)) =
            (slot()?, self.call(self.workspace.read(&file.path, range, file.seen))?);
        Ok(Opened { stat, source: reading::source(self.runtime.clone(), chunks, slot) })
    }

    fn read_many(&self, files: Vec<Wanted>, needles: &[Bytes]) -> Result<ReadMany> {
        let files: Vec<_> = files.into_iter().map(|file| (file.path, file.seen)).collect();
        let parts = self.call(self.workspace.read_containing(files.clone(), needles.to_vec()))?;
        let (runtime, workspace) = (self.runtime.clone(), self.workspace.clone());
        Ok(reading::many(runtime, parts, workspace, files, needles.to_vec()))
    }

    fn open(&self, path: &str, mode: OpenMode, umask: u32) -> Result<(Stat, Box<dyn Sink>)> {
        let options = OpenOptions {
            truncate: mode == OpenMode::Truncate,
            exclusive: mode == OpenMode::Exclusive,
            umask: Some(umask),
            ..OpenOptions::default()
        };
        let position = match mode {
            OpenMode::Truncate | OpenMode::Exclusive => Position::At(0),
            OpenMode::Append => Position::Append,
            OpenMode::At(offset) => Position::At(offset),
        };
        let slot = slot()?;
        self.call(async {
            let (handle, stat) = self.workspace.open(path, options).await?;
            let sink = self.descriptors.add(&self.workspace, handle, stat.id, position, slot);
            Ok((stat, sink))
        })
    }

    fn create(&self, path: &str, options: CreateOptions, umask: u32) -> Result<Box<dyn Sink>> {
        let CreateOptions { mode, modified, exclusive, made_from: expected_version } = options;
        let options = WriteOptions {
            mode,
            modified,
            exclusive,
            expected_version,
            umask: Some(umask),
            ..WriteOptions::default()
        };
        let outgoing =
            Outgoing::new(self.workspace.clone(), Destination::Path(path.to_owned()), options)
                .into();
        Ok(Box::new(Whole {
            outgoing,
            descriptors: self.descriptors.clone(),
            runtime: self.runtime.clone(),
            _slot: slot()?,
        }))
    }

    fn mkdir(&self, path: &str, mode: u32, parents: bool) -> Result<()> {
        self.call(self.workspace.mkdir(path, mode, parents))
    }

    fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        self.call(self.workspace.remove(path, recursive))
    }

    fn remove_version(&self, path: &str, version: Option<String>) -> Result<()> {
        self.call(self.workspace.remove_if(path, false, version))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call(self.workspace.rename(from, to))
    }

    fn copy(
        &self,
        from: &str,
        to: &str,
        CopyOptions { mode, modified }: CopyOptions,
        umask: u32,
    ) -> Result<()> {
        let options =
            WriteOptions { mode, modified, umask: Some(umask), ..WriteOptions::default() };
        self.call(self.workspace.copy(from, to, options)).map(drop)
    }

    fn symlink(&self, target: &str, path: &str) -> Result<()> {
        self.call(self.workspace.symlink(target, path))
    }

    fn link(&self, existing: &str, path: &str) -> Result<()> {
        self.call(self.workspace.link(existing, path))
    }

    fn set_attributes(&self, path: &str, follow: Follow, attributes: Attributes) -> Result<()> {
        self.call(self.workspace.set_attributes(path, follow, attributes))
    }

    fn metadata(&self, path: &str) -> Result<Metadata> {
        self.call(self.workspace.metadata(path))
    }

    fn set_metadata(&self, path: &str, changes: &MetadataChanges) -> Result<()> {
        self.call(self.workspace.set_metadata(path, changes))
    }

    fn status(&self, paths: Vec<String>) -> Result<Vec<Change>> {
        self.call(self.workspace.status(paths))
    }

    fn sync(&self, paths: Vec<String>, resolution: Resolution) -> Result<SyncReport> {
        self.call(async {
            let (mut steps, mut report) =
                (self.workspace.sync(paths, resolution).await?, SyncReport::default());
            while let Some(progress) = steps.try_next().await? {
                report.problems.extend(
                    progress.results.into_iter().filter(|result| result.problem().is_some()),
                );
                report.warnings.extend(progress.warnings);
            }
            Ok(report)
        })
    }
}
