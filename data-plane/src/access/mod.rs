//! Who may do what: the gate that every call passes, tokens, quotas and path rules.
//!
//! The gate says who calls. `service::call` checks the right that an RPC needs and finds only the
//! workspaces that the caller reaches. Path rules are part of resolving a path, so no route avoids them.

mod gate;
mod quotas;
mod rules;
mod tokens;

pub(crate) use quotas::Usage;
pub(crate) use rules::Rules;
pub(crate) use tokens::forget_expired;
