//! `mirage enter`: the user's own program, with the workspace laid over the directories that it mounts.
//!
//! This is no sandbox. The program has a mount namespace of its own, and all else is the user's.

use std::{
    ffi::OsString,
    os::{fd::AsRawFd, unix::ffi::OsStrExt},
    path::PathBuf,
};

use mirage_fuse::{Mount, Options};
use mirage_runtime::Channel;
use mirage_sdk::Workspace;
use mirage_types::{Errno, Kind, MountInfo, Result};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Pid, Signal, geteuid, kill_process},
};
use tokio::{
    process::{Child, Command},
    signal::unix::{SignalKind, signal},
};

use super::{
    plan::{HELPER, MountedDirectory, Overlay, Plan, Request},
    session::{expect_event, map_user},
};
use crate::local::shell_status;

/// Each mounted directory of this machine with its prefix, parents first.
fn directories(mounts: &[MountInfo]) -> Vec<MountedDirectory> {
    let mut directories = Vec::new();
    for mount in mounts {
        let Some(source) = mount.source.strip_prefix("local:") else { continue };
        let source = PathBuf::from(source);
        if source.is_dir() {
            directories.push(MountedDirectory { source, prefix: mount.prefix.clone() });
        }
    }
    directories.sort();
    directories.dedup_by(|later, earlier| later.source == earlier.source);
    directories
}

/// Waits for the program. The terminal sends it Ctrl-C by itself, and any other request to end is passed on.
async fn wait(program: &mut Child) -> Result<u8> {
    let _ignored = [signal(SignalKind::interrupt())?, signal(SignalKind::quit())?];
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let id = program.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).ok_or(Errno::Io)?;
    loop {
        let passed_on = tokio::select! {
            status = program.wait() => return Ok(shell_status(status?)),
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
        };
        // It may have ended just now.
        kill_process(id, passed_on).ok();
    }
}

/// Runs a program on a workspace, and gives its exit status once all that it wrote is staged.
pub async fn enter(workspace: &Workspace, argv: &[OsString], memory: u64, disk: u64) -> Result<u8> {
    let info = workspace.info().await?;
    let top = tempfile::Builder::new().prefix("mirage-enter-").tempdir()?;
    let overlay = Overlay {
        top: top.path().canonicalize()?,
        directories: directories(&info.mounts),
        argv: argv.iter().map(|word| word.as_bytes().to_vec()).collect(),
    };
    let anchors = info.mounts.iter().map(|mount| (mount.prefix.clone(), Kind::Directory)).collect();

    let (channel, theirs) = Channel::pair()?;
    fcntl_setfd(&theirs, FdFlags::empty()).map_err(std::io::Error::from)?;
    let mut command = Command::new("/proc/self/exe");
    let mut program = command.arg0(HELPER).arg(theirs.as_raw_fd().to_string()).spawn()?;
    drop(theirs);
    channel.send(&Plan::Enter(overlay), &[])?;
    expect_event(&channel).await?;
    if !geteuid().is_root() {
        map_user(&program)?;
    }
    channel.send(&Request::Mapped, &[])?;
    let (_, mut descriptors) = expect_event(&channel).await?;
    let device = descriptors.pop().ok_or(Errno::Io)?;

    let label = argv.first().map(|name| format!("enter {}", name.display())).unwrap_or_default();
    let options = Options { memory, disk, script: None, anchors };
    let mount = Mount::on_device(workspace, info, device, &label, options)?;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = tokio::spawn(mount.serve(async { drop(stopped.await) }));
    let status = match expect_event(&channel).await {
        Ok(_) => wait(&mut program).await,
        Err(error) => Err(error),
    };
    drop(stop);
    serving.await.map_err(|error| Errno::Io.because(error))??;
    status
}
