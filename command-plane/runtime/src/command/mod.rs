//! How a command is defined, given its arguments and run.

mod added;
mod args;
mod context;
mod definition;
mod flags;
mod shell;

pub use added::Added;
pub use args::{Arg, Args};
pub use context::Context;
pub use definition::{Command, Order, Registry};
pub use flags::{Flag, FlagSet};
pub use shell::{Job, Launch, Program, Shell};
