//! The commands that run inside the shell.

mod alias;
mod arguments;
mod completion;
mod control;
mod declare;
mod declare_function;
mod directory;
mod getopts;
mod hash;
mod jobs;
mod kill;
mod lookup;
mod options;
mod print;
mod process;
mod read;
mod table;
mod test;
mod trap;
mod unset;

pub(crate) use arguments::integer;
pub(crate) use print::echo_text;
pub use table::builtins;
pub(crate) use table::{Builtin, find};
