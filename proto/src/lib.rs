//! The `mirage.v1` API: generated messages and stubs, and their conversions to Mirage's own types.

mod changes;
mod files;
mod mounts;
mod status;
pub mod time;

pub use mounts::{given, known};
pub use status::{from_status, to_status};

/// The generated code.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    tonic::include_proto!("mirage.v1");
}

/// The encoded descriptors of the API, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The header that marks a call as made for a script.
pub const EXEC_HEADER: &str = "mirage-exec";

/// The largest message that either side takes. It holds a script or a session of the largest size.
pub const MAX_MESSAGE: usize = 64 << 20;

/// The most file content that Mirage puts in one message, well under the 4 MiB that clients take.
pub const MAX_CHUNK: usize = 1 << 20;
