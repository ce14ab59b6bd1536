//! The helper: this same program, run again so that it has one thread and can enter new namespaces.
//!
//! `root` builds what programs see. `init` is the first process there: it starts programs, and `watch`
//! keeps them to their limits. When it ends, the kernel kills all the others. It ends as soon as its
//! channel does, so nothing outlasts a server that is killed.

mod enter;
mod helper;
mod init;
mod root;
mod system;
mod watch;

pub use helper::act_as_helper_if_asked;
