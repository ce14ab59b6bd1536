//! Path rules. The data plane enforces them. The command plane reads them to know beforehand which
//! writes would be refused.

mod rules;
mod scratch;
mod spelling;

pub use rules::{Rules, WrittenRules};
pub use scratch::Scratch;
pub use spelling::{Spelling, fold};
