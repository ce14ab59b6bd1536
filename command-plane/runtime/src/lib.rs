//! What a command runs on: streams, files, flags and budgets.
//!
//! The shell and the commands are plain blocking code, and each stage of a pipeline has a thread.
//! That keeps recursive interpreters fast, lets commands use libraries built on `Read` and `Write`,
//! and leaves fairness between busy scripts to the kernel. The price is that stopping is
//! co-operative: every stream and file call checks the script's [`Budget`], and a loop that makes no
//! such call must call [`Budget::check`] itself.

mod budget;
mod channel;
mod command;
mod error;
mod files;
mod hosts;
mod stream;
pub mod user;
pub mod worker;

pub use budget::{
    Budget, LAST_SIGNAL, Limit, Limits, Metered, PendingWrites, Slot, Stop, Tally, Task, adopt,
    is_deadly, is_suspending, note, set_process_memory, signal_name, signal_number, try_sort,
};
pub use channel::{Channel, MAX_DESCRIPTORS};
pub use command::{
    Added, Arg, Args, Command, Context, Flag, FlagSet, Job, Launch, Order, Process, ProcessInfo,
    Program, Programs, Registry, Runner, Shell,
};
pub use error::{Error, Result};
pub use files::{
    Borrowed, CopyOptions, CreateOptions, Failure, FileSystem, Files, Found, Inputs, Lock,
    LockMode, Mutation, OnFailure, OpenFile, OpenFiles, OpenMode, Opened, ReadMany, SyncReport,
    Viewed, Views, Walk, Wanted, WorkspaceInfo, window,
};
pub use hosts::{Credential, Guard, Unreachable, is_loopback};
pub use mirage_types::{
    Attributes, Cost, Entry, Errno, Follow, Kind, Metadata, MetadataChanges, Range, Stat, WalkItem,
    WalkOptions, path,
};
pub use stream::{
    CHUNK, Capture, Descriptor, Descriptors, Input, Output, Reader, Sink, Source, Spool, Writer,
    disk_error, lines, pipe,
};
