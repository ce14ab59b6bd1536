//! Commands about the workspace itself.

mod changes;
mod help;
mod identify;
mod mount;
mod reference;
mod waitfor;

use mirage_runtime::Command;
pub use reference::reference;

pub(crate) static COMMANDS: &[&Command] = &[
    &changes::STATUS,
    &changes::SYNC,
    &help::HELP,
    &help::MAN,
    &identify::IDENTIFY,
    &mount::MOUNT,
    &waitfor::WAITFOR,
];
