//! Replicas that share PostgreSQL and a bucket.

mod backup;
mod chaos;
mod database;
mod history;
mod round_trips;
mod sharing;
