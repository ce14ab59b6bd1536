//! Deciding which attributes a published file gets, in the same way for every source that has any.
//!
//! A store replaces an object whole, so whatever is to stay must be read first and sent again. It is
//! read when the change is published, so that what someone has changed since it was staged is kept.

mod content;
mod inheritance;
mod lock;
mod loss;
mod originals;

pub use content::check_encoding;
pub(crate) use inheritance::{attributes_for, original};
pub use inheritance::{inherited_metadata, metadata_after};
pub(crate) use lock::Lock;
pub(crate) use loss::Loss;
pub(crate) use originals::Originals;
