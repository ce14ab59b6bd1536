//! The commands `jq` and `yq`.

mod definition;
mod inputs;
mod options;
mod session;

pub use definition::COMMANDS;
