//! The checks that every backend passes: the project's own in its tests, and anyone's provider under
//! `mirage conformance`.
//!
//! A check blocks, so call it outside the runtime's workers. It is given an empty directory of its
//! own, unless nothing can be written to the source: then only those of `survey` run, on what is there.

mod checks;
mod listing;
mod publishing;
mod reading;
mod run;
mod subject;
mod survey;

pub use checks::{CHECKS, Check};
pub use publishing::LARGE;
pub use run::{Plan, run};
pub use subject::{Outside, Subject, outline};
