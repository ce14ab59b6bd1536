//! Visiting a whole tree with one call to the data plane.

mod descent;
mod flight;
mod outline;

pub(crate) use descent::{Descent, Links, Node, Reach, Step};
pub(crate) use flight::Flight;
pub(crate) use outline::{Branch, Outline};
