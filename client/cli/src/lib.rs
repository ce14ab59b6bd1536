//! The mirage command.
