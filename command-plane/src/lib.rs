//! The command plane: it runs scripts, and keeps nothing.
//!
//! Files and sessions are the data plane's, and are reached only through the SDK. The shell and the
//! commands are blocking code on threads of their own; `files` bridges them to that async client.

mod agents;
mod caller_output;
mod commands;
mod compare;
mod equipment;
mod files;
mod gate;
mod options;
mod output;
mod oversight;
mod plane;
mod render;
mod service;
mod tools;

pub use commands::act_as_helper_if_asked;
pub use gate::AskingGate;
pub use options::Options;
pub use plane::CommandPlane;
