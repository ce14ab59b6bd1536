//! Variables: their values, their scopes, and what reading and assigning them means.

mod access;
mod assign;
mod associative;
mod dynamic;
mod environment;
mod show;
mod store;
mod value;

pub(crate) use access::Target;
pub(crate) use assign::Item;
pub(crate) use associative::Associative;
pub(crate) use environment::{DEFAULT_HOME, DEFAULT_PATH, Environment};
pub(crate) use show::{double_quoted, quoted_if_needed, quoted_word};
pub(crate) use store::{ScopeKind, Variables};
pub(crate) use value::{Attributes, Key, Value, Variable, decimal};
