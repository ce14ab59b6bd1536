//! The sources that are not storage: GitHub, Slack and Linear on mocks, and a real PostgreSQL.

mod github_reading;
mod github_sync;
mod linear;
mod postgres;
pub mod signing_in;
mod slack;
mod together;
