//! Filters of lines and characters.

use mirage_runtime::Command;

mod cat;
mod cut;
mod ends;
mod list;
pub(crate) mod operands;
mod seq;
mod sort;
mod tee;
mod tr;
mod uniq;
pub(crate) mod values;
mod wc;
mod yes;

pub(crate) static COMMANDS: &[&Command] = &[
    &cat::CAT,
    &cut::CUT,
    &ends::HEAD,
    &ends::TAIL,
    &seq::SEQ,
    &sort::SORT,
    &tee::TEE,
    &tr::TR,
    &uniq::UNIQ,
    &wc::WC,
    &yes::YES,
];
