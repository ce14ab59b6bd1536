//! Who may do what: tokens, grants, quotas, and what a mount may reach.
//!
//! `service` asks who calls, checks the right that an RPC needs, and finds only the workspaces that the
//! caller reaches. Path rules are part of resolving a path, so no route avoids them. What was staged
//! under looser settings is stopped at the source, by `restricted`.

mod admission;
mod grants;
mod guard;
mod lineage;
mod policy;
mod private;
mod quotas;
pub(crate) mod reach;
mod restricted;
pub(crate) mod services;
pub(crate) mod tokens;

pub(crate) use admission::{check_name, check_workspace_name, require_operator};
pub use grants::{Connection, Grants, Quotas};
pub(crate) use guard::{Guarded, open_guarded};
pub(crate) use policy::Policy;
pub(crate) use private::{HostPaths, Private};
pub(crate) use quotas::Limiter;
pub use services::ServiceConnection;
