//! What both planes need in order to serve: listening, authentication, health, reflection, logs and settings.

mod accepted;
pub mod auth;
mod flags;
mod health;
mod incoming;
mod listener;
mod overload;
mod peer;
mod program;
mod reset;
mod server;
mod settings;
pub mod telemetry;

pub use flags::{ServerFlags, TlsFlags};
pub use incoming::{Connection, Duplex, Incoming};
pub use listener::Listener;
pub use peer::Peer;
pub use program::run_server;
pub use server::{Services, shutdown_signal};
pub use settings::{load_yaml, parse_seconds, parse_size};
