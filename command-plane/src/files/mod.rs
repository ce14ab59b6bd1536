//! A workspace in the data plane, as the blocking filesystem that scripts use.

mod descriptors;
mod outgoing;
mod reading;
mod remote;

pub(crate) use remote::{Remote, wait};
