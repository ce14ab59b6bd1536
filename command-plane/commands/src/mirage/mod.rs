//! Commands about the workspace itself.

mod changes;
mod help;
mod mount;
mod reference;

use mirage_runtime::Command;
pub use reference::reference;

pub(crate) static COMMANDS: &[&Command] =
    &[&changes::STATUS, &changes::SYNC, &help::HELP, &help::MAN, &mount::MOUNT];
