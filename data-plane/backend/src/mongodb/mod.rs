//! A MongoDB deployment. Its databases are the schemas, and their collections the tables.
//!
//! A collection has no schema, and a sample could miss a field. So its columns come from a pass over all
//! its documents, which the server makes by itself.

#[cfg(feature = "mongodb")]
mod collections;
#[cfg(feature = "mongodb")]
mod filter;
mod kind;
#[cfg(feature = "mongodb")]
mod spelling;

pub(crate) use kind::KIND;
