//! Mirage itself, as its binaries.

mod api;
mod binaries;
mod installation;
mod workspace;

pub use api::Api;
pub use binaries::binary;
pub use installation::{Layout, Mirage};
pub use workspace::Workspace;
