//! The awk language: POSIX, with the extensions of gawk that scripts use.
//!
//! A program is parsed into a tree in which every name is a slot, and the tree is run as it stands.
//! Records and fields are views of the block that was read, and a record is split only as far as
//! the program looks, so the usual one-liner allocates nothing for each line.

mod builtin;
mod command;
mod data;
mod io;
mod load;
mod mode;
mod run;
mod source;
mod syntax;

pub use command::COMMANDS;
pub use source::check_syntax;
