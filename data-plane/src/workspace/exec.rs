//! The two calls that frame a script, and the sessions that they carry.
//!
//! A session is merged key by key. Of two scripts that ran side by side and gave one key different
//! values, the first to end wins, and the other is told.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;
use mirage_types::{
    CustomCommand, CustomView, Errno, Error, Result, SessionInfo, SyncPolicy, WorkspaceInfo,
};

use super::{
    Step, Workspace,
    admission::check_name,
    facts::Facts,
    step::{ended, once},
};
use crate::{
    collect,
    journal::{Closing, Opening, Report, clip_label},
    store::{Branch, HOUSEKEEPING, Transaction, content, later, new_id, now, params},
};

/// How long after its deadline a script may still close its files and end.
const GRACE: Duration = Duration::from_secs(300);

/// What a script starts from.
pub(crate) struct Beginning {
    pub(crate) exec: String,
    pub(crate) workspace: WorkspaceInfo,
    pub(crate) state: BTreeMap<String, Bytes>,
    pub(crate) state_version: i64,
    pub(crate) commands: Vec<CustomCommand>,
    pub(crate) views: Vec<CustomView>,
}

/// What a script ends with.
pub(crate) struct Ending {
    pub(crate) exec: String,
    /// Whether a private branch is merged.
    pub(crate) commit: bool,
    /// The keys that it changed. One that it removed has no value.
    pub(crate) state: Vec<(String, Option<Bytes>)>,
    pub(crate) state_version: i64,
    pub(crate) report: Report,
}

impl Step<'_> {
    /// Applies a private branch's changes to this one, which it was forked from.
    fn merge(&mut self, private: i64) -> Result<()> {
        let (theirs, mut records) = (Branch::load(self.sql, private)?, BTreeMap::new());
        let clash = |path: String| {
            Errno::Stale.because(format_args!(
                "{path} changed while the atomic script ran, so none of its changes apply"
            ))
        };
        // A branch's id is also the revision that it starts from.
        let start = self.branch.at(private);
        for key in theirs.keys_after(0)? {
            let (record, before) = (theirs.get(&key)?, start.get(&key)?);
            if record == before || (record.is_clear() && before.is_clear()) {
                continue;
            }
            let calls = self.branch.calls_after(&key, private)?;
            if self.branch.get(&key)? != before || calls.iter().any(|&call| call != HOUSEKEEPING) {
                return Err(clash(self.path_of(&key, &record)?));
            }
            records.insert(key, record);
        }
        self.graft(&records)?.map_or(Ok(()), |path| Err(clash(path)))
    }

    /// Saves a session's changed keys, and returns those that another call has won.
    fn save_session(&self, session: &str, ending: &Ending) -> Result<Vec<String>> {
        let (mut contested, id) = (Vec::new(), &self.table.id);
        for (key, value) in &ending.state {
            let statement = "SELECT value FROM sessions WHERE workspace = ?1 AND name = ?2 AND key = ?3 AND revision > ?4";
            match self.sql.row::<Option<Bytes>>(statement, params![id, session, key, ending.state_version])? {
                Some(theirs) => contested.extend((theirs != *value).then(|| key.clone())),
                None => drop(self.sql.execute(
                    "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (workspace, name, key)
                     DO UPDATE SET revision = excluded.revision, updated = excluded.updated, value = excluded.value",
                    params![id, session, key, self.sql.next_id()?, now(), value.as_deref()],
                )?),
            }
        }
        Ok(contested)
    }
}

impl Workspace {
    /// What the stored names of the caller's sessions start with. Were they shared, one agent could
    /// plant a function that another, with more rights, would run.
    fn session_prefix(&self) -> String {
        let is_shared = self.caller.is_operator() || self.caller.is_guest();
        if is_shared { String::new() } else { format!("{}:", self.caller.agent) }
    }

    pub(crate) async fn begin(
        &self,
        session: Option<&str>,
        isolated: bool,
        timeout: Duration,
        opening: &Opening,
        request: &str,
    ) -> Result<Beginning> {
        session.map_or(Ok(()), |name| check_name("session", name))?;
        let session = session.map(|name| self.session_prefix() + name);
        self.run(Transaction::Write, Facts::brief(), |step| {
            let (sql, id) = (step.sql, &self.table.id);
            let exec = once(sql, id, request, || {
                self.plane.check_scripts(sql, &self.table.owner.tenant)?;
                let (exec, branch) = (new_id(), isolated.then(|| step.branch.fork()).transpose()?);
                let (call, expires) = (sql.next_id()?, later(timeout.saturating_add(GRACE)));
                let statement = "INSERT INTO execs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL, ?8, 0)";
                let label = clip_label(&opening.label);
                sql.execute(statement, params![exec, id, call, branch, session, expires, now(), label])?;
                opening.record(sql, call).map(|()| exec)
            })?;
            let statement = "SELECT key, value FROM sessions WHERE workspace = ?1 AND name = ?2 AND value IS NOT NULL";
            let (commands, views) = super::extensions::load(sql, id)?;
            Ok(Beginning {
                exec,
                commands,
                views,
                workspace: self.plane.describe_in(sql, id)?,
                state: sql.rows(statement, params![id, session])?.into_iter().collect(),
                state_version: sql.next_id()?,
            })
        })
        .await
    }

    /// Ends a script, and returns the keys of its session that were contested.
    pub(crate) async fn end(&self, ending: &Ending, request: &str) -> Result<Vec<String>> {
        // Handles that are still open belong to commands that were cut off: nothing is published for them.
        let script = Self { exec: Some(ending.exec.clone()), ..self.clone() };
        let close_all = |step: &mut Step<'_>| {
            let statement = "SELECT id FROM leases WHERE workspace = ?1 AND exec = ?2";
            let handles: Vec<String> =
                step.sql.rows(statement, params![self.table.id, ending.exec])?;
            Ok(handles.iter().try_for_each(|handle| step.close(handle))?)
        };
        let (mut blobs, mut costs) = (Vec::new(), Default::default());
        let mut immediate_call = None;
        let mut end = |failure: Option<&Error>, step: &mut Step<'_>| {
            let commit = ending.commit && failure.is_none();
            script.within(step.sql, close_all)?;
            step.branch = Branch::load(step.sql, step.branch.id)?;
            let statement = "DELETE FROM execs WHERE id = ?1 AND workspace = ?2 RETURNING call, branch, session, canceller, label";
            let row: Option<(i64, Option<i64>, Option<String>, _, String)> =
                step.sql.row(statement, params![ending.exec, self.table.id])?;
            let (call, private, session, canceller, label) = row.ok_or_else(ended)?;
            step.call = Some(call);
            step.label = label;
            immediate_call = (step.policy == SyncPolicy::Immediate).then_some(call);
            if let Some(private) = private {
                step.take_time()?;
                if commit {
                    step.merge(private)?;
                }
                blobs = content::release(step.sql, collect::drop_branch(step.sql, private)?)?.blobs;
            }
            let session = session.filter(|_| commit || private.is_none());
            let contested =
                session.map_or(Ok(Vec::new()), |session| step.save_session(&session, ending))?;
            let statement = "SELECT 1 FROM overlay WHERE branch = ?1 AND call = ?2 LIMIT 1";
            let has_written = step.sql.any(statement, params![step.branch.id, call])?;
            if has_written {
                step.take_time()?;
            }
            let changed = has_written.then_some(&step.branch);
            let closing = Closing { report: &ending.report, changed, canceller, failure };
            self.close_entry(step.sql, call, closing, &mut costs)?;
            Ok((contested, has_written))
        };
        let ended: Result<(Vec<String>, bool)> =
            self.mutate_briefly(request, |step| end(None, step)).await;
        // While the store is out of reach, the script stays open for its caller to end again.
        if let Err(error) = &ended
            && !matches!(error.errno(), Errno::Unreachable | Errno::Again)
        {
            // A merge that failed was rolled back with the rest. If it was not that, this fails too.
            self.update(|step| end(Some(error), step)).await.ok();
        }
        self.plane.store.discard_blobs(&blobs).await;
        if !matches!(ended, Ok((_, false))) {
            self.plane.store.flush()?;
        }
        let (contested, _) = ended?;
        if let Some(call) = immediate_call {
            Box::pin(self.publish_deferred(call)).await?;
        }
        Ok(contested)
    }

    pub(crate) fn sessions(&self, after: &str, limit: u64) -> Result<Vec<SessionInfo>> {
        let statement = "SELECT name, CAST(sum(length(key) + length(value)) AS BIGINT), max(updated) FROM sessions
                         WHERE workspace = ?1 AND name > ?2 AND substr(name, 1, length(?4)) = ?4 AND value IS NOT NULL
                         GROUP BY name ORDER BY name LIMIT ?3";
        let prefix = self.session_prefix();
        let after = format!("{prefix}{after}");
        let rows = self
            .plane
            .store
            .read(|sql| sql.rows(statement, params![self.table.id, after, limit, prefix]))?;
        let info = |(mut name, size, updated): (String, _, _)| SessionInfo {
            name: name.split_off(prefix.len()),
            size,
            updated: Timestamp::from_microsecond(updated).unwrap_or_default(),
        };
        Ok(rows.into_iter().map(info).collect())
    }

    pub(crate) async fn delete_session(&self, name: &str, request: &str) -> Result<()> {
        if !self.caller.is_operator() {
            check_name("session", name)?;
        }
        self.mutate(request, |step| {
            let statement = "DELETE FROM sessions WHERE workspace = ?1 AND name = ?2";
            match step
                .sql
                .execute(statement, params![self.table.id, self.session_prefix() + name])?
            {
                0 => Err(Errno::NotFound
                    .because(format_args!("no such session: {}", name.escape_debug()))
                    .into()),
                _ => Ok(()),
            }
        })
        .await
    }
}
