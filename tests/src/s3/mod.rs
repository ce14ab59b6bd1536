//! The object stores that tests run against.

mod listing;
mod memory;
mod store;

pub use store::{BUCKET, Store};
