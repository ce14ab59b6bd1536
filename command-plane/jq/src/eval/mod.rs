//! Runs a program.

mod assign;
mod bind;
mod combine;
mod frames;
mod machine;
mod single;
mod stream;
mod trail;

pub(crate) use machine::{Host, Machine, Position};
