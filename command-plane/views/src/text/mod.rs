//! Arrow's values and rows as text.

mod grid;
mod rows;
mod time;
mod value;

pub(crate) use grid::{Grid, type_name};
pub(crate) use rows::Syntax;
pub(crate) use time::zone;
pub(crate) use value::Speller;
