//! The backends, through their trait: one suite for all, then what is peculiar to each kind.

mod authorship;
mod bucket;
mod clouds;
mod directory;
mod metadata;
mod mirage;
mod provider;
mod refusals;
mod sftp;
mod source;
mod stalling;
mod stores;
pub mod suite;
mod web;
mod webdav;
