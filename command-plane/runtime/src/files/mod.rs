//! The files that a script sees: a workspace, plus `/dev`.

mod devices;
mod layer;
mod system;
mod view;

pub use layer::{read_each, window};
pub use system::{
    CopyOptions, CreateOptions, FileSystem, OpenMode, Opened, ReadMany, SyncReport, Walk, Wanted,
    WorkspaceInfo,
};
pub use view::Files;
