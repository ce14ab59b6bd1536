//! Every integration test, in one binary so that it is linked once. See `docs/testing.md`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is test code")]

mod access;
mod backend;
mod conformance;
mod differential;
mod extensions;
#[cfg(target_os = "linux")]
mod fuse;
mod guides;
mod mcp;
mod product;
#[cfg(target_os = "linux")]
mod programs;
mod replicas;
mod safety;
mod services;
mod serving;
mod sources;
mod teams;
