//! Bounded streams of bytes.
//!
//! A [`Source`] or [`Sink`] is a file, a pipe or the caller. A [`Reader`] or [`Writer`] shares one
//! between [`Descriptors`], as an open file is shared on Unix. A command uses it through its own
//! [`Input`] or [`Output`], which buffers without locks.

mod descriptor;
mod input;
mod output;
mod pipe;
mod spool;

pub use descriptor::{Descriptor, Descriptors};
pub use input::{Input, Reader, Source, lines};
pub use output::{CHUNK, Capture, Output, Sink, Writer};
pub use pipe::pipe;
pub use spool::{Spool, disk_error};
