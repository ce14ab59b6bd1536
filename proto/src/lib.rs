//! The `mirage.v1` API: generated messages and stubs, and their conversions to Mirage's own types.

mod access;
mod changes;
mod comparison;
pub mod content;
mod extensions;
mod files;
mod headers;
mod journal;
mod limits;
mod mounts;
mod programs;
mod review;
mod selection;
mod services;
mod status;
pub mod time;

pub use access::{known_rights, right_numbers};
pub use extensions::each;
pub use headers::{
    AGENT_HEADER, API_KEY_HEADER, EXEC_HEADER, JOB_HEADER, PROGRAM_HEADER, SERVICE_HEADER,
    TOOL_HEADER, TOOL_MAY_SYNC, UNSTAGED_HEADER, VIA_HEADER,
};
pub use limits::{CONNECTION_WINDOW, FRAME, MAX_CHUNK, MAX_MESSAGE, MAX_OPERATIONS, WINDOW};
pub use mounts::{given, known};
pub use review::converted;
pub use status::{from_status, to_status};

/// The generated code.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    tonic::include_proto!("mirage.v1");
}

/// The encoded descriptors of the API, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// A way to reach a plane: a connection, or its services in this process.
pub type Link = tower::util::BoxCloneSyncService<
    tonic::codegen::http::Request<tonic::body::Body>,
    tonic::codegen::http::Response<tonic::body::Body>,
    tonic::Status,
>;
