//! Times as GNU `date` reads and writes them, in the zone that the script asks for.

mod parse;
mod strftime;
mod zone;

pub use parse::{parse_date, parse_stamp};
pub use strftime::{MONTHS, strftime, strftime_room};
pub use zone::time_zone;
