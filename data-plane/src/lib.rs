//! The data plane: mounts, cache, staged changes and sync, served over gRPC.
//!
//! Every call goes from a thin `service` handler to a `workspace`, which lays the staged changes in
//! the `store` over its sources, and reads those through the `cache`. `sync` publishes the changes.

mod access;
mod cache;
mod collect;
mod config;
mod journal;
mod plane;
mod service;
mod store;
mod sync;
mod workspace;

pub use config::{Connection, Grants, Options, Quotas};
pub use journal::JournalOptions;
pub use plane::DataPlane;
pub use store::{Secret, Storage};
