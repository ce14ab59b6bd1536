//! The jq language, on JSON and YAML.
//!
//! The evaluator is our own, so that it behaves as jq 1.8 does and obeys a script's budget. A
//! program is compiled in one pass into a table of nodes. A node that may have several outputs hands
//! each to a callback. Most have at most one, and simply return it.

mod builtin;
mod command;
mod compile;
mod eval;
mod json;
mod unwind;
mod value;
mod yaml;

pub use command::COMMANDS;
