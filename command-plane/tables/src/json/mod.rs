//! Rows that are JSON objects: JSON Lines, a JSON array, and what databases give.
//!
//! Values stay JSON text until they are put into a column, so no number is rounded on the way.

mod layout;
mod objects;
mod shape;

pub(crate) use layout::Layout;
pub(crate) use objects::{JsonFile, Members, Object, ObjectSource};
pub(crate) use shape::{Shapes, Spelling};
