//! The types of columns of text, found without loss.
//!
//! A column has a type only if each of its values has it, all spelled one way. `Evidence` keeps track of
//! the readings that are still possible, and `Typing` is the one that was chosen.

mod convert;
mod date;
mod evidence;
mod labels;
mod number;

pub(crate) use convert::{Misfit, Type, Typing};
pub use date::{Date, DateOrder};
pub(crate) use evidence::{Conventions, Evidence, is_missing_mark};
pub use number::{Mark, Number};
