//! One file or many as one table, which is read a piece at a time.
//!
//! | Module | Job |
//! |---|---|
//! | `listing` | the files that a name, a glob or a directory stands for |
//! | `partitions` | the columns that directories such as `year=2026` give |
//! | `survey` | the columns of all the files, joined by name, and their types |
//! | `table` | what is known before reading: the pieces, and their bounds |
//! | `reading` | one piece as batches |

mod listing;
mod partitions;
mod reading;
mod survey;
mod table;

pub use listing::{Listing, files_named};
pub use reading::Wanted;
pub use table::{Piece, Table, Types};
