//! The harness for end-to-end tests, fault tests and benchmarks.
//!
//! It drives the real binaries as a user would, against servers of its own on loopback. Its calls
//! block, so a test is a plain function, and they panic on failure.
//!
//! ```text
//! let store = Store::in_process();
//! store.put("a.txt", "one\n");
//! let mirage = Mirage::start(Layout::Separate, store.endpoint());
//! let workspace = mirage.mount(&["s3://data@write:/s3"]);
//! workspace.exec("echo two >> /s3/a.txt").ok();
//! workspace.cli("sync", &[]).ok();
//! assert_eq!(store.text("a.txt").unwrap(), "one\ntwo\n");
//! ```

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is test code")]

mod certificates;
mod collector;
pub mod conformance;
mod databases;
mod environment;
mod front;
mod gcs;
pub mod generators;
mod http;
mod postgres;
mod process;
mod product;
mod provider;
mod proxy;
mod python;
mod relay;
mod runtime;
mod s3;
pub mod samples;
pub mod services;
mod site;
pub mod tables;
pub mod tpch;
mod tunnel;

pub use certificates::Authority;
pub use collector::{Collector, Received, Span};
pub use databases::Database;
pub use environment::{ACCESS_KEY, REGION, SECRET_KEY, Scratch, isolate, isolated, setting};
pub use front::Front;
pub use gcs::Gcs;
pub use http::{Body, HttpServer, Reply, body, closed_endpoint, send};
pub use postgres::Postgres;
pub use process::{Output, Process, output, output_within, peak_memory};
pub use product::{
    ADMIN_TOKEN, Api, BLOBS, Fleet, Guarded, Layout, Mirage, Mounted, Replica, SERVICE_TOKEN,
    Workspace, binary,
};
pub use provider::{Defect, Provider};
pub use proxy::{Exchange, Fault, Proxy};
pub use python::python;
pub use relay::Relay;
pub use runtime::{block_on, eventually, in_parallel};
pub use s3::{BUCKET, Store};
pub use site::{Manners, Site};
pub use tunnel::tunnel;
