//! Integer arithmetic, as in `$(( ))`.
//!
//! An expression is compiled to steps for a stack machine, and one with no expansions in it is
//! compiled only once. Bash evaluates as it parses, so a syntax error is itself a step: what comes
//! before it still has its effects.

mod compile;
mod evaluate;
mod operator;

pub(crate) use compile::Formula;
