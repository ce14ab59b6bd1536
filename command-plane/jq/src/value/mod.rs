//! JSON values and jq's operations on them.
//!
//! Containers are shared by counting references and copied on write, so an update of a value that
//! nothing else holds is made in place.

mod access;
mod arithmetic;
mod bounds;
mod data;
mod map;
mod number;
mod order;
mod text;
mod update;

pub(crate) use access::not_iterable;
pub(crate) use arithmetic::{Operator, split};
pub(crate) use bounds::{descend, push, release, reserve};
pub(crate) use data::Value;
pub(crate) use map::Map;
pub(crate) use number::{Literal, parse_number, write_float};
pub(crate) use order::sorted_places;
pub(crate) use text::Text;
