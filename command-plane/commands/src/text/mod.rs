//! Filters of lines and characters.

use mirage_runtime::Command;

mod cat;
mod cut;
mod ends;
mod iconv;
mod layout;
mod line_ends;
mod list;
mod nl;
mod number_format;
mod numfmt;
mod old_syntax;
pub(crate) mod operands;
mod pagers;
mod pairs;
mod paste;
mod pieces;
mod pr;
mod rev;
mod seq;
mod shuf;
mod sort;
mod strings;
mod tac;
mod tee;
mod tr;
mod tsort;
mod uniq;
pub(crate) mod values;
mod wc;
mod yes;

pub(crate) static COMMANDS: &[&Command] = &[
    &cat::CAT,
    &cut::CUT,
    &ends::HEAD,
    &ends::TAIL,
    &iconv::ICONV,
    &layout::COLUMN,
    &layout::EXPAND,
    &layout::FMT,
    &layout::FOLD,
    &layout::UNEXPAND,
    &line_ends::DOS2UNIX,
    &line_ends::UNIX2DOS,
    &nl::NL,
    &numfmt::NUMFMT,
    &pagers::LESS,
    &pagers::MORE,
    &pairs::COMM,
    &pairs::JOIN,
    &paste::PASTE,
    &pieces::CSPLIT,
    &pieces::SPLIT,
    &pr::PR,
    &rev::REV,
    &seq::SEQ,
    &shuf::SHUF,
    &sort::SORT,
    &strings::STRINGS,
    &tac::TAC,
    &tee::TEE,
    &tr::TR,
    &tsort::TSORT,
    &uniq::UNIQ,
    &wc::WC,
    &yes::YES,
];
