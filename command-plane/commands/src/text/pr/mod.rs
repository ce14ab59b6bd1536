//! `pr`, which cuts text into pages and columns.
//!
//! The flags become [`settings::Settings`]. [`pages`] decides which line goes where, taking the
//! lines from a [`source::Source`] for each file, and [`row`] writes each row with its padding.

mod command;
mod pages;
mod row;
mod settings;
mod source;

pub(super) use command::PR;
