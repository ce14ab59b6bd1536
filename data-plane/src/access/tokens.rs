//! Minted tokens. The store keeps a hash of each secret, which is 256 random bits and so needs no salt.

use std::time::Duration;

use data_encoding::{BASE64URL_NOPAD, HEXLOWER};
use jiff::Timestamp;
use mirage_types::{Errno, Error, Identity, Result, Right, TokenInfo, TokenSpec};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::lineage;
use crate::{
    DataPlane,
    store::{Json, Sql, json, new_id, now, params},
    workspace::{check_name, find_for},
};

/// What every secret starts with, so that a scanner can find one that has leaked.
pub(super) const SECRET_PREFIX: &str = "mrg_";

const DEFAULT_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
const MAX_DEPTH: usize = 16;
const MAX_WORKSPACES: usize = 1000;
const MAX_PER_TENANT: i64 = 200_000;

/// How long an expired token is still known as such, in microseconds.
const REMEMBERED: i64 = 86_400_000_000;

/// The tokens that are `?1` or were minted from it, within the tenant `?2` if that is given.
const FAMILY: &str = "WITH RECURSIVE family (id) AS (
    SELECT id FROM tokens WHERE (id = ?1 OR parent = ?1) AND tenant = coalesce(?2, tenant)
    UNION SELECT tokens.id FROM tokens JOIN family ON tokens.parent = family.id)";

/// A token's record in the store.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    holder: Identity,
    /// See [`lineage::seal`].
    #[serde(default)]
    seal: Option<String>,
}

fn hash(secret: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(secret))
}

fn wider(how: impl std::fmt::Display) -> Error {
    Errno::AccessDenied.because(format_args!("a token cannot mint a wider one: {how}"))
}

fn revoked() -> Error {
    Errno::KeyRejected.because("the token has been revoked")
}

pub(crate) fn forget_expired(sql: &dyn Sql) -> Result<()> {
    sql.execute("DELETE FROM tokens WHERE expires < ?1", params![now() - REMEMBERED]).map(drop)
}

/// The holder of the token that `parent` asks for, but for the workspaces that it names.
fn narrowed(parent: &Identity, spec: &TokenSpec, time: Timestamp) -> Result<Identity> {
    let id = format!("tok-{}", &new_id()[16..]);
    let (tenant, agent) =
        (parent.choose_tenant(spec.tenant.clone())?, spec.agent.as_ref().unwrap_or(&id));
    spec.tenant.as_ref().map_or(Ok(()), |name| check_name("tenant", name))?;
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
    let fault = if rights.contains(&Right::Admin) && !spec.workspaces.is_empty() {
        "the right 'admin' cannot be limited to workspaces".to_owned()
    } else if spec.workspaces.len() > MAX_WORKSPACES {
        format!("a token names at most {MAX_WORKSPACES} workspaces")
    } else if parent.minted_from.len() >= MAX_DEPTH {
        format!("tokens are minted from each other at most {MAX_DEPTH} deep")
    } else {
        return Ok(Identity {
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
        });
    };
    Err(Errno::Invalid.because(fault))
}

impl DataPlane {
    /// Asks the store each time, so that a revocation holds at once on every replica.
    pub(super) fn holder_of(&self, secret: &str) -> Result<Identity> {
        let statement = "SELECT record, revoked, expires FROM tokens WHERE hash = ?1";
        let row: Option<(Json<Record>, i64, i64)> =
            self.store.read_briefly(|sql| sql.row(statement, params![hash(secret)]))?;
        match row {
            None => Err(Errno::KeyRejected.because("the server does not know this token")),
            Some((_, 1.., _)) => Err(revoked()),
            Some((.., end)) if end <= now() => {
                Err(Errno::KeyRejected.because("the token has expired"))
            }
            Some((Json(Record { holder, seal }), ..)) => {
                lineage::check_seal(&self.auth, &holder, secret, seal)?;
                lineage::within_founder(&self.auth, &self.store, holder)
            }
        }
    }

    /// Mints a token, and gives its secret.
    pub(crate) fn mint(&self, parent: &Identity, spec: &TokenSpec) -> Result<(TokenInfo, String)> {
        if parent.is_guest() {
            return Err(Errno::AccessDenied
                .because("the server has no authentication: start it with MIRAGE_ADMIN_TOKEN"));
        }
        let (created, mut random) = (Timestamp::now(), [0; 32]);
        getrandom::fill(&mut random).map_err(|error| Errno::Io.because(error))?;
        let secret = format!("{SECRET_PREFIX}{}", BASE64URL_NOPAD.encode(&random));
        let mut child = narrowed(parent, spec, created)?;
        let seeker = Identity { tenant: child.tenant.clone(), ..parent.clone() };
        self.store.write(|sql| {
            if sql.any("SELECT 1 FROM tokens WHERE id = ?1 AND revoked = 1", params![parent.id])? {
                return Err(revoked());
            }
            let statement = "SELECT 1 FROM tokens WHERE tenant = ?1 LIMIT 1 OFFSET ?2";
            if sql.any(statement, params![child.tenant, MAX_PER_TENANT - 1])? {
                return Err(Errno::Quota
                    .because(format_args!("a tenant has at most {MAX_PER_TENANT} tokens")));
            }
            let id = |name: &String| match find_for(sql, &seeker, name)? {
                owner if owner.tenant == seeker.tenant => Ok(owner.id),
                owner => Err(Errno::Invalid.because(format_args!(
                    "{name} belongs to the tenant '{}': name that one",
                    owner.tenant
                ))),
            };
            if !spec.workspaces.is_empty() {
                child.workspaces = spec.workspaces.iter().map(id).collect::<Result<_>>()?;
            }
            let expires = child.expires.map(Timestamp::as_microsecond);
            let seal = lineage::seal(&self.auth, &child, &secret);
            let record = Record { holder: child.clone(), seal };
            sql.execute(
                "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0, ?7)",
                params![
                    child.id,
                    hash(&secret),
                    parent.id,
                    child.tenant,
                    created.as_microsecond(),
                    expires,
                    json(&record)?
                ],
            )
        })?;
        Ok((TokenInfo { identity: child, created, revoked: false }, secret))
    }

    /// Up to `limit` of the tokens that the caller may see, with ids after `after`.
    pub(crate) fn tokens(
        &self,
        caller: &Identity,
        tenant: Option<String>,
        after: &str,
        limit: u64,
    ) -> Result<Vec<TokenInfo>> {
        let tenant = (tenant.is_some() || !caller.is_operator())
            .then(|| caller.choose_tenant(tenant))
            .transpose()?;
        let columns = "SELECT record, created, revoked FROM tokens WHERE";
        let rows: Vec<(Json<Identity>, i64, i64)> = self.store.read(|sql| {
            if caller.is_operator() {
                let all = format!(
                    "{columns} tenant = coalesce(?1, tenant) AND id > ?2 ORDER BY id LIMIT ?3"
                );
                return sql.rows(&all, params![tenant, after, limit]);
            }
            let own = format!(
                "{FAMILY} {columns} id IN (SELECT id FROM family) AND id > ?3 ORDER BY id LIMIT ?4"
            );
            sql.rows(&own, params![caller.id, tenant, after, limit])
        })?;
        let info = |(Json(identity), created, revoked)| TokenInfo {
            identity,
            created: Timestamp::from_microsecond(created).unwrap_or_default(),
            revoked: revoked != 0,
        };
        Ok(rows.into_iter().map(info).collect())
    }

    /// Revokes a token and those minted from it, and counts them.
    pub(crate) fn revoke(&self, caller: &Identity, id: &str) -> Result<u64> {
        let tenant = (!caller.is_operator()).then_some(&caller.tenant);
        let count = self.store.write(|sql| {
            let target: Option<Json<Identity>> =
                sql.row("SELECT record FROM tokens WHERE id = ?1", params![id])?;
            let is_theirs =
                target.is_some_and(|Json(token)| token.minted_from.contains(&caller.id));
            if !is_theirs && caller.id != id && !caller.is_operator() {
                return Ok(0);
            }
            let statement = format!(
                "{FAMILY} UPDATE tokens SET revoked = 1 WHERE id IN (SELECT id FROM family)"
            );
            sql.execute(&statement, params![id, tenant])
        })?;
        if count == 0 {
            // What was given is not repeated, as it may be the secret in place of the id.
            return Err(Errno::NotFound.because("no such token: `mirage token ls` lists their ids"));
        }
        self.store.flush().map(|()| count)
    }
}
