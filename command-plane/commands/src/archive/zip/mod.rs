//! `zip`, `unzip` and `zipinfo`. An archive is read by ranges, so one member costs about its own size.

mod extracting;
mod listing;
mod member;
mod packer;
mod packing;
mod patterns;
mod source;
mod testing;
mod unzip;

pub(super) use packing::ZIP;
pub(super) use unzip::{UNZIP, ZIPINFO};
