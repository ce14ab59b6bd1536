//! Visiting a whole tree with one call to the data plane.

mod descent;
mod outline;

pub(crate) use descent::{Descent, Links, Node, Reach, Step};
pub(crate) use outline::{Branch, Outline};
