//! Times as GNU `date` writes them, in the zone that the script asks for.

mod strftime;
mod zone;

pub use strftime::{strftime, strftime_room};
pub use zone::time_zone;
