//! The sizes of messages, and of HTTP/2 frames and windows.

/// The most changes in one `Apply`.
pub const MAX_OPERATIONS: usize = 10_000;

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
