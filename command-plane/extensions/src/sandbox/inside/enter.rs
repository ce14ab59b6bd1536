//! The helper's part of `mirage enter`.

use std::{
    env,
    ffi::OsStr,
    io::{self, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
};

use mirage_runtime::Channel;
use rustix::{
    fs::CWD,
    mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags},
    process,
    thread::UnshareFlags,
};

use super::{
    helper,
    system::{self, Doing, Step},
};
use crate::sandbox::plan::{Event, MountedDirectory, Overlay};

/// Lays the workspace over its directories, and turns this process into the user's program.
pub(super) fn run(channel: &Channel, overlay: &Overlay) -> Step<()> {
    let directory = env::current_dir().doing("find the working directory")?;
    let mut flags = UnshareFlags::NEWNS;
    flags.set(UnshareFlags::NEWUSER, !process::geteuid().is_root());
    let user = helper::unshare(channel, flags)?;
    let device = helper::open_device()?;
    helper::mount_workspace(channel, device, &overlay.top, user, MountFlags::empty())?;
    // All are taken first, since the workspace's own place may lie in one of them.
    let mut trees = Vec::new();
    for MountedDirectory { prefix, .. } in &overlay.directories {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let within = overlay.top.join(prefix.trim_start_matches('/'));
        trees.push(mount::open_tree(CWD, within, flags).doing(format_args!("take {prefix}"))?);
    }
    for (tree, MountedDirectory { source, .. }) in trees.iter().zip(&overlay.directories) {
        let moved =
            mount::move_mount(tree, "", CWD, source, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
        moved.doing(format_args!("cover {}", source.display()))?;
    }
    drop(trees);
    // Otherwise relative paths would lead to what is covered.
    process::chdir(&directory).doing(format_args!("enter {}", directory.display()))?;
    channel.send(&Event::Ready, &[]).doing("answer")?;

    let mut words = overlay.argv.iter().map(|word| OsStr::from_bytes(word));
    let name = words.next().unwrap_or_default();
    let mut command = Command::new(name);
    command.args(words).env("MIRAGE_ROOT", &overlay.top);
    if env::var_os("GIT_OPTIONAL_LOCKS").is_none() {
        command.env("GIT_OPTIONAL_LOCKS", "0");
    }
    let error = command.exec();
    let status = system::status_of_failed_exec(&error);
    writeln!(io::stderr(), "mirage: {}: {}", name.display(), mirage_types::Error::from(error)).ok();
    system::exit(status)
}
