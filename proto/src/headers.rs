//! The headers that Mirage adds to gRPC calls.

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

/// The header that marks a call as made for a program, whose caches are scratch.
pub const PROGRAM_HEADER: &str = "mirage-program";

/// The value of [`TOOL_HEADER`] that leaves a call its right to sync. Any other takes that away.
pub const TOOL_MAY_SYNC: &str = "allow-sync";

/// The header that a command plane sends with each call: its service token, or nothing.
pub const SERVICE_HEADER: &str = "mirage-service";

/// The header that names the workspaces which a call for a `mirage://` mount has passed.
pub const VIA_HEADER: &str = "mirage-via";

/// The header that carries an API key.
pub const API_KEY_HEADER: &str = "x-api-key";

/// The header with which a call that only reads sees the sources, with nothing staged.
pub const UNSTAGED_HEADER: &str = "mirage-unstaged";
