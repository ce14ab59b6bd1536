//! `tar`. Archives are written in GNU's format, and read in GNU's, POSIX's and the older ones.

mod command;
mod member;
mod reading;
mod recording;
mod rename;
mod writing;

pub(super) use command::TAR;
