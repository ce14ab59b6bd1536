//! The kernel's requests: each is counted, converted, and answered when its work is done.

use std::{
    ffi::OsStr,
    io::{self, IoSlice},
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request,
    TimeOrNow, WriteFlags,
};
use futures::FutureExt;
use jiff::Timestamp;
use mirage_sdk::{Attributes, Errno, Error, Position, Result, path};
use rustix::fs::{FileType, OFlags};
use tokio::runtime::Handle;

use crate::{
    attributes::Found, descriptors::Opening, lingering::Lingering, names::MAX_NAME, tree::Tree,
};

const MAX_WRITE: u32 = 1 << 20;

/// How many reads ahead and releases the kernel may have waiting at once.
const MAX_BACKGROUND: u16 = 256;

/// An inode number is not used again while the kernel knows it.
const GENERATION: Generation = Generation(0);

/// The unit that `statfs` counts in.
const UNIT: u32 = 4096;

pub(crate) struct Kernel {
    tree: Arc<Tree>,
    runtime: Handle,
    pub(crate) lingering: Lingering,
}

impl Kernel {
    pub(crate) fn new(tree: Arc<Tree>) -> Self {
        Self { tree, runtime: Handle::current(), lingering: Lingering::default() }
    }
}

/// The errno for the kernel. A cause that the errno does not give away goes to the log.
fn errno(kind: &str, error: &Error) -> fuser::Errno {
    if error.to_string() != error.errno().text() {
        tracing::warn!("{kind}: {error}");
    }
    fuser::Errno::from_i32(error.errno().os_number())
}

/// Counts a request, does its work and sends the answer. The work starts on this thread, and moves to
/// the runtime only if it has to wait. So a request that needs no call costs no switch of threads, and
/// requests queue for a lock in the order in which they came.
macro_rules! serve {
    ($kernel:ident, $kind:expr, $reply:ident, |$tree:ident| $work:expr, $answer:expr) => {{
        let $tree = $kernel.tree.clone();
        $tree.counts.add($kind);
        let mut task = Box::pin(async move {
            let result: Result<_> = async { $work }.await;
            match result {
                Ok(done) => ($answer)($reply, done),
                Err(error) => $reply.error(errno($kind, &error)),
            }
        });
        let _runtime = $kernel.runtime.enter();
        match task.as_mut().now_or_never() {
            Some(()) => $kernel.lingering.await_request(),
            None => drop($kernel.runtime.spawn(task)),
        }
    }};
}

/// Answers with `ENOSYS`, on which the kernel does the work itself or tells programs `ENOTSUP`.
/// fuser's own methods would also log each as a fault.
macro_rules! refuse {
    ($($method:ident($($argument:ty),*) -> $reply:ident;)*) => {$(
        fn $method(&self, _: &Request, _: INodeNo, $(_: $argument,)* reply: fuser::$reply) {
            self.tree.counts.add(stringify!($method));
            reply.error(fuser::Errno::ENOSYS);
        }
    )*};
}

fn text(name: &OsStr) -> Result<String> {
    path::from_bytes(name.as_bytes()).map(str::to_owned)
}

fn opening(request: &Request, flags: i32) -> Opening {
    Opening { flags: OFlags::from_bits_retain(flags.cast_unsigned()), thread: request.pid() }
}

fn entry(reply: ReplyEntry, found: Found) {
    reply.entry_with_ttls(
        &found.attributes_lifetime,
        &found.lifetime,
        &found.attributes,
        GENERATION,
    );
}

fn attributes(reply: ReplyAttr, found: Found) {
    reply.attr(&found.attributes_lifetime, &found.attributes);
}

fn done(reply: ReplyEmpty, (): ()) {
    reply.ok();
}

impl Filesystem for Kernel {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let lacks = |what| io::Error::other(format!("this kernel's FUSE lacks {what:?}"));
        config
            .add_capabilities(InitFlags::FUSE_DO_READDIRPLUS | InitFlags::FUSE_ATOMIC_O_TRUNC)
            .map_err(lacks)?;
        // These only make it faster.
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        let _ = config.set_max_background(MAX_BACKGROUND);
        config.set_max_write(MAX_WRITE).map_err(|_| io::ErrorKind::InvalidInput)?;
        Ok(())
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let name = text(name);
        serve!(self, "lookup", reply, |tree| tree.lookup(parent.0, &name?).await, entry);
    }

    fn forget(&self, _: &Request, ino: INodeNo, count: u64) {
        self.tree.nodes.lock().forget(ino.0, count);
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        serve!(self, "getattr", reply, |tree| tree.getattr(ino.0).await, attributes);
    }

    fn setattr(
        &self,
        _: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        user: Option<u32>,
        group: Option<u32>,
        size: Option<u64>,
        _accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _changed: Option<SystemTime>,
        _: Option<FileHandle>,
        _created: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let owner = self.tree.owner;
        let wanted = move || {
            let changes_user = user.is_some_and(|user| user != owner.user);
            let changes_group = group.is_some_and(|group| group != owner.group);
            if changes_user || changes_group {
                return Err(Error::from(Errno::NotPermitted));
            }
            let modified = match modified {
                Some(TimeOrNow::SpecificTime(time)) => {
                    Some(time.try_into().map_err(|_| Errno::Invalid)?)
                }
                // A change of size sets the time by itself.
                Some(TimeOrNow::Now) if size.is_some() => None,
                Some(TimeOrNow::Now) => Some(Timestamp::now()),
                None => None,
            };
            Ok(Attributes { mode: mode.map(|mode| mode & 0o7777), modified, size })
        };
        serve!(self, "setattr", reply, |tree| tree.setattr(ino.0, wanted()?).await, attributes);
    }

    fn access(&self, _: &Request, ino: INodeNo, wanted: AccessFlags, reply: ReplyEmpty) {
        serve!(self, "access", reply, |tree| tree.access(ino.0, wanted), done);
    }

    fn readlink(&self, _: &Request, ino: INodeNo, reply: ReplyData) {
        let answer = |reply: ReplyData, target: String| reply.data(target.as_bytes());
        serve!(self, "readlink", reply, |tree| tree.readlink(ino.0).await, answer);
    }

    fn mknod(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _device: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let name = text(name);
        let thread = request.pid();
        let make = async move |tree: &Tree| {
            let special = match FileType::from_raw_mode(mode) {
                FileType::RegularFile => None,
                FileType::Fifo => Some(fuser::FileType::NamedPipe),
                FileType::Socket => Some(fuser::FileType::Socket),
                _ => return Err(Error::from(Errno::NotPermitted)),
            };
            if let Some(kind) = special {
                return tree.make_special((parent.0, &name?), kind, mode);
            }
            let opening = Opening { flags: OFlags::WRONLY | OFlags::EXCL, thread };
            let (found, number) = tree.create((parent.0, &name?), mode, opening).await?;
            tree.release(number).await?;
            Ok(found)
        };
        serve!(self, "mknod", reply, |tree| make(&tree).await, entry);
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let name = text(name);
        serve!(self, "mkdir", reply, |tree| tree.mkdir(parent.0, &name?, mode).await, entry);
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let name = text(name);
        serve!(self, "unlink", reply, |tree| tree.remove(parent.0, &name?).await, done);
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let name = text(name);
        serve!(self, "rmdir", reply, |tree| tree.remove(parent.0, &name?).await, done);
    }

    fn symlink(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let name = text(name);
        let target = text(target.as_os_str());
        serve!(
            self,
            "symlink",
            reply,
            |tree| tree.symlink(parent.0, &name?, &target?).await,
            entry
        );
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let name = text(name);
        let new_name = text(new_name);
        let rename = async move |tree: &Tree| {
            if !RenameFlags::RENAME_NOREPLACE.contains(flags) {
                return Err(Errno::Invalid.into());
            }
            let exclusive = !flags.is_empty();
            tree.rename((parent.0, &name?), (new_parent.0, &new_name?), exclusive).await
        };
        serve!(self, "rename", reply, |tree| rename(&tree).await, done);
    }

    fn link(&self, _: &Request, ino: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let name = text(name);
        serve!(self, "link", reply, |tree| tree.link(ino.0, parent.0, &name?).await, entry);
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let name = text(name);
        let how = opening(request, flags);
        let answer = |reply: ReplyCreate, (found, number): (Found, u64)| {
            let handle = FileHandle(number);
            let flags = FopenFlags::empty();
            reply.created(&found.lifetime, &found.attributes, GENERATION, handle, flags);
        };
        serve!(
            self,
            "create",
            reply,
            |tree| tree.create((parent.0, &name?), mode, how).await,
            answer
        );
    }

    fn open(&self, request: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let how = opening(request, flags.0);
        let answer = |reply: ReplyOpen, (number, flags)| reply.opened(FileHandle(number), flags);
        serve!(self, "open", reply, |tree| tree.open(ino.0, how).await, answer);
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        file: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let answer = |reply: ReplyData, parts: Vec<bytes::Bytes>| {
            reply.data_vectored(&parts.iter().map(|part| IoSlice::new(part)).collect::<Vec<_>>());
        };
        serve!(self, "read", reply, |tree| tree.read(file.0, offset, size).await, answer);
    }

    fn write(
        &self,
        request: &Request,
        _: INodeNo,
        file: FileHandle,
        offset: u64,
        data: &[u8],
        origin: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // Until there is room for a copy, the bytes and all later requests wait in the kernel.
        let share = self.runtime.block_on(self.tree.memory.for_request(data.len()));
        // The pages of a mapping may come after the last close.
        let is_mapped = origin.contains(WriteFlags::FUSE_WRITE_CACHE);
        let appends = !is_mapped && opening(request, flags.0).flags.contains(OFlags::APPEND);
        let position = if appends { Position::Append } else { Position::At(offset) };
        let length = data.len() as u32;
        let data = data.to_vec();
        let write = async move |tree: &Tree| {
            let _share = share?;
            tree.write(file.0, position, data, is_mapped).await.map(|()| length)
        };
        serve!(self, "write", reply, |tree| write(&tree).await, ReplyWrite::written);
    }

    fn flush(
        &self,
        request: &Request,
        _: INodeNo,
        file: FileHandle,
        _: LockOwner,
        reply: ReplyEmpty,
    ) {
        let thread = request.pid();
        serve!(self, "flush", reply, |tree| tree.flush(file.0, thread).await, done);
    }

    fn fsync(&self, _: &Request, _: INodeNo, file: FileHandle, _: bool, reply: ReplyEmpty) {
        serve!(self, "fsync", reply, |tree| tree.fsync(file.0).await, done);
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        file: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        serve!(self, "release", reply, |tree| tree.release(file.0).await, done);
    }

    fn opendir(&self, _: &Request, ino: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let answer = |reply: ReplyOpen, (number, flags)| reply.opened(FileHandle(number), flags);
        serve!(self, "opendir", reply, |tree| tree.opendir(ino.0).await, answer);
    }

    fn readdirplus(
        &self,
        _: &Request,
        _: INodeNo,
        listing: FileHandle,
        offset: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        serve!(
            self,
            "readdir",
            reply,
            |tree| {
                let add = |name: &str, Found { attributes, lifetime, .. }: &Found, next| {
                    reply.add(attributes.ino, next, name, lifetime, attributes, GENERATION)
                };
                tree.readdir(listing.0, offset, add).await
            },
            |reply: ReplyDirectoryPlus, ()| reply.ok()
        );
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        listing: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        serve!(self, "releasedir", reply, |tree| tree.listings.remove(listing.0).map(drop), done);
    }

    fn fsyncdir(&self, _: &Request, _: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        serve!(self, "fsync", reply, |tree| tree.flush_all().await, done);
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let answer = |reply: ReplyStatfs, info: mirage_sdk::WorkspaceInfo| {
            let free = info.quota.saturating_sub(info.staged_bytes) / u64::from(UNIT);
            reply.statfs(
                info.quota / u64::from(UNIT),
                free,
                free,
                0,
                0,
                UNIT,
                MAX_NAME as u32,
                UNIT,
            );
        };
        serve!(self, "statfs", reply, |tree| tree.usage().await, answer);
    }

    /// Requests cannot be interrupted. `ENOSYS` tells the kernel to stop asking.
    fn interrupt(&self, _: &Request, _: fuser::RequestId) -> Result<(), fuser::Errno> {
        Err(fuser::Errno::ENOSYS)
    }

    refuse! {
        getxattr(&OsStr, u32) -> ReplyXattr;
        listxattr(u32) -> ReplyXattr;
        setxattr(&OsStr, &[u8], i32, u32) -> ReplyEmpty;
        removexattr(&OsStr) -> ReplyEmpty;
        statx(Option<FileHandle>, u32, fuser::StatxMask) -> ReplyStatx;
        ioctl(FileHandle, fuser::IoctlFlags, u32, &[u8], u32) -> ReplyIoctl;
        poll(FileHandle, fuser::PollNotifier, fuser::PollEvents, fuser::PollFlags) -> ReplyPoll;
        fallocate(FileHandle, u64, u64, i32) -> ReplyEmpty;
        lseek(FileHandle, i64, i32) -> ReplyLseek;
        tmpfile(u32, u32, i32, bool, Owner) -> ReplyCreate;
        copy_file_range(FileHandle, u64, INodeNo, FileHandle, u64, u64, fuser::CopyFileRangeFlags)
            -> ReplyWrite;
    }
}
