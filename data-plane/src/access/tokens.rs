//! Minted tokens. The store keeps a hash of each secret, which is 256 random bits and so needs no salt.

use std::time::Duration;

use data_encoding::{BASE64URL_NOPAD, HEXLOWER};
use jiff::Timestamp;
use mirage_transport::auth::Configured;
use mirage_types::{Errno, Error, Identity, Result, Right, TokenInfo, TokenSpec};
use sha2::{Digest, Sha256};

use super::{check_name, lineage, reach};
use crate::store::{Store, TokenRecord, random_name};

/// What every secret starts with, so that a scanner can find one that has leaked.
pub(crate) const SECRET_PREFIX: &str = "mrg_";

const DEFAULT_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
const MAX_DEPTH: usize = 16;
const MAX_WORKSPACES: usize = 1000;

fn hash(secret: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(secret))
}

fn wider(how: impl std::fmt::Display) -> Error {
    Errno::AccessDenied.because(format_args!("a token cannot mint a wider one: {how}"))
}

fn revoked() -> Error {
    Errno::KeyRejected.because("the token has been revoked")
}

fn check_limits(parent: &Identity, spec: &TokenSpec) -> Result<()> {
    let fault = if spec.rights.contains(&Right::Admin) && !spec.workspaces.is_empty() {
        "the right 'admin' cannot be limited to workspaces".to_owned()
    } else if spec.workspaces.len() > MAX_WORKSPACES {
        format!("a token names at most {MAX_WORKSPACES} workspaces")
    } else if parent.minted_from.len() >= MAX_DEPTH {
        format!("tokens are minted from each other at most {MAX_DEPTH} deep")
    } else {
        return Ok(());
    };
    Err(Errno::Invalid.because(fault))
}

/// The holder of the token that `parent` asks for, but for the workspaces that it names.
fn narrowed(parent: &Identity, spec: &TokenSpec, time: Timestamp) -> Result<Identity> {
    let id = format!("tok-{}", &random_name()[16..]);
    let tenant = parent.choose_tenant(spec.tenant.clone())?;
    if let Some(name) = &spec.tenant {
        check_name("tenant", name)?;
    }
    let agent = spec.agent.as_ref().unwrap_or(&id);
    check_name("agent", agent)?;
    let mut rights = spec.rights.clone();
    if rights.is_empty() {
        rights
            .extend([Right::Read, Right::Write, Right::Exec].iter().filter(|&&it| parent.may(it)));
    }
    if let Some(right) = rights.iter().find(|&&right| !parent.may(right)) {
        return Err(wider(format_args!("it lacks the right '{right}'")));
    }
    let end = |lifetime: Duration| time.checked_add(lifetime).unwrap_or(Timestamp::MAX);
    let latest = parent.expires.unwrap_or(Timestamp::MAX);
    let expires = spec.lifetime.map_or(end(DEFAULT_LIFETIME).min(latest), end);
    if expires > latest {
        return Err(wider(format_args!("it expires at {latest:.0}")));
    }
    check_limits(parent, spec)?;
    Ok(Identity {
        // So that no agent can act under another's name, or share its sessions.
        agent: if parent.is_operator() {
            agent.clone()
        } else {
            format!("{}/{agent}", parent.agent)
        },
        id,
        tenant,
        rights,
        workspaces: parent.workspaces.clone(),
        expires: Some(expires),
        minted_from: parent.minted_from.iter().chain([&parent.id]).cloned().collect(),
    })
}

/// Who has a secret. It asks the store each time, so that a revocation holds at once on every replica.
pub(crate) fn holder_of(store: &Store, auth: &Configured, secret: &str) -> Result<Identity> {
    let token = store.token(&hash(secret))?;
    let token =
        token.ok_or_else(|| Errno::KeyRejected.because("the server does not know this token"))?;
    if token.is_revoked {
        return Err(revoked());
    }
    if token.has_expired {
        return Err(Errno::KeyRejected.because("the token has expired"));
    }
    let TokenRecord { holder, seal } = token.record;
    lineage::check_seal(auth, &holder, secret, seal)?;
    lineage::within_root(auth, store, holder)
}

/// The id of a workspace that a new token is to be limited to.
fn id_for(store: &Store, seeker: &Identity, name: &str) -> Result<String> {
    let owner = reach::find(store, seeker, name)?;
    if owner.tenant == seeker.tenant {
        return Ok(owner.id.into());
    }
    Err(Errno::Invalid
        .because(format_args!("{name} belongs to the tenant '{}': name that one", owner.tenant)))
}

/// Mints a token, and gives its secret.
pub(crate) fn mint(
    store: &Store,
    auth: &Configured,
    parent: &Identity,
    spec: &TokenSpec,
) -> Result<(TokenInfo, String)> {
    if parent.is_guest() {
        return Err(Errno::AccessDenied
            .because("the server has no authentication: start it with MIRAGE_ADMIN_TOKEN"));
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| Errno::Io.because(error))?;
    let secret = format!("{SECRET_PREFIX}{}", BASE64URL_NOPAD.encode(&random));
    let created = Timestamp::now();
    let mut holder = narrowed(parent, spec, created)?;
    if !spec.workspaces.is_empty() {
        let seeker = Identity { tenant: holder.tenant.clone(), ..parent.clone() };
        holder.workspaces = spec
            .workspaces
            .iter()
            .map(|name| id_for(store, &seeker, name))
            .collect::<Result<_>>()?;
    }
    let record = TokenRecord { seal: lineage::seal(auth, &holder, &secret), holder };
    if !store.add_token(&hash(&secret), &parent.id, created, &record)? {
        return Err(revoked());
    }
    Ok((TokenInfo { identity: record.holder, created, revoked: false }, secret))
}

/// Up to `limit` of the tokens that the caller may see, with ids after `after`.
pub(crate) fn list(
    store: &Store,
    caller: &Identity,
    tenant: Option<String>,
    after: &str,
    limit: u64,
) -> Result<Vec<TokenInfo>> {
    if caller.is_operator() {
        return store.tokens(None, tenant.as_deref(), after, limit);
    }
    store.tokens(Some(&caller.id), Some(&caller.choose_tenant(tenant)?), after, limit)
}

/// Revokes a token and those minted from it, and counts them.
pub(crate) fn revoke(store: &Store, caller: &Identity, id: &str) -> Result<u64> {
    let is_theirs =
        store.token_holder(id)?.is_some_and(|token| token.minted_from.contains(&caller.id));
    let mut count = 0;
    if is_theirs || caller.id == id || caller.is_operator() {
        count = store.revoke_tokens(id, (!caller.is_operator()).then_some(&caller.tenant))?;
    }
    if count == 0 {
        // What was given is not repeated, as it may be the secret in place of the id.
        return Err(Errno::NotFound.because("no such token: `mirage token ls` lists their ids"));
    }
    store.flush()?;
    Ok(count)
}
