//! Who made a change, and who wrote a line.
//!
//! A write costs nothing for this. The lines of a file are traced when someone asks, back through its rows in
//! the overlay and then through its publications. A merge and a sync take those rows out of reach, so for a
//! file with several authors they store the answer beside its content.

pub(crate) mod authors;
mod published;
mod staged;
mod trace;

pub(crate) use trace::{Blamed, View, blame, is_traceable_later, keep};
