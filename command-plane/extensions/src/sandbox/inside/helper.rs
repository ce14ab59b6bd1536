//! The helper's own steps, up to the start of the sandbox's first process.

use std::{
    env, fs,
    fs::File,
    os::fd::{AsFd, AsRawFd},
    path::Path,
};

use mirage_runtime::Channel;
use rustix::{
    mount::{MountFlags, MountPropagationFlags, mount, mount_change},
    process::{self, Gid, Signal, Uid, WaitOptions},
    thread::{self, UnshareFlags},
};

use super::{
    enter, init,
    root::{self, Sources},
    system::{self, Doing, Step},
};
use crate::sandbox::plan::{Event, HELPER, Layout, Plan, Request};

/// Does the helper's work and exits, if this process was started for that. A program that runs a command
/// plane must call this first in `main`, before it has a second thread.
pub fn act_as_helper_if_asked() {
    let mut arguments = env::args_os();
    if arguments.next().is_none_or(|name| name != HELPER) {
        return;
    }
    let number = arguments.next().and_then(|number| number.to_str()?.parse().ok());
    let Ok(descriptor) = system::inherit(number.unwrap_or(libc::STDIN_FILENO)) else {
        system::exit(1)
    };
    let channel = Channel::from(descriptor);
    if let Err(cause) = follow_plan(&channel) {
        // If the server is gone, there is nobody to tell.
        channel.send(&Event::Failed(cause), &[]).ok();
        system::exit(1);
    }
    system::exit(0)
}

fn follow_plan(channel: &Channel) -> Step<()> {
    let (plan, _) = channel.receive().doing("read the plan")?;
    match plan {
        Plan::Probe => build(channel, None),
        Plan::Sandbox(layout) => build(channel, Some(&layout)),
        Plan::Enter(overlay) => enter::run(channel, &overlay),
    }
}

/// The user and the group of the server, which are also those of programs.
#[derive(Clone, Copy)]
pub(super) struct User {
    pub(super) id: Uid,
    pub(super) group: Gid,
}

/// Enters new namespaces, and waits until the server has mapped its user in them.
pub(super) fn unshare(channel: &Channel, flags: UnshareFlags) -> Step<User> {
    let user = User { id: process::geteuid(), group: process::getegid() };
    system::unshare(flags).doing("make namespaces").map_err(|cause| {
        format!("{cause} (allow unprivileged user namespaces, or in Kubernetes set commandPlane.programs)")
    })?;
    channel.send(&Event::Unshared, &[]).doing("answer")?;
    channel.receive::<Request>().doing("learn of its user")?;
    // What the host mounts later must not appear, and nothing from here may appear there.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).doing("change mounts").map_err(|cause| {
        format!("{cause} (AppArmor or SELinux must allow mounts in a user namespace)")
    })?;
    Ok(user)
}

pub(super) fn open_device() -> Step<File> {
    let opened = File::options().read(true).write(true).open("/dev/fuse");
    opened.doing("open /dev/fuse").map_err(|cause| {
        format!("{cause} (load the module fuse, and let this user read and write that device)")
    })
}

/// Mounts FUSE, and hands its device to the server.
pub(super) fn mount_workspace(
    channel: &Channel,
    device: File,
    at: &Path,
    user: User,
    flags: MountFlags,
) -> Step<()> {
    let User { id, group } = user;
    let number = device.as_raw_fd();
    let options =
        format!("fd={number},rootmode=40000,user_id={},group_id={}", id.as_raw(), group.as_raw());
    let options = std::ffi::CString::new(options).doing("mount the workspace through /dev/fuse")?;
    let flags = flags | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOATIME;
    mount("mirage", at, "fuse.mirage", flags, &*options)
        .doing("mount the workspace through /dev/fuse")?;
    channel.send(&Event::Mounted, &[device.as_fd()]).doing("answer")
}

/// Makes a sandbox, or with no `layout` only tries to.
fn build(channel: &Channel, layout: Option<&Layout>) -> Step<()> {
    // If the machine runs out of memory, programs go before the servers.
    fs::write("/proc/self/oom_score_adj", "1000").ok();
    let flags = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS;
    let user = unshare(channel, flags)?;
    // Until it takes its new user, root's helper can still open what only root may.
    let device = open_device()?;
    let grafts = match layout {
        Some(layout) => layout.grafts.as_slice(),
        None => &[],
    };
    let sources = Sources::open(grafts)?;
    if user.id.is_root() {
        thread::set_thread_groups(&[]).doing("drop root's groups")?;
        thread::set_thread_res_gid(user.group, user.group, user.group).doing("change its group")?;
        thread::set_thread_res_uid(user.id, user.id, user.id).doing("change its user")?;
    }
    // This process keeps the host's process ids, so the mount reports those.
    mount_workspace(channel, device, root::TOP.as_ref(), user, MountFlags::NOEXEC)?;
    if let Some(layout) = layout {
        root::furnish(layout, sources, user)?;
    }
    if let Some(first) = system::fork().doing("start its first process")? {
        process::waitpid(Some(first), WaitOptions::empty()).ok();
        return Ok(());
    }
    process::set_parent_process_death_signal(Some(Signal::KILL)).doing("follow its parent")?;
    let Some(layout) = layout else {
        root::mount_proc("/proc".as_ref())?;
        return channel.send(&Event::Ready, &[]).doing("answer");
    };
    root::move_in()?;
    init::run(channel, layout)
}
