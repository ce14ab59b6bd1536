//! `numfmt`.

mod command;
mod number;

pub(super) use command::NUMFMT;
