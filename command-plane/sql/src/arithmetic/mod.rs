//! Arithmetic where the engine's own gives a wrong number in silence.
//!
//! It cuts `1 / 2` to 0 and an average of decimals after four more digits, rounds a float to compare it
//! with a decimal, and lets integers wrap around.

mod division;
mod floats;
mod overflow;

pub(crate) use division::RealDivision;
pub(crate) use floats::FloatsWin;
pub(crate) use overflow::CheckedIntegers;
