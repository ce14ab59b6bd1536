//! The backends, through their trait: one suite for all, then what is peculiar to each kind.

mod bucket;
mod directory;
mod listing;
mod publishing;
mod reading;
mod source;
mod suite;
mod web;
