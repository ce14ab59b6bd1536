//! A mount from its start to its end, and the chores in between.

use std::{
    os::fd::OwnedFd,
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use fuser::{Config, MountOption, Session, SessionACL, SessionUnmounter};
use futures::{StreamExt, stream};
use mirage_sdk::{Client, Errno, Error, Kind, Result, Workspace, WorkspaceInfo};
use tokio::{
    sync::oneshot,
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};

use crate::{Control, Script, kernel::Kernel, tree::Tree};

/// How often waiting writes and idle buffers are looked at.
const TIDY_INTERVAL: Duration = Duration::from_millis(500);

/// How often handles are renewed. Without that they expire after five minutes.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(60);

/// How often the journal is told the counts of requests.
const REPORT_INTERVAL: Duration = Duration::from_secs(30);

/// How long the end of a mount waits for programs to close their files.
const UNMOUNT_TIMEOUT: Duration = Duration::from_secs(1);

/// How many files a chore deals with at once.
const IN_FLIGHT: usize = 16;

/// What a mount may use, and whom it serves.
#[derive(Clone, Default)]
pub struct Options {
    /// The bytes for all its buffers.
    pub memory: u64,
    /// The bytes for its temporary files.
    pub disk: u64,
    /// The script, if only its programs use the mount.
    pub script: Option<Arc<dyn Script>>,
    /// The paths on which something else is to be mounted, which are there whatever the workspace has.
    pub anchors: Vec<(String, Kind)>,
}

/// A workspace that is mounted. It needs Tokio's multi-threaded runtime.
pub struct Mount {
    tree: Arc<Tree>,
    /// For the journal.
    label: String,
    /// `None` if another process has mounted it.
    unmounter: Option<SessionUnmounter>,
    ended: oneshot::Receiver<std::io::Result<()>>,
}

impl Mount {
    /// Mounts a workspace on a directory.
    pub async fn new(
        client: &Client,
        workspace: &str,
        directory: &Path,
        options: Options,
    ) -> Result<Self> {
        let about = |error| {
            Error::from(error).about(format_args!("cannot mount on {}", directory.display()))
        };
        let directory = directory.canonicalize().map_err(about)?;
        if !directory.is_dir() {
            return Err(about(Error::from(Errno::NotADirectory).into()));
        }
        let info = client.workspace(workspace).info().await?;
        // Use the id from here on, since the name could pass to another workspace.
        let tree = Tree::new(&client.workspace(&info.id), info, options)?;
        let mut config = Config::default();
        config.mount_options = vec![
            MountOption::FSName(tree.info.id.clone()),
            MountOption::Subtype("mirage".into()),
            MountOption::NoAtime,
            MountOption::NoDev,
            MountOption::NoSuid,
        ];
        let kernel = Kernel::new(tree.clone());
        let label = directory.to_string_lossy().into_owned();
        let started = spawn_blocking(move || Session::new(kernel, directory, &config)).await;
        let mut session = started.map_err(|error| Errno::Io.because(error))?.map_err(about)?;
        let unmounter = Some(session.unmount_callable());
        Self::start(tree, session, label, unmounter)
    }

    /// Serves a workspace on a `/dev/fuse` that another process has mounted in its own namespace.
    pub fn on_device(
        workspace: &Workspace,
        info: WorkspaceInfo,
        device: OwnedFd,
        label: &str,
        options: Options,
    ) -> Result<Self> {
        let tree = Tree::new(workspace, info, options)?;
        let kernel = Kernel::new(tree.clone());
        kernel.lingering.watch(device.try_clone()?);
        // The kernel's first request has been waiting since the mount.
        let session = Session::from_fd(kernel, device, SessionACL::All, Config::default())?;
        Self::start(tree, session, label.to_owned(), None)
    }

    fn start(
        tree: Arc<Tree>,
        session: Session<Kernel>,
        label: String,
        unmounter: Option<SessionUnmounter>,
    ) -> Result<Self> {
        tree.notifier.get_or_init(|| session.notifier());
        let (end, ended) = oneshot::channel();
        std::thread::Builder::new().name("fuse".into()).spawn(move || end.send(session.run()))?;
        Ok(Self { tree, label, unmounter, ended })
    }

    /// What its script does with it.
    pub fn control(&self) -> Control {
        Control(self.tree.clone())
    }

    /// Serves it until it is unmounted, or until `stop`, which unmounts it. Every write that a program
    /// has made by then is staged, or else this fails.
    pub async fn serve(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let tree = self.tree.clone();
        let label = self.label.clone();
        let mut chores = JoinSet::new();
        chores.spawn(tree.clone().keep_tidy());
        chores.spawn(tree.clone().keep_committing());
        chores.spawn(tree.clone().keep_renewing());
        chores.spawn(async move {
            loop {
                sleep(REPORT_INTERVAL).await;
                tree.report(&label).await;
            }
        });
        let (ended, unmounted) = tokio::select! {
            ended = &mut self.ended => (Some(ended), Ok(())),
            () = stop => {
                self.tree.ending.store(true, Relaxed);
                match &mut self.unmounter {
                    Some(unmounter) => {
                        let unmounted = tokio::task::block_in_place(|| unmounter.unmount());
                        (timeout(UNMOUNT_TIMEOUT, &mut self.ended).await.ok(), unmounted)
                    }
                    None => (None, Ok(())),
                }
            }
        };
        let finished = self.tree.finish(ended.is_some()).await;
        self.tree.report(&self.label).await;
        finished?;
        // The session's own result says more than that of unmounting, if there is one.
        match ended {
            Some(Ok(session_result)) => Ok(session_result?),
            _ => Ok(unmounted?),
        }
    }
}

impl Tree {
    /// Stages writes that have waited, and gives back the memory of idle streams.
    async fn keep_tidy(self: Arc<Self>) {
        let mut pushes = JoinSet::new();
        loop {
            sleep(TIDY_INTERVAL).await;
            self.absences.lock().drop_idle();
            self.nodes.lock().drop_old();
            self.read_ahead.lock().retain(|_, ahead| ahead.is_fresh());
            self.renderings.drop_old();
            for descriptor in self.descriptors.all() {
                descriptor.end_idle_stream();
            }
            while pushes.try_join_next().is_some() {}
            for ino in self.active() {
                let turn = self.node(ino, |node| node.pending.clone().try_lock_owned().ok());
                if let Ok(Some(mut pending)) = turn
                    && pending.is_due()
                {
                    let tree = self.clone();
                    // The file's next write, close or fsync reports a failure.
                    pushes.spawn(async move { tree.push(ino, &mut pending).await.is_ok() });
                }
            }
        }
    }

    async fn keep_renewing(self: Arc<Self>) {
        loop {
            sleep(RENEWAL_INTERVAL).await;
            let mut handles: Vec<String> = Vec::new();
            for ino in self.active() {
                if let Ok(own) = self.node(ino, |node| [node.handle.clone(), node.held.clone()]) {
                    handles.extend(own.into_iter().flatten());
                }
            }
            let workspace = &self.workspace;
            // A failure is ignored here. If the handle expires, the next read or write reports that.
            let renew = |handle: String| async move { drop(workspace.renew(&handle).await) };
            stream::iter(handles).for_each_concurrent(IN_FLIGHT, renew).await;
        }
    }

    /// Stages what is left. Unless `is_idle`, programs still have files open.
    async fn finish(&self, is_idle: bool) -> Result<()> {
        let finish = |ino| async move {
            let mut pending = self.lock(ino).await?;
            let path = self.path(ino);
            let is_written = self.node(ino, |node| node.writers > 0)?;
            // Its handle is left to expire, since closing it could publish half a file.
            let finished = if is_written && !is_idle && self.publishes_at_close() {
                self.push(ino, &mut pending).await
            } else {
                self.close(ino, &mut pending).await
            };
            finished.map_err(|error| error.about(path.as_deref().unwrap_or("a deleted file")))
        };
        let all = stream::iter(self.active()).map(finish).buffer_unordered(IN_FLIGHT);
        // Every file is finished before the first failure is reported.
        let results: Vec<Result<()>> = all.collect().await;
        self.commit().await?;
        results.into_iter().collect()
    }
}
