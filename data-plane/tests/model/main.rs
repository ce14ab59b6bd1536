//! Seeded random operations, compared with something simple. `MIRAGE_MODEL_RUNS` sets how many runs.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking too")]

mod history;
mod model;
mod namespace;
mod rig;
