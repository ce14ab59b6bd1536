//! Real programs, on the script's own view of the workspace.
//!
//! A sandbox is a set of new namespaces whose root is the workspace, served over FUSE by this process.
//! `host` chooses what it also sees of this machine. `session` starts it, by running this program again
//! as the helper in `inside`. `run` runs one program in it, and `proxy` is its only way out. A script's
//! programs share one sandbox, which `programs` starts for the first of them and ends with the script.

mod enter;
mod files;
mod host;
mod inside;
mod plan;
mod programs;
mod proxy;
mod run;
mod session;
mod toolchains;

pub use enter::enter;
pub use host::check_prefixes;
pub use inside::act_as_helper_if_asked;
pub use programs::Sandboxes;
pub use session::refusal;
