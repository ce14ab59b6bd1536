//! `ls`: list directories.

mod command;
mod grid;
mod layout;
mod settings;

pub(crate) use command::LS;
pub(super) use layout::kind_mark;
pub(super) use settings::time_formats;
