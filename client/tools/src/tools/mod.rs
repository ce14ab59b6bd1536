//! The tools. Each is a type that holds its arguments, and a line in the table.

mod call;
mod change;
mod read;
mod review;
mod script;
mod table;

pub(crate) use call::Call;
pub use table::Description;
pub(crate) use table::TOOLS;
