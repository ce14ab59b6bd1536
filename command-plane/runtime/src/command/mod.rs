//! How a command is defined, given its arguments and run.

mod added;
mod args;
mod context;
mod definition;
mod flags;
mod programs;
mod shell;

pub use added::{Added, Runner};
pub use args::{Arg, Args};
pub use context::Context;
pub use definition::{Command, Order, Registry};
pub use flags::{Flag, FlagSet};
pub use programs::{Process, Programs};
pub use shell::{Job, Launch, ProcessInfo, Program, Shell};
