//! `diff`: compare files line by line.
//!
//! Many edit scripts are equally short, and scripts notice which one they get. So the steps are
//! GNU's: set the common ends aside, drop lines that cannot help, run Myers' search from both ends,
//! then slide each change as far down as it goes.

mod align;
mod columns;
mod command;
mod edits;
mod myers;
mod pair;
mod prune;
mod render;
mod settings;
mod template;
mod tree;

pub(super) use command::DIFF;
