//! Arithmetic where the engine's own gives a wrong number in silence.
//!
//! It cuts `1 / 2` to 0 and a median of decimals to their digits, rounds one side of a comparison to the
//! type of the other, and lets integers wrap around.

mod division;
mod mixtures;
mod overflow;

pub(crate) use division::RealDivision;
pub(crate) use mixtures::Mixtures;
pub(crate) use overflow::CheckedIntegers;
