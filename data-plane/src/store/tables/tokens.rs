//! Minted tokens.

use jiff::Timestamp;
use mirage_types::{Errno, Identity, Result, TokenInfo};
use serde::{Deserialize, Serialize};

use crate::store::{
    Store,
    clock::timestamp,
    database::{Isolation, Json, params},
    json, now,
};

const MAX_PER_TENANT: i64 = 200_000;

/// How long an expired token is still known as such, in microseconds.
const REMEMBERED: i64 = 86_400_000_000;

/// Minting and revoking take turns, so that no token escapes the revocation of its parent.
const TURNS: Isolation<'static> = Isolation::Named("tokens");

/// The tokens that are `?1` or were minted from it, within the tenant `?2` if that is given.
const FAMILY: &str = "WITH RECURSIVE family (id) AS (
    SELECT id FROM tokens WHERE (id = ?1 OR parent = ?1) AND tenant = coalesce(?2, tenant)
    UNION SELECT tokens.id FROM tokens JOIN family ON tokens.parent = family.id)";

#[derive(Serialize, Deserialize)]
pub(crate) struct TokenRecord {
    #[serde(flatten)]
    pub(crate) holder: Identity,
    /// Ties it to the secrets of the credential that its line began with.
    #[serde(default)]
    pub(crate) seal: Option<String>,
}

pub(crate) struct StoredToken {
    pub(crate) record: TokenRecord,
    pub(crate) is_revoked: bool,
    pub(crate) has_expired: bool,
}

impl Store {
    /// The token whose secret has this hash.
    pub(crate) fn token(&self, hash: &str) -> Result<Option<StoredToken>> {
        let statement = "SELECT record, revoked, expires <= ?2 FROM tokens WHERE hash = ?1";
        let row = self.sql(|sql| sql.row(statement, params![hash, now()]))?;
        Ok(row.map(|(Json(record), is_revoked, has_expired)| StoredToken {
            record,
            is_revoked,
            has_expired,
        }))
    }

    pub(crate) fn token_holder(&self, id: &str) -> Result<Option<Identity>> {
        let row =
            self.sql(|sql| sql.row("SELECT record FROM tokens WHERE id = ?1", params![id]))?;
        Ok(row.map(|Json(holder)| holder))
    }

    pub(crate) fn is_token_revoked(&self, id: &str) -> Result<bool> {
        self.sql(|sql| sql.any("SELECT 1 FROM tokens WHERE id = ?1 AND revoked <> 0", params![id]))
    }

    /// Stores a token, unless the one that mints it has been revoked. Says whether it has.
    pub(crate) fn add_token(
        &self,
        hash: &str,
        parent: &str,
        created: Timestamp,
        record: &TokenRecord,
    ) -> Result<bool> {
        let Identity { id, tenant, expires, .. } = &record.holder;
        self.transaction(TURNS, |sql| {
            if sql.any("SELECT 1 FROM tokens WHERE id = ?1 AND revoked = 1", params![parent])? {
                return Ok(false);
            }
            let statement = "SELECT 1 FROM tokens WHERE tenant = ?1 LIMIT 1 OFFSET ?2";
            if sql.any(statement, params![tenant, MAX_PER_TENANT - 1])? {
                return Err(Errno::Quota
                    .because(format_args!("a tenant has at most {MAX_PER_TENANT} tokens")));
            }
            let expires = expires.map(Timestamp::as_microsecond);
            let row =
                params![id, hash, parent, tenant, created.as_microsecond(), expires, json(record)?];
            sql.execute("INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0, ?7)", row)?;
            Ok(true)
        })
    }

    /// Up to `limit` tokens with ids after `after`. With an `ancestor`, they are it and those minted from it.
    pub(crate) fn tokens(
        &self,
        ancestor: Option<&str>,
        tenant: Option<&str>,
        after: &str,
        limit: u64,
    ) -> Result<Vec<TokenInfo>> {
        let columns = "SELECT record, created, revoked FROM tokens WHERE";
        let statement = match ancestor {
            Some(_) => format!(
                "{FAMILY} {columns} id IN (SELECT id FROM family) AND id > ?3 ORDER BY id LIMIT ?4"
            ),
            None => {
                format!("{columns} tenant = coalesce(?2, tenant) AND id > ?3 ORDER BY id LIMIT ?4")
            }
        };
        let rows = self.sql(|sql| sql.scan(&statement, params![ancestor, tenant, after, limit]))?;
        let info = |(Json(identity), created, revoked)| TokenInfo {
            identity,
            created: timestamp(created),
            revoked,
        };
        Ok(rows.into_iter().map(info).collect())
    }

    /// Revokes a token and those minted from it, and counts them.
    pub(crate) fn revoke_tokens(&self, id: &str, tenant: Option<&str>) -> Result<u64> {
        let statement =
            format!("{FAMILY} UPDATE tokens SET revoked = 1 WHERE id IN (SELECT id FROM family)");
        self.transaction(TURNS, |sql| sql.execute(&statement, params![id, tenant]))
    }

    pub(crate) fn forget_expired_tokens(&self) -> Result<()> {
        self.delete_where(("tokens", "id", "0"), "expires < ?1", params![now() - REMEMBERED])
            .map(drop)
    }
}

impl Store {
    /// Fails once the credential of a call that goes on and on has stopped working.
    pub(crate) fn require_credential(&self, caller: &mirage_types::Identity) -> Result<()> {
        let has_expired = caller.expires.is_some_and(|end| end.as_microsecond() <= now());
        if has_expired || self.is_token_revoked(&caller.id)? {
            return Err(mirage_types::Errno::KeyRejected
                .because("the token has expired, or has been revoked"));
        }
        Ok(())
    }
}
