//! The commands that scripts run, one module each, grouped by kind.
//!
//! To add a command, write its file and name it in the `COMMANDS` of its group.

mod archive;
mod bytes;
mod compare;
mod environment;
mod files;
mod language;
mod mirage;
mod network;
mod search;
mod table;
mod text;

pub use language::check_sed_script;
pub use mirage::reference;
pub use table::registry;
