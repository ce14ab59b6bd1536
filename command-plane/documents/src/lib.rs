//! Documents as Markdown that keeps their headings and tables: the view `@text`.
//!
//! Bold and italics are dropped, so that a search finds a phrase whatever its style. The libraries here
//! cannot be limited or stopped, so all of this runs in a worker.

mod html;
mod markdown;
mod notebook;
mod office;
mod pdf;
mod text;

pub use text::text;
