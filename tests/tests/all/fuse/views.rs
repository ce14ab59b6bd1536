//! Views and previews.
