//! The files that a script sees: a workspace, plus `/dev` and the script's own named pipes.

mod applying;
mod devices;
mod directory;
mod inputs;
mod lock;
mod mutation;
mod named_pipe;
mod open_files;
mod pipe_table;
mod special;
mod system;
mod view;
mod viewed;

pub use inputs::{Borrowed, Found, Inputs};
pub use lock::{Lock, LockMode};
pub use mutation::{Failure, Mutation, OnFailure};
pub use open_files::{OpenFile, OpenFiles};
pub use system::{
    CopyOptions, CreateOptions, FileSystem, OpenMode, Opened, ReadMany, SyncReport, Walk, Wanted,
    WorkspaceInfo,
};
pub use view::Files;
pub use viewed::{Viewed, Views, window};
