//! Arrow's values and rows as text.

mod grid;
mod rows;
mod stream;
mod time;
mod value;

pub use grid::{Grid, type_name};
pub use rows::Syntax;
pub use stream::{Batches, Rows};
pub use time::zone;
pub use value::Speller;
