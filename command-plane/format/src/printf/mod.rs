//! The conversions of C's `printf`, one at a time.
//!
//! The shell, `awk`, `find` and `stat` each have their own letters and their own idea of an
//! argument, so the loop over a format is theirs. They share the [`Spec`] and the writing.

mod float;
mod spec;

pub use spec::Spec;
