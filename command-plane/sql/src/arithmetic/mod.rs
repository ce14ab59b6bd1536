//! Arithmetic where the engine's own gives a wrong number in silence.
//!
//! It cuts `1 / 2` to 0 and an average of decimals after four more digits, and its integers wrap around.

mod division;
mod overflow;

pub(crate) use division::RealDivision;
pub(crate) use overflow::Exactness;
