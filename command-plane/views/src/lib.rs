//! Tables and documents as text: the views such as `t.parquet@csv`, and the `table` command.
//!
//! `filesystem` says which names are views, `render` makes their bytes, and `describe` writes `@preview`
//! and `@schema`. The files themselves are read by `mirage-tables` and `mirage-documents`.

mod describe;
mod filesystem;
mod query;
mod render;

pub use filesystem::BuiltInViews;
pub use query::{COMMANDS, SELECTING};
pub use render::RENDERING;
