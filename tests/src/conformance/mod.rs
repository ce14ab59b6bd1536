//! Scripts with results recorded from bash and the GNU tools, and the files that they run on.

mod cases;
mod fixture;
mod tree;

pub use cases::{Case, Excuse, cases, exceptions};
pub use fixture::{files_below, fixture, fixture_copy, real_bash};
pub use tree::TreeChanges;
