//! Streams of replies whose content is never copied.
//!
//! tonic copies each message into a buffer to send it, and into another to decode it. Here a large
//! piece of content goes to HTTP/2 as it is, after a head of a few bytes, and comes out as the frames
//! that it arrived in. The bytes on the wire are plain gRPC, so either end may be any other program.
//!
//! tonic still makes the call. The body passes around its codec, in an extension of the response.

mod carrier;
mod receive;
mod send;
#[cfg(test)]
mod tests;

use futures::stream::BoxStream;
use tonic::Status;

pub use carrier::Carrier;
pub use receive::{receive, receiving};
pub use send::{reply, uncopied};

/// The messages of a reply.
pub type Messages<T> = BoxStream<'static, Result<T, Status>>;
