//! Staged bytes: small runs go in their row, and others in blobs that never change.
//!
//! A blob is leased, then written, and only then named by a row. It is removed once neither a lease
//! nor a row has it.

mod checksums;
mod keeping;
mod leases;
mod place;

pub(super) use checksums::{checksums_of, verify_inline};
pub(crate) use keeping::{Blob, Blobs, Body, INLINE};
pub(crate) use leases::LEASE_TERM;
pub(super) use place::Place;
