//! What programs see: the workspace, and on it the host's directories, `/etc`, `/dev` and `/proc`.

use std::{
    ffi::CString,
    fs::{self, File},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::symlink,
    },
    path::{Path, PathBuf},
};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::{
    fs::CWD,
    mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags},
    process,
};

use super::{
    helper::User,
    system::{self, Doing, Step},
};
use crate::sandbox::plan::{Graft, Layout};

/// Where the new root is built. This directory is there wherever FUSE is, and is not needed meanwhile.
pub(super) const TOP: &str = "/dev";

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];

const DEVICE_LINKS: [(&str, &str); 4] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

/// What `/proc` tells of the host's own start and keys.
const PROC_MASKS: [&str; 2] = ["/proc/cmdline", "/proc/keys"];

const HOST_NAME: &str = "mirage";

/// Git's garbage collection is off. It would rewrite every pack, and as it runs in the background, it
/// would be stopped with the script.
const GIT_SETTINGS: &str = "[user]\n\tname = agent\n\temail = agent@mirage.invalid\n\
    [core]\n\tcreateObject = rename\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

/// Where a path of the new root is, while that is being built.
fn in_new_root(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(TOP).join(path.strip_prefix("/").unwrap_or(path))
}

/// A copy of the mounts at and below a path, which is not attached anywhere yet.
fn detached(path: &Path) -> Step<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    mount::open_tree(CWD, path, flags).doing(format_args!("take {}", path.display()))
}

fn attach(tree: &OwnedFd, at: &Path) -> Step<()> {
    let attached =
        mount::move_mount(tree.as_fd(), "", CWD, at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
    attached.doing(format_args!("mount {}", at.display()))
}

fn make_read_only(at: &Path) -> Step<()> {
    let set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    system::change_mounts(at, set, 0).doing(format_args!("make {} read-only", at.display()))
}

fn mount_memory(at: &Path, options: &str, flags: MountFlags) -> Step<()> {
    let options = CString::new(options).doing("mount a tmpfs")?;
    let flags = flags | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("tmpfs", at, "tmpfs", flags, &*options)
        .doing(format_args!("mount {}", at.display()))
}

/// What a sandbox takes of the host, while that can still be reached.
pub(super) struct Sources {
    grafts: Vec<OwnedFd>,
    devices: Vec<OwnedFd>,
}

impl Sources {
    pub(super) fn open(grafts: &[Graft]) -> Step<Self> {
        let devices = DEVICES.iter().map(|name| detached(&Path::new("/dev").join(name)));
        Ok(Self {
            grafts: grafts.iter().map(|graft| detached(&graft.source)).collect::<Step<_>>()?,
            devices: devices.collect::<Step<_>>()?,
        })
    }
}

/// Lets the files of some mounts run. The rest stay on the root's own mount, so files can be renamed
/// between them.
fn allow_running(mounts: &[(String, bool)]) -> Step<()> {
    for (index, (prefix, may_run)) in mounts.iter().enumerate() {
        let outer = mounts[..index].iter().rfind(|(other, _)| Path::new(prefix).starts_with(other));
        let outer_may_run = outer.is_some_and(|(_, may_run)| *may_run);
        if *may_run == outer_may_run {
            continue;
        }
        let at = in_new_root(prefix);
        attach(&detached(&at)?, &at)?;
        let changed = if *may_run {
            system::change_mounts(&at, 0, MOUNT_ATTR_NOEXEC)
        } else {
            system::change_mounts(&at, MOUNT_ATTR_NOEXEC, 0)
        };
        changed.doing(format_args!("mount {prefix}"))?;
    }
    Ok(())
}

/// The name of the programs' user or group. Tools take `root` to mean number 0, so no other has it.
fn account_name(number: u32) -> &'static str {
    if number == mirage_runtime::user::ID { mirage_runtime::user::NAME } else { "agent" }
}

fn make_etc(grafts: &[Graft], user: User) -> std::io::Result<()> {
    let id = user.id.as_raw();
    let group = user.group.as_raw();
    let user_name = account_name(id);
    let group_name = account_name(group);
    for (name, text) in [
        ("passwd", format!("{user_name}:x:{id}:{group}:{user_name}:/tmp:/bin/bash\n")),
        ("group", format!("{group_name}:x:{group}:\n")),
        ("hosts", format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n")),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
        ("gitconfig", GIT_SETTINGS.to_owned()),
    ] {
        fs::write(in_new_root("/etc").join(name), text)?;
    }
    for graft in grafts.iter().filter(|graft| graft.at.starts_with("/etc")) {
        let at = in_new_root(&graft.at);
        if graft.is_directory {
            fs::create_dir_all(at)?;
        } else {
            fs::create_dir_all(at.parent().unwrap_or(&at))?;
            File::create(at)?;
        }
    }
    Ok(())
}

fn make_dev(devices: &[OwnedFd], memory: u64) -> Step<()> {
    let dev = in_new_root("/dev");
    mount_memory(&dev, "size=64k,mode=755", MountFlags::empty())?;
    for (name, device) in DEVICES.iter().zip(devices) {
        File::create(dev.join(name)).doing("make /dev")?;
        attach(device, &dev.join(name))?;
    }
    for (name, target) in DEVICE_LINKS {
        symlink(target, dev.join(name)).doing("make /dev")?;
    }
    fs::create_dir(dev.join("shm")).doing("make /dev")?;
    // A device can be written to all the same, but its mode and its times are the host's.
    system::change_mounts(&dev, MOUNT_ATTR_RDONLY, 0).doing("make /dev read-only")?;
    mount_memory(
        &dev.join("shm"),
        &format!("size={},nr_inodes=8192", memory / 4 + 1),
        MountFlags::empty(),
    )
}

/// Hides a directory behind an empty one, and a file behind `null`.
fn cover(at: &Path, null: &Path) -> Step<()> {
    if at.is_dir() {
        mount_memory(at, "size=4k,mode=0", MountFlags::RDONLY)
    } else if at.exists() {
        attach(&detached(null)?, at)
    } else {
        Ok(())
    }
}

/// Mounts all but `/proc` on the workspace, which is at [`TOP`].
pub(super) fn furnish(layout: &Layout, sources: Sources, user: User) -> Step<()> {
    process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    allow_running(&layout.mounts)?;
    mount_memory(&in_new_root("/etc"), "size=256k,mode=755", MountFlags::empty())?;
    make_etc(&layout.grafts, user).doing("make /etc")?;
    for (graft, tree) in layout.grafts.iter().zip(&sources.grafts) {
        attach(tree, &in_new_root(&graft.at))?;
        if !graft.at.starts_with("/etc") {
            make_read_only(&in_new_root(&graft.at))?;
        }
    }
    make_read_only(&in_new_root("/etc"))?;
    make_dev(&sources.devices, layout.memory)?;
    for mask in &layout.masks {
        cover(&in_new_root(mask), &in_new_root("/dev/null"))?;
    }
    Ok(())
}

pub(super) fn mount_proc(at: &Path) -> Step<()> {
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", at, "proc", flags, None).doing("mount /proc").map_err(|cause| {
        format!(
            "{cause} (a container needs an unmasked /proc: in Kubernetes set commandPlane.programs)"
        )
    })
}

/// Mounts `/proc`, and leaves the host's root for the new one. The caller is the first process.
pub(super) fn move_in() -> Step<()> {
    mount_proc(&in_new_root("/proc"))?;
    for mask in PROC_MASKS {
        cover(&in_new_root(mask), &in_new_root("/dev/null"))?;
    }
    rustix::system::sethostname(HOST_NAME.as_bytes()).doing("set the host's name")?;
    process::chdir(TOP).doing("enter the workspace")?;
    process::pivot_root(".", ".").doing("change the root")?;
    mount::unmount(".", UnmountFlags::DETACH).doing("leave the host's root")?;
    process::chdir("/").doing("enter the workspace")
}
