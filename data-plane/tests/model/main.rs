//! Seeded random operations, compared with something simple. `MIRAGE_MODEL_RUNS` sets how many runs.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "this is test code")]

mod history;
mod model;
mod namespace;
mod rig;
