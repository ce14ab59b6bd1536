//! The results of a set, as JSON, as Markdown and as a chart.

mod chart;
mod markdown;
mod results;

pub use results::{Goal, Report, geometric_mean};
