//! The sources that are not storage: GitHub, Slack and Linear on mocks, and real databases.

mod github_reading;
mod github_sync;
mod linear;
mod mongodb;
mod mysql;
mod postgres;
mod rclone;
mod redis;
mod searching;
pub mod signing_in;
mod slack;
mod together;
