//! The small notations that the shell and the commands share, all on bytes.
//!
//! Nothing here does I/O or knows a budget. Where a script chooses the size of the result, a
//! function says first how much room it needs ([`Spec::room`], [`strftime_room`]), so that the
//! caller can reserve it.

mod escape;
mod mode;
mod number;
mod printf;
mod quote;
mod time;
mod version;

pub use escape::{Dialect, Escape, escaped_byte, unescape, unescape_one};
pub use mode::{ModeChange, mode_string};
pub use number::{
    Base, Extended, Integer, SizeError, human_size, parse_float, parse_integer, parse_size,
};
pub use printf::Spec;
pub use quote::{
    QuoteStyle, ansi_c_quote, bash_quote, is_printable, quote, quote_always, quote_if_needed,
    quote_value, single_quote,
};
pub use time::{MONTHS, parse_date, parse_stamp, strftime, strftime_room, time_zone};
pub use version::{compare_versions, version_key};
