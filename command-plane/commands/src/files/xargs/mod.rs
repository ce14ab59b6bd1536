//! `xargs`: splitting input into items, packing them into command lines, and running those.

mod command;
mod items;
mod runner;

pub(super) use command::{LINE_SIZE, XARGS};
