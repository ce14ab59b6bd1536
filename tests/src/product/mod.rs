//! Mirage itself, as its binaries.

mod binaries;
mod installation;
mod workspace;

pub use binaries::binary;
pub use installation::{Layout, Mirage};
pub use workspace::Workspace;
