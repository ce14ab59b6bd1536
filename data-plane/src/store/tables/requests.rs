//! The answers to mutations that had a request id, so that a repeat gets the same.

use std::time::Duration;

use mirage_types::{Errno, Result};
use serde::{Serialize, de::DeserializeOwned};

use crate::store::{
    Store, Transaction, WorkspaceId,
    database::{Json, Param, Sql, params},
    json, later, now,
};

pub(super) const INSERT: &str = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4)";

/// How long an answer is kept.
const REPLAY_WINDOW: Duration = Duration::from_secs(3600);

const MAX_LENGTH: usize = 128;

/// What a caller has named a mutation. It may have given no name.
pub(crate) struct RequestId {
    /// A workspace's id, or `:` and the id of a credential.
    scope: String,
    id: Option<String>,
}

impl RequestId {
    fn new(scope: String, id: &str) -> Result<Self> {
        if id.len() > MAX_LENGTH {
            return Err(
                Errno::Invalid.because(format_args!("a request id has at most {MAX_LENGTH} bytes"))
            );
        }
        Ok(Self { scope, id: (!id.is_empty()).then(|| id.to_owned()) })
    }

    pub(crate) fn in_workspace(workspace: &WorkspaceId, id: &str) -> Result<Self> {
        Self::new(workspace.to_string(), id)
    }

    /// For a mutation that makes or deletes a workspace.
    pub(crate) fn of_credential(credential: &str, id: &str) -> Result<Self> {
        Self::new(format!(":{credential}"), id)
    }

    pub(super) fn row(&self, answer: &impl Serialize) -> Result<Option<Vec<Param>>> {
        let Some(id) = &self.id else { return Ok(None) };
        Ok(Some(params![self.scope, id, later(REPLAY_WINDOW), json(answer)?]))
    }

    fn find<T: DeserializeOwned>(&self, sql: &dyn Sql) -> Result<Option<T>> {
        let Some(id) = &self.id else { return Ok(None) };
        let statement = "SELECT record FROM requests WHERE workspace = ?1 AND id = ?2";
        let Some(Json(answer)) = sql.row(statement, params![self.scope, id])? else {
            return Ok(None);
        };
        let reused = |_| Errno::Invalid.because("the request id was used for another call");
        serde_json::from_value(answer).map(Some).map_err(reused)
    }
}

impl Transaction<'_> {
    /// The first answer to a request, if an earlier attempt gives cause to look. Otherwise a request is
    /// taken for new, and the commit finds out if it is not.
    pub(crate) fn known_answer<T: DeserializeOwned>(
        &self,
        request: &RequestId,
    ) -> Result<Option<T>> {
        if self.is_careful { request.find(self.sql) } else { Ok(None) }
    }

    pub(crate) fn find_answer<T: DeserializeOwned>(
        &self,
        request: &RequestId,
    ) -> Result<Option<T>> {
        request.find(self.sql)
    }

    pub(crate) fn keep_answer(&self, request: &RequestId, answer: &impl Serialize) -> Result<()> {
        if let Some(row) = request.row(answer)? {
            self.write(INSERT, row);
        }
        Ok(())
    }
}

impl Store {
    pub(crate) fn find_answer<T: DeserializeOwned>(
        &self,
        request: &RequestId,
    ) -> Result<Option<T>> {
        self.sql(|sql| request.find(sql))
    }

    pub(crate) fn forget_expired_answers(&self) -> Result<()> {
        self.delete_where(("requests", "workspace, id", "0"), "expires <= ?1", params![now()])
            .map(drop)
    }

    /// The same, for only those that belong to no workspace.
    pub(crate) fn forget_expired_answers_of_credentials(&self) -> Result<()> {
        let condition = "workspace >= ':' AND workspace < ';' AND expires <= ?1";
        self.delete_where(("requests", "workspace, id", "0"), condition, params![now()]).map(drop)
    }
}
