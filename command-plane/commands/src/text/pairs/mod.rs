//! `comm` and `join`, which walk two sorted files together.

mod comm;
mod join;
mod order_check;

pub(super) use comm::COMM;
pub(super) use join::JOIN;
