//! Numbers as C and the GNU tools read them.

mod extended;
mod prefix;
mod size;

pub use extended::Extended;
pub use prefix::{Integer, parse_float, parse_integer};
pub use size::{Base, SizeError, human_size, parse_size};
