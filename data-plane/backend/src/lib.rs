//! The sources that Mirage mounts, behind one trait.

mod source;

pub use source::{
    Action, Backend, ByteStream, Capabilities, Content, Expect, Found, Outcome, Presign,
    Publication,
};
