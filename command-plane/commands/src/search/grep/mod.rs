//! `grep` and its other names.
//!
//! ripgrep's matcher finds lines in whole chunks of input, where they lie. What happens to a line
//! that is found follows GNU grep.

mod command;
mod finder;
mod flags;
mod operands;
mod printer;
mod scan;

pub(super) use command::{EGREP, FGREP, GREP, ZGREP};
