//! The Rust client of both planes.
