//! Runs a program by walking its tree.

mod call;
mod expression;
mod input;
mod lint;
mod machine;
mod place;
mod process;
mod regexes;
mod rules;
mod settings;
mod statement;
mod tables;
mod variables;

pub(crate) use machine::{Jump, Machine, Run, fatal};
pub(crate) use rules::{Invocation, run};
