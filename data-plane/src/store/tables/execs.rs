//! The scripts that are running.

use mirage_types::Result;

use crate::store::{
    BranchId, CallId, ExecId, Store, Transaction, WorkspaceId,
    database::{Batch, params},
    now,
    rows::{Page, Rows, Value},
};

/// See the table `execs`.
#[derive(Clone)]
pub(crate) struct Exec {
    pub(crate) id: ExecId,
    pub(crate) call: CallId,
    pub(crate) branch: Option<BranchId>,
    pub(crate) session: Option<String>,
    pub(crate) expires: i64,
    pub(crate) seen: i64,
    pub(crate) canceller: Option<String>,
    pub(crate) label: String,
    pub(crate) is_asked: bool,
    pub(crate) has_written: bool,
}

impl Value for Exec {}

impl Exec {
    pub(crate) fn has_expired(&self) -> bool {
        self.expires <= now()
    }

    pub(in crate::store) fn any_has_branch(rows: &Rows<Self>, branch: BranchId) -> bool {
        rows.in_memory().any(|exec| exec.branch == Some(branch))
    }

    pub(in crate::store) fn write_changes(
        rows: &Rows<Self>,
        workspace: &WorkspaceId,
        batch: &mut Batch,
    ) {
        let put = "INSERT INTO execs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT (workspace, id) DO UPDATE SET expires = excluded.expires, seen = excluded.seen,
            canceller = excluded.canceller, asked = excluded.asked, has_written = excluded.has_written";
        for (id, exec) in rows.changes() {
            let Some(exec) = exec else {
                batch.add(
                    "DELETE FROM execs WHERE workspace = ?1 AND id = ?2",
                    params![workspace, id],
                );
                continue;
            };
            let Self {
                call,
                branch,
                session,
                expires,
                seen,
                canceller,
                label,
                is_asked,
                has_written,
                ..
            } = exec;
            let row = params![
                id,
                workspace,
                call,
                branch,
                session,
                expires,
                seen,
                canceller,
                label,
                is_asked,
                has_written
            ];
            batch.add(put, row);
        }
    }
}

impl Transaction<'_> {
    fn load_execs(&self) -> Result<Page<Exec>> {
        let statement =
            "SELECT id, call, branch, session, expires, seen, canceller, label, asked, has_written
            FROM execs WHERE workspace = ?1";
        let mut rows = Vec::new();
        for row in self.sql.rows(statement, params![self.workspace])? {
            let (id, call, branch, session, expires, seen, canceller, label, is_asked, has_written) =
                row;
            let exec = Exec {
                id,
                call,
                branch,
                session,
                expires,
                seen,
                canceller,
                label,
                is_asked,
                has_written,
            };
            rows.push((exec.id.to_string(), exec));
        }
        Ok(Page::whole(rows))
    }

    /// A script that has not ended. It may have expired.
    pub(crate) fn exec(&self, id: &ExecId) -> Result<Option<Exec>> {
        Ok(self.state().execs.get(id, &|_, _| self.load_execs())?.cloned())
    }

    /// All of those, in the order in which they began.
    pub(crate) fn execs(&self) -> Result<Vec<Exec>> {
        let mut state = self.state();
        let mut all: Vec<_> =
            state.execs.all(&|_, _| self.load_execs())?.map(|(_, exec)| exec.clone()).collect();
        all.sort_by_key(|exec| exec.call);
        Ok(all)
    }

    pub(crate) fn put_exec(&self, exec: Exec) {
        if self.is_new(exec.call) {
            self.state().written.entry(exec.call).or_default();
        }
        let id = exec.id.clone();
        self.state().execs.set(&id, Some(exec), self.next_mark());
    }

    pub(crate) fn remove_exec(&self, id: &ExecId) {
        self.state().execs.set(id, None, self.next_mark());
    }

    /// How many scripts of a tenant have given a sign of life since a time. No other can begin
    /// before this transaction has ended.
    pub(crate) fn count_scripts(&self, tenant: &str, since: i64) -> Result<u64> {
        self.lock(&format!("scripts of {tenant}"))?;
        let statement = "SELECT count(*) FROM execs JOIN workspaces ON workspaces.id = workspace
            WHERE tenant = ?1 AND expires > ?2 AND seen > ?3";
        Ok(self.sql.row(statement, params![tenant, now(), since])?.unwrap_or(0))
    }
}

impl Store {
    /// The scripts of all workspaces whose last sign of life came before a time.
    pub(crate) fn silent_scripts(&self, time: i64) -> Result<Vec<(WorkspaceId, CallId)>> {
        self.sql(|sql| sql.scan("SELECT workspace, call FROM execs WHERE seen < ?1", params![time]))
    }
}
