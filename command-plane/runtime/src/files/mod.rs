//! The files that a script sees: a workspace, plus `/dev`.

mod devices;
mod inputs;
mod mutation;
mod system;
mod view;
mod viewed;

pub use inputs::{Found, Inputs};
pub use mutation::{Failure, Mutation, OnFailure};
pub use system::{
    CopyOptions, CreateOptions, FileSystem, OpenMode, Opened, ReadMany, SyncReport, Walk, Wanted,
    WorkspaceInfo,
};
pub use view::Files;
pub use viewed::{Viewed, Views, window};
