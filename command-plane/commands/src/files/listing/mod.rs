//! The commands that show files' names and metadata.

pub(super) mod df;
pub(super) mod du;
pub(super) mod ls;
mod scale;
mod space;
pub(super) mod stat;
pub(super) mod tree;
