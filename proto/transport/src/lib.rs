//! What both planes need in order to serve: listening, authentication, health, reflection, logs and settings.

pub mod auth;
mod listener;
mod logging;
mod server;
mod settings;
pub mod telemetry;

pub use listener::Listener;
pub use logging::init_logging;
pub use server::{Services, shutdown_signal};
pub use settings::{load_yaml, parse_seconds, parse_size};
