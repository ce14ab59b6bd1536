//! The files that a script sees: a workspace, plus `/dev`.

mod devices;
mod system;
mod view;

pub use system::{
    CopyOptions, CreateOptions, FileSystem, OpenMode, Opened, ReadMany, SyncReport, Walk, Wanted,
    WorkspaceInfo,
};
pub use view::Files;
