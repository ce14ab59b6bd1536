//! The bash parser and interpreter.
