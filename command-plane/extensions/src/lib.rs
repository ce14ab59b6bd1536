//! What the operator adds to a workspace: real programs, commands and views.
//!
//! `sandbox` runs programs on the workspace itself. `command` runs an added command there if it can.
//! Otherwise it copies files into a scratch directory, has the command run, and stages what it changed:
//! `local` runs a program on such a directory, confined; `provider` calls another machine; and `server`
//! answers that call with `local`. `view` puts providers' views on a filesystem.
//!
//! Neither a program nor a provider has a credential for the workspace. All that they read and write
//! passes as the script's own, so every rule for a script holds for them.

mod command;
mod local;
mod provider;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "no_sandbox.rs"
)]
mod sandbox;
mod server;
mod surroundings;
mod view;

pub use command::{gets_copies, runnable};
pub use provider::Origin;
pub use sandbox::{Sandboxes, act_as_helper_if_asked, check_prefixes, enter, refusal};
pub use server::{CommandServer, ServedCommand, ServerLimits};
pub use surroundings::{ScriptFiles, Surroundings};
pub use view::Provided;
