//! The data plane: mounts, cache, staged changes and sync, served over gRPC.
//!
//! A module may use only those on lower lines.
//!
//! | Module | Job |
//! |---|---|
//! | `plane` | putting the rest together |
//! | `options` | the settings of a data plane |
//! | `service` | gRPC handlers, which convert and delegate |
//! | `merge`, `watch` | bringing forks together; following changes |
//! | `catalog`, `scripts`, `history`, `sync`, `collect` | workspaces and archives; running scripts; snapshots, undo and reverts; publishing; freeing |
//! | `blame`, `calls` | who made a change, and who wrote a line; calls to services |
//! | `files` | resolving, reading, writing and listing over the overlay |
//! | `sources`, `access`, `journal` | mounts, pins and the cache; tokens, grants and quotas; who did what |
//! | `store`, `lines` | all SQL, and the blobs; comparing and merging texts |

mod access;
mod blame;
mod calls;
mod catalog;
mod collect;
mod files;
mod history;
mod journal;
mod lines;
mod merge;
mod options;
mod plane;
mod scripts;
mod service;
mod sources;
mod store;
mod sync;
mod watch;

pub use access::{Connection, Grants, Quotas, ServiceConnection};
pub use files::Retention;
pub use journal::JournalOptions;
pub use options::Options;
pub use plane::DataPlane;
pub use store::Storage;
