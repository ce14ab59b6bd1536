//! What a running shell holds, apart from its variables.

mod flow;
mod jobs;
mod listing;
mod machine;
mod options;
mod process;
mod shell;
mod subshell;
mod traps;

pub(crate) use flow::{Flow, Run, possible};
pub(crate) use jobs::Job;
pub(crate) use listing::Title;
pub(crate) use machine::Machine;
pub(crate) use mirage_runtime::{LAST_SIGNAL, signal_name, signal_number};
pub(crate) use options::{Opt, Options};
pub(crate) use process::{PIPE, Process, SIGNALLED, TERM};
pub(crate) use shell::{Call, Function, Origin, Shell};
pub(crate) use traps::{DEBUG, ERR, EXIT, RETURN, Traps, trap_name, trap_number};
