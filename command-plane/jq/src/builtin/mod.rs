//! The builtins: those that work on values are written in Rust, and those that steer other filters
//! in jq's own language.

mod collections;
mod formats;
mod general;
mod math;
mod regex;
mod regex_syntax;
mod sorting;
mod strings;
mod table;
mod time;

pub(crate) use formats::format;
pub(crate) use math::negate;
pub(crate) use regex::Regexes;
pub(crate) use strings::concatenate;
pub(crate) use table::{Native, defined, native};
