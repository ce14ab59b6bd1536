//! The bash parser and interpreter.
//!
//! A script is parsed one line of commands at a time and run as a tree. The interpreter knows no
//! command and never touches the host: files, commands and limits all come from the caller.
//!
//! There are no processes. A subshell is a copy of the shell's state, which is cheap because every
//! table is shared until it is written, and it runs on the same thread. Only what must run side by
//! side (pipeline stages, background jobs, process substitutions) takes a thread.

mod arithmetic;
mod builtins;
mod execute;
mod expand;
mod invocation;
mod session;
mod state;
mod syntax;
mod variables;

pub use builtins::builtins;
pub use invocation::{Invocation, Outcome, run};
pub use session::State;
pub use syntax::{check_syntax, is_incomplete, may_use_arguments};
