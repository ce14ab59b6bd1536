//! `find`: one walk for each starting point, and an expression that is evaluated on each file.

mod command;
mod evaluate;
mod expression;
mod parse;
mod printf;

pub(super) use command::FIND;
