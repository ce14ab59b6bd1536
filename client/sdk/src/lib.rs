//! The Rust client of Mirage.
//!
//! ```no_run
//! # async fn example() -> mirage_sdk::Result<()> {
//! use mirage_sdk::{Client, MountSpec, Resolution, Script, WorkspaceSpec};
//!
//! let client = Client::connect("http://127.0.0.1:7410", "http://127.0.0.1:7411")?;
//! let logs = MountSpec { source: "s3://logs".into(), prefix: "/s3".into(), ..Default::default() };
//! let info = client.create_workspace(WorkspaceSpec { mounts: vec![logs], ..Default::default() }).await?;
//! let workspace = client.workspace(info.id);
//! let output = workspace.exec(Script::new("grep -c ERROR /s3/app.log"), "", None).await?;
//! println!("{}", String::from_utf8_lossy(&output.stdout));
//! # Ok(())
//! # }
//! ```
//!
//! A plane may have many replicas: see [`Connector::connect`]. A call that no server has started is
//! sent again, to another replica if there is one. So is a call that loses its connection, if that is
//! safe, which it is for all but a script and a streamed write. A broken read resumes.

mod access;
mod apply;
mod author;
mod balance;
mod changes;
mod client;
mod compare;
mod exec;
mod extensions;
mod files;
mod held;
mod history;
mod input;
mod journal;
mod link;
mod publications;
mod publishing;
mod render;
mod resume;
mod services;
mod sessions;
mod trace;
mod watch;
mod write;

pub use apply::{Applied, Mutation, Operation, OperationResult};
pub use balance::{Connector, connect};
pub use changes::{DiffOptions, DiffPiece, whole_files};
pub use client::{Client, CommandInfo, Workspace};
pub use exec::{Event, Output, Script};
pub use files::{Chunks, Part};
pub use history::Paths;
pub use journal::Entries;
pub use link::request_id;
pub use mirage_proto::Link;
pub use mirage_tls::Identity;
pub use mirage_types::*;
pub use publications::BlamedLines;
pub use publishing::{CheckProgress, SyncProgress};
pub use resume::Reading;
pub use sessions::{Beginning, ExecGuard, Queueing, Report, SessionState};
pub use write::{Destination, OpenOptions, Position, Upload, WriteOptions};
