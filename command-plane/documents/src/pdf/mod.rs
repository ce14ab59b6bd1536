//! PDF, which holds only glyphs and strokes at their places. The rest is worked out from those.
//!
//! | Module | Job |
//! |---|---|
//! | `page` | a page's glyphs and straight lines |
//! | `lines` | glyphs as lines of text |
//! | `ruled` | tables that have lines between their cells |
//! | `aligned` | tables that have none, and columns of prose |
//! | `prose` | lines as headings, lists and paragraphs |
//! | `document` | all the pages |
//!
//! Text comes in the order in which it was drawn. Programs draw it as it is to be read, column by column.

mod aligned;
mod document;
mod lines;
mod page;
mod prose;
mod ruled;

pub(crate) use document::read;
