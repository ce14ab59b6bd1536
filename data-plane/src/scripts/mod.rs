//! Running scripts: the two calls that frame one, its signs of life, and its shell session.
//!
//! All of it goes through the store, since a command plane and the operator may each be talking to any
//! replica.

pub(crate) mod beginning;
pub(crate) mod ending;
pub(crate) mod sessions;
pub(crate) mod watching;
