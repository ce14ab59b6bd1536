//! The binaries, driven as a user would drive them.

mod api;
mod archives;
mod bad_input;
mod conflicts;
mod consistency;
mod detach;
mod doctor;
mod files;
mod history;
mod journal;
mod limits;
mod network;
mod reading;
mod recovery;
mod released;
mod review;
mod scenario;
pub mod scene;
mod searching;
mod sessions;
mod storage;
mod streams;
mod tables;
mod telemetry;
