//! A workspace: a mount table, and the staged changes that lie over its sources.
//!
//! Every operation is a function of one transaction: see `step`.

mod admission;
mod archive;
mod authors;
mod catalog;
mod exec;
mod extensions;
mod facts;
mod following;
mod handles;
mod history;
mod idle;
mod knowledge;
mod listed;
mod listing;
mod metadata;
mod names;
mod overlap;
mod pins;
mod probe;
mod reach;
mod read;
mod read_many;
mod resolve;
mod staging;
mod step;
mod table;
mod write;

pub(crate) use admission::check_name;
pub(crate) use authors::Author;
pub(crate) use exec::Ending;
pub(crate) use extensions::require_operator;
pub(crate) use handles::is_for_reading;
pub(crate) use listing::sort_key;
pub(crate) use reach::{Owner, find_for};
pub(crate) use read::{Opened, Wanted};
pub(crate) use resolve::Target;
pub(crate) use step::{Flow, Step, Workspace};
pub(crate) use table::{Mount, Table};
pub(crate) use write::{Position, Write};
