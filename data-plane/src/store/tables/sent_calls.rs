//! The record of the calls that have been sent to services. All workspaces share it, so that a call which
//! several of them have staged is sent once.

use mirage_types::Result;
use serde::{Deserialize, Serialize};

use crate::store::{
    Store, WorkspaceId,
    database::{Json, params},
    json, random_name,
};

/// How the sending of a call has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallOutcome {
    Succeeded,
    /// The server has answered with this error.
    Failed(String),
    /// No answer came, for this reason.
    Unknown(String),
}

/// The latest sending of a call.
pub(crate) struct Sending {
    /// They are counted from 1.
    pub(crate) attempt: i64,
    pub(crate) workspace: WorkspaceId,
    pub(crate) deadline: i64,
    /// It has none while it is under way, or if it was cut off.
    pub(crate) outcome: Option<CallOutcome>,
}

impl Store {
    pub(crate) fn last_sending(&self, key: &str) -> Result<Option<Sending>> {
        let statement = "SELECT attempt, workspace, deadline, outcome FROM sent_calls
            WHERE key = ?1 ORDER BY attempt DESC LIMIT 1";
        let rows: Vec<(i64, WorkspaceId, i64, Option<String>)> =
            self.sql(|sql| sql.rows(statement, params![key]))?;
        let Some((attempt, workspace, deadline, outcome)) = rows.into_iter().next() else {
            return Ok(None);
        };
        let outcome = outcome.map(|text| Json::parse(&text)).transpose()?.map(|Json(it)| it);
        Ok(Some(Sending { attempt, workspace, deadline, outcome }))
    }

    /// Notes, durably, that a call is about to be sent. It is `false` if someone else has this attempt.
    pub(crate) fn claim_sending(&self, key: &str, sending: &Sending) -> Result<bool> {
        let Sending { attempt, workspace, deadline, .. } = sending;
        let token = random_name();
        let insert = "INSERT INTO sent_calls VALUES (?1, ?2, ?3, ?4, ?5, NULL)
            ON CONFLICT (key, attempt) DO NOTHING";
        self.sql(|sql| sql.execute(insert, params![key, attempt, token, workspace, deadline]))?;
        self.flush()?;
        let is_ours = "SELECT 1 FROM sent_calls WHERE key = ?1 AND attempt = ?2 AND token = ?3";
        self.sql(|sql| sql.any(is_ours, params![key, attempt, token]))
    }

    pub(crate) fn end_sending(&self, key: &str, attempt: i64, outcome: &CallOutcome) -> Result<()> {
        let outcome = json(outcome)?;
        let statement = "UPDATE sent_calls SET outcome = ?3 WHERE key = ?1 AND attempt = ?2";
        self.sql(|sql| sql.execute(statement, params![key, attempt, outcome])).map(drop)
    }

    /// Takes back a claim whose call surely did not reach its server.
    pub(crate) fn withdraw_sending(&self, key: &str, attempt: i64) -> Result<()> {
        let statement = "DELETE FROM sent_calls WHERE key = ?1 AND attempt = ?2";
        self.sql(|sql| sql.execute(statement, params![key, attempt])).map(drop)
    }
}
