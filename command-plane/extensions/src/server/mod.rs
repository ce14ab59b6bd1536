//! `mirage command-server`: a `CommandProviderService` that runs programs as a command plane does.

mod cache;
mod service;
mod serving;

pub use service::{CommandServer, ServedCommand, ServerLimits};
