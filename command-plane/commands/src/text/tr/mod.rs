//! `tr`, which works on bytes as GNU's does.

mod command;
mod set;

pub(super) use command::TR;
