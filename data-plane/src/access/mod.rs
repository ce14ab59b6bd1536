//! Who may do what: the gate that every call passes, tokens, quotas and path rules.
//!
//! The gate says who calls. `service::call` checks the right that an RPC needs and finds only the
//! workspaces that the caller reaches. Path rules are part of resolving a path, so no route avoids them.
//! What was staged under looser settings is stopped at the source, by `restricted`.

mod gate;
mod lineage;
mod private;
mod quotas;
mod restricted;
mod rules;
mod spelling;
mod tokens;

pub(crate) use private::{HostPaths, Private, Screen, key_file, secret_files_of};
pub(crate) use quotas::Usage;
pub(crate) use restricted::{Allowance, Restricted};
pub(crate) use rules::Rules;
pub(crate) use spelling::Spelling;
pub(crate) use tokens::forget_expired;
