//! `zip`, `unzip` and `zipinfo`. An archive is read by ranges, so one member costs about its own size.

mod listing;
mod packing;
mod source;
mod unzip;

pub(super) use packing::ZIP;
pub(super) use unzip::{UNZIP, ZIPINFO};
