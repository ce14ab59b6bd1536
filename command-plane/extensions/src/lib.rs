//! The commands and views that the operator adds to a workspace.
//!
//! `command` copies the files that a command names into a scratch directory, has it run, and stages
//! what it changed. `local` runs a program on such a directory, confined. `provider` calls another
//! machine, and `server` answers that call with `local`. `view` puts providers' views on a filesystem.
//!
//! Neither a program nor a provider can call the workspace. They get copies and return bytes, which
//! pass the script's own filesystem, so every rule for a script holds for them.

mod command;
mod local;
mod provider;
mod server;
mod view;

pub use command::runnable;
pub use provider::Origin;
pub use server::{CommandServer, ServedCommand, ServerLimits};
pub use view::Provided;
