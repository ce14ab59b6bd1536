//! An added command, as a script sees it: which files go to it, and which changes come back.

mod layout;
mod naming;
mod remote;
mod run;
mod staging;

pub use run::{gets_copies, runnable};
