//! The built-in functions.

mod bitwise;
mod dispatch;
mod random;
mod sort;
mod strings;
mod substitute;
mod time;
mod translation;

pub(crate) use random::Random;
