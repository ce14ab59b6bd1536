//! Who calls, what they may do, and the tokens that say so.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Errno, Result, mount::setting};

/// The tenant of the operator, and of every caller of a server without authentication.
pub const DEFAULT_TENANT: &str = "default";

const GUEST: &str = "guest";

setting! {
    /// Something that a caller may do.
    Right "right" {
        /// Read files, changes and the journal.
        #[default]
        Read "read",
        /// Stage changes, and make, fork and delete workspaces.
        Write "write",
        /// Run scripts, which have the caller's other rights.
        Exec "exec",
        /// Change a source, or the policy by which a workspace does.
        Publish "publish",
        /// Be the operator: all of the above, in every tenant.
        Admin "admin",
    }
}

/// A caller, as its credential describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Names the credential, and is no secret: a token's id, `key:NAME`, `jwt:SUBJECT`, `operator` or `guest`.
    pub id: String,
    /// Whose workspaces it reaches, and whose quotas it draws on.
    pub tenant: String,
    /// The agent that holds it.
    pub agent: String,
    /// What it may do.
    pub rights: BTreeSet<Right>,
    /// The only workspaces that it reaches, beside its own forks. Empty for all of the tenant's.
    pub workspaces: Vec<String>,
    /// When it stops working.
    pub expires: Option<Timestamp>,
    /// The ids of the credentials that it was minted from, the nearest last.
    pub minted_from: Vec<String>,
}

impl Identity {
    /// A caller of the default tenant that never expires.
    pub fn named(name: &str, rights: impl IntoIterator<Item = Right>) -> Self {
        Self {
            id: name.to_owned(),
            tenant: DEFAULT_TENANT.to_owned(),
            agent: name.to_owned(),
            rights: rights.into_iter().collect(),
            workspaces: Vec::new(),
            expires: None,
            minted_from: Vec::new(),
        }
    }

    /// The server's own process or user.
    pub fn operator() -> Self {
        Self::named("operator", [Right::Admin])
    }

    /// The server's own user or root, over TCP, where there is no authentication.
    pub fn guest() -> Self {
        Self::named(GUEST, [Right::Read, Right::Write, Right::Exec, Right::Publish])
    }

    /// Whether it is [`Identity::guest`].
    pub fn is_guest(&self) -> bool {
        self.id == GUEST
    }

    /// Whether it has [`Right::Admin`].
    pub fn is_operator(&self) -> bool {
        self.rights.contains(&Right::Admin)
    }

    /// Whether it has a right.
    pub fn may(&self, right: Right) -> bool {
        self.is_operator() || self.rights.contains(&right)
    }

    /// `EACCES`, unless it has a right.
    pub fn require(&self, right: Right) -> Result<()> {
        if self.may(right) {
            return Ok(());
        }
        Err(Errno::AccessDenied.because(format_args!("the token lacks the right '{right}'")))
    }

    /// As much of a time from now as it still works for, but at least a second.
    pub fn within_lifetime(&self, time: Duration) -> Duration {
        let Some(expires) = self.expires else { return time };
        let left = expires.as_second().saturating_sub(Timestamp::now().as_second());
        time.min(Duration::from_secs(left.max(1).unsigned_abs()))
    }

    /// The tenant that a call is about: the one that it names, which only the operator may choose.
    pub fn choose_tenant(&self, named: Option<String>) -> Result<String> {
        match named {
            Some(other) if other != self.tenant && !self.is_operator() => {
                Err(Errno::AccessDenied.because("only the operator names another tenant"))
            }
            named => Ok(named.unwrap_or_else(|| self.tenant.clone())),
        }
    }
}

/// A token to mint. What is left out is taken from the caller's own credential.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenSpec {
    /// Its tenant. Only the operator names another than its own.
    pub tenant: Option<String>,
    /// Its agent. Unless the operator mints it, this comes after the caller's agent and a `/`.
    pub agent: Option<String>,
    /// Its rights. `publish` and `admin` are given only when they are asked for.
    pub rights: BTreeSet<Right>,
    /// The ids or names of the only workspaces that it reaches.
    pub workspaces: Vec<String>,
    /// How long it works.
    pub lifetime: Option<Duration>,
}

/// A token that was minted. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TokenInfo {
    /// Who holds it.
    #[serde(flatten)]
    pub identity: Identity,
    /// When it was minted.
    pub created: Timestamp,
    /// Whether it has been revoked.
    pub revoked: bool,
}
