//! `tar`. Archives are written in GNU's format or POSIX's, and read in those and the older ones.

mod command;
mod comparing;
mod decoder;
mod extracting;
mod header;
mod ignoring;
mod listing;
mod member;
mod operands;
mod pattern;
mod pax;
mod progress;
mod reading;
mod rename;
mod selection;
mod settings;
mod sparse;
mod storing;
mod warnings;
mod writing;

pub(super) use command::TAR;
