//! The `mirage.v1` API: generated messages and stubs, and their conversions to Mirage's own types.

mod access;
mod changes;
pub mod content;
mod extensions;
mod files;
mod journal;
mod mounts;
mod status;
pub mod time;

pub use access::{known_rights, right_numbers};
pub use extensions::each;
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

/// The header that marks a call as chosen by a model.
pub const TOOL_HEADER: &str = "mirage-tool";

/// The header that tells apart agents with one credential, as `agent_id` does for a script. Its
/// value is percent-encoded.
pub const AGENT_HEADER: &str = "mirage-agent-id";

/// The header whose number makes raw calls count as one script, so that their deletes are published
/// only after their writes.
pub const JOB_HEADER: &str = "mirage-job";

/// The value of [`TOOL_HEADER`] that leaves a call its right to sync. Any other takes that away.
pub const TOOL_MAY_SYNC: &str = "allow-sync";

/// The header that a command plane sends with each call: its service token, or nothing.
pub const SERVICE_HEADER: &str = "mirage-service";

/// The header that names the workspaces which a call for a `mirage://` mount has passed.
pub const VIA_HEADER: &str = "mirage-via";

/// The header that carries an API key.
pub const API_KEY_HEADER: &str = "x-api-key";

/// The largest message that either side takes. It holds a script or a session of the largest size.
pub const MAX_MESSAGE: usize = 64 << 20;

/// The most file content that Mirage puts in one message, well under the 4 MiB that clients take.
pub const MAX_CHUNK: usize = 1 << 20;

/// The largest HTTP/2 frame. Fewer frames cost less time.
pub const FRAME: u32 = 1 << 20;

/// How far a stream may run ahead of its reader. What it has sent is wasted when `head` stops.
pub const WINDOW: u32 = 1 << 20;

/// As large as HTTP/2 allows, so that streams whose readers wait cannot hold up the others.
pub const CONNECTION_WINDOW: u32 = u32::MAX >> 1;

/// A way to reach a plane: a connection, or its services in this process.
pub type Link = tower::util::BoxCloneSyncService<
    tonic::codegen::http::Request<tonic::body::Body>,
    tonic::codegen::http::Response<tonic::body::Body>,
    tonic::Status,
>;
