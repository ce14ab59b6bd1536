//! The data plane: mounts, cache, staged changes and sync, served over gRPC.
//!
//! A module may use only those on lower lines.
//!
//! | Module | Job |
//! |---|---|
//! | `plane` | putting the rest together |
//! | `options` | the settings of a data plane |
//! | `service` | gRPC handlers, which convert and delegate |
//! | `catalog`, `scripts`, `history`, `sync`, `collect` | workspaces and archives; running scripts; snapshots and undo; publishing; freeing |
//! | `files` | resolving, reading, writing and listing over the overlay |
//! | `sources`, `access`, `journal` | mounts, pins and the cache; tokens, grants and quotas; who did what |
//! | `store` | all SQL, and the blobs |

mod access;
mod catalog;
mod collect;
mod files;
mod history;
mod journal;
mod options;
mod plane;
mod scripts;
mod service;
mod sources;
mod store;
mod sync;

pub use access::{Connection, Grants, Quotas};
pub use journal::JournalOptions;
pub use options::Options;
pub use plane::DataPlane;
pub use store::Storage;
