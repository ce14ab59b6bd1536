//! Mirage itself, as its binaries.

mod api;
mod binaries;
mod fleet;
mod guarded;
mod installation;
mod mounted;
mod workspace;

pub use api::Api;
pub use binaries::binary;
pub use fleet::{BLOBS, Fleet, Replica};
pub use guarded::{ADMIN_TOKEN, Guarded, SERVICE_TOKEN};
pub use installation::{Layout, Mirage};
pub use mounted::Mounted;
pub use workspace::Workspace;
