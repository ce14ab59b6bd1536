//! `tr`, which works on bytes as GNU's does.

mod command;
mod set;
mod translation;

pub(super) use command::TR;
