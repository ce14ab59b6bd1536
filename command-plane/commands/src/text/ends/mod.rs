//! `head` and `tail`, which print one end of each file.

mod follow;
mod head;
mod headers;
mod tail;
mod unit;

pub(super) use head::HEAD;
pub(super) use tail::TAIL;
pub(super) use unit::Unit;
