//! The backends, through their trait: one suite for all, then what is peculiar to each kind.

mod bucket;
mod directory;
mod mirage;
mod provider;
mod source;
mod stalling;
mod stores;
mod suite;
mod web;
