//! Identities and tokens on the wire.

use std::collections::BTreeSet;

use mirage_types::{Errno, Error, Identity, Result, Right, TokenInfo, TokenSpec};

use crate::{files::twins, given, time, v1};

twins!(Right, Read: Write, Exec, Publish, Admin);

/// The values of a field of rights.
pub fn right_numbers(rights: impl IntoIterator<Item = Right>) -> Vec<i32> {
    rights.into_iter().map(|right| v1::Right::from(right).into()).collect()
}

fn right(number: i32) -> Option<Right> {
    match v1::Right::try_from(number) {
        Ok(v1::Right::Unspecified) | Err(_) => None,
        Ok(right) => Some(right.into()),
    }
}

/// The rights that a request names. One that this version does not know is refused.
pub fn known_rights(numbers: &[i32]) -> Result<BTreeSet<Right>> {
    let unknown = |number| Errno::Invalid.because(format_args!("unknown right {number}"));
    numbers.iter().map(|&number| right(number).ok_or_else(|| unknown(number))).collect()
}

impl From<Identity> for v1::Identity {
    fn from(identity: Identity) -> Self {
        Self {
            id: identity.id,
            tenant: identity.tenant,
            agent_id: identity.agent,
            rights: right_numbers(identity.rights),
            workspaces: identity.workspaces,
            expire_time: identity.expires.map(time::stamp),
            minted_from: identity.minted_from,
        }
    }
}

impl From<v1::Identity> for Identity {
    fn from(identity: v1::Identity) -> Self {
        Self {
            id: identity.id,
            tenant: identity.tenant,
            agent: identity.agent_id,
            rights: identity.rights.into_iter().filter_map(right).collect(),
            workspaces: identity.workspaces,
            expires: time::instant(identity.expire_time).ok().flatten(),
            minted_from: identity.minted_from,
        }
    }
}

impl From<TokenInfo> for v1::Token {
    fn from(TokenInfo { identity, created, revoked }: TokenInfo) -> Self {
        Self { identity: Some(identity.into()), create_time: Some(time::stamp(created)), revoked }
    }
}

impl From<v1::Token> for TokenInfo {
    fn from(token: v1::Token) -> Self {
        Self {
            identity: token.identity.unwrap_or_default().into(),
            created: time::instant(token.create_time).ok().flatten().unwrap_or_default(),
            revoked: token.revoked,
        }
    }
}

impl From<TokenSpec> for v1::CreateTokenRequest {
    fn from(spec: TokenSpec) -> Self {
        Self {
            tenant: spec.tenant.unwrap_or_default(),
            agent_id: spec.agent.unwrap_or_default(),
            rights: right_numbers(spec.rights),
            workspaces: spec.workspaces,
            lifetime: spec.lifetime.map(time::span),
        }
    }
}

impl TryFrom<v1::CreateTokenRequest> for TokenSpec {
    type Error = Error;

    fn try_from(request: v1::CreateTokenRequest) -> Result<Self> {
        Ok(Self {
            tenant: given(request.tenant),
            agent: given(request.agent_id),
            rights: known_rights(&request.rights)?,
            workspaces: request.workspaces,
            lifetime: time::duration(request.lifetime)?,
        })
    }
}
