//! Workspaces: finding, making and forking them, and what they count towards a quota.

use jiff::Timestamp;
use mirage_types::{Errno, Error, Result, WorkspaceSpec};

use super::{Extensions, RequestId, Usage, extensions, requests};
use crate::store::{
    BranchId, Overlay, Revision, Store, Transaction, WorkspaceId,
    clock::timestamp,
    database::{Batch, Commit, Isolation, Json, Param, Sql, params},
    json, now,
    state::{Header, State},
};

/// The bytes of rows that a workspace may have before they count towards its quota. So a small quota
/// is spent on content, and not on a few directories.
const FREE_ROW_BYTES: u64 = 256 << 10;

const INSERT: &str =
    "INSERT INTO workspaces VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, ?8, ?3, ?9, ?9, 0, ?10, ?11, 0)";
const INSERT_UNLESS_TAKEN: &str = "INSERT INTO workspaces VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, ?8, ?3, ?9, ?9, 0, ?10, ?11, 0) ON CONFLICT DO NOTHING";

/// What a fork copies from its workspace.
const COPIES: [&str; 6] = [
    "INSERT INTO directory_times SELECT ?1, path, modified FROM directory_times WHERE workspace = ?2 AND path < '0'",
    "INSERT INTO extensions SELECT ?1, kind, name, record FROM extensions WHERE workspace = ?2",
    "INSERT INTO reads SELECT ?1, path, version FROM reads WHERE workspace = ?2",
    "INSERT INTO listings SELECT ?1, path, names FROM listings WHERE workspace = ?2",
    "INSERT INTO pins SELECT ?1, mount, key, depth, checked, record FROM pins WHERE workspace = ?2",
    "INSERT INTO sessions SELECT ?1, name, key, revision, updated, value FROM sessions WHERE workspace = ?2",
];

/// What decides who reaches a workspace. It never changes.
#[derive(Clone)]
pub(crate) struct Owner {
    pub(crate) id: WorkspaceId,
    pub(crate) name: Option<String>,
    pub(crate) tenant: String,
    /// The limited credentials that forked it, and those that they were minted from.
    pub(crate) makers: Vec<String>,
    /// The ids and names of the workspaces by whose reach that fork was made.
    pub(crate) origins: Vec<String>,
}

pub(super) type OwnerRow = (WorkspaceId, Option<String>, String, Json<Vec<String>>);

impl Owner {
    /// In the column `makers`, this comes before an origin.
    const ORIGIN: &str = "origin:";

    pub(super) fn from_row((id, name, tenant, Json(stored)): OwnerRow) -> Self {
        let mut owner = Self { id, name, tenant, makers: Vec::new(), origins: Vec::new() };
        for item in stored {
            match item.strip_prefix(Self::ORIGIN) {
                Some(origin) => owner.origins.push(origin.to_owned()),
                None => owner.makers.push(item),
            }
        }
        owner
    }

    pub(super) fn stored_makers(&self) -> Result<String> {
        let origins = self.origins.iter().map(|origin| format!("{}{origin}", Self::ORIGIN));
        json(&Vec::from_iter(self.makers.iter().cloned().chain(origins)))
    }
}

pub(crate) struct StoredWorkspace {
    pub(crate) owner: Owner,
    /// With the policy that it has now.
    pub(crate) spec: WorkspaceSpec,
    pub(crate) created: Timestamp,
    /// When it was last used, roughly.
    pub(crate) used: i64,
    pub(crate) staged_bytes: u64,
    /// When its mounts last changed.
    pub(crate) mounted: Revision,
    /// The workspace that it was forked from.
    pub(crate) parent: Option<WorkspaceId>,
}

pub(crate) struct NewWorkspace<'a> {
    pub(crate) owner: &'a Owner,
    pub(crate) spec: &'a WorkspaceSpec,
    pub(crate) created: Timestamp,
    /// How many workspaces its tenant may have, and the error for one more.
    pub(crate) limit: Option<(u64, Error)>,
}

impl NewWorkspace<'_> {
    fn row(&self, branch: BranchId, row_bytes: u64, absence_bytes: u64) -> Result<Vec<Param>> {
        let Owner { id, name, tenant, .. } = self.owner;
        let created = self.created.as_microsecond();
        let policy = self.spec.sync_policy.to_string();
        let makers = self.owner.stored_makers()?;
        Ok(params![
            id,
            name,
            created,
            json(self.spec)?,
            branch,
            tenant,
            policy,
            makers,
            branch,
            row_bytes,
            absence_bytes
        ])
    }

    fn tenant_lock(&self) -> String {
        format!("workspaces of {}", self.owner.tenant)
    }

    /// The caller holds the tenant's lock.
    fn check_limit(&self, sql: &dyn Sql) -> Result<()> {
        let Some((limit, refusal)) = &self.limit else { return Ok(()) };
        let count = sql
            .row("SELECT count(*) FROM workspaces WHERE tenant = ?1", params![self.owner.tenant])?;
        if count < Some(*limit) { Ok(()) } else { Err(refusal.clone()) }
    }

    fn name_is_taken(&self) -> Error {
        let name = self.owner.name.as_deref().unwrap_or(&self.owner.id);
        Errno::Exists.because(format_args!("a workspace is named {name} already"))
    }
}

/// What the whole store holds.
pub(crate) struct Totals {
    pub(crate) workspaces: u64,
    pub(crate) staged_bytes: u64,
    pub(crate) conflicts: u64,
}

impl Store {
    fn owners(&self, condition: &str, params: Vec<Param>) -> Result<Vec<Owner>> {
        let statement =
            format!("SELECT id, name, tenant, makers FROM workspaces WHERE {condition}");
        Ok(self.sql(|sql| sql.rows(&statement, params))?.into_iter().map(Owner::from_row).collect())
    }

    /// The workspace with this id, or with this name in a tenant.
    pub(crate) fn find_owner(&self, name: &str, tenant: &str) -> Result<Option<Owner>> {
        Ok(self.owners("id = ?1 OR (name = ?1 AND tenant = ?2)", params![name, tenant])?.pop())
    }

    /// Up to two of the workspaces that have a name, in any tenant.
    pub(crate) fn owners_named(&self, name: &str) -> Result<Vec<Owner>> {
        self.owners("name = ?1 LIMIT 2", params![name])
    }

    /// Up to `limit` workspaces with ids after `after`, of one tenant or of all.
    pub(crate) fn owners_after(
        &self,
        tenant: Option<&str>,
        after: &str,
        limit: u64,
    ) -> Result<Vec<Owner>> {
        match tenant {
            None => self.owners("id > ?1 ORDER BY id LIMIT ?2", params![after, limit]),
            Some(_) => self.owners(
                "tenant = ?3 AND id > ?1 ORDER BY id LIMIT ?2",
                params![after, limit, tenant],
            ),
        }
    }

    /// Those of some workspaces that exist, by id.
    pub(crate) fn workspaces(&self, ids: &[WorkspaceId]) -> Result<Vec<StoredWorkspace>> {
        let statement =
            "SELECT w.id, name, tenant, makers, record, policy, created, used, bytes, mounted,
                (SELECT forked.id FROM workspaces AS forked WHERE forked.branch = branches.parent)
            FROM workspaces AS w JOIN branches ON branches.id = w.branch WHERE w.id = ?1";
        let rows = self
            .sql(|sql| sql.rows_for_each(statement, ids.iter().map(|id| params![id]).collect()))?;
        let mut found = Vec::new();
        for (
            id,
            name,
            tenant,
            makers,
            Json(spec),
            policy,
            created,
            used,
            staged_bytes,
            mounted,
            parent,
        ) in rows
        {
            let policy: String = policy;
            found.push(StoredWorkspace {
                owner: Owner::from_row((id, name, tenant, makers)),
                spec: WorkspaceSpec { sync_policy: policy.parse()?, ..spec },
                created: timestamp(created),
                used,
                staged_bytes,
                mounted,
                parent,
            });
        }
        found.sort_by(|a, b| a.owner.id.cmp(&b.owner.id));
        Ok(found)
    }

    /// The workspaces that were forked from one, or from its forks.
    pub(crate) fn descendants(&self, id: &WorkspaceId) -> Result<Vec<WorkspaceId>> {
        let statement = "WITH RECURSIVE line (branch) AS (
                SELECT branch FROM workspaces WHERE id = ?1
                UNION ALL SELECT branches.id FROM line JOIN branches ON branches.parent = line.branch)
            SELECT id FROM workspaces JOIN line ON line.branch = workspaces.branch WHERE id <> ?1";
        self.sql(|sql| sql.scan(statement, params![id]))
    }

    pub(crate) fn workspace(&self, id: &WorkspaceId) -> Result<StoredWorkspace> {
        self.workspaces(std::slice::from_ref(id))?.pop().ok_or_else(|| super::no_workspace(id))
    }

    /// Makes a workspace, and gives its id. The repeat of a request gives the id that the first made.
    pub(crate) fn create_workspace(
        &self,
        new: &NewWorkspace<'_>,
        request: &RequestId,
    ) -> Result<WorkspaceId> {
        let id = &new.owner.id;
        let branch = BranchId::from(self.new_id()?);
        let extensions = Extensions::of(new.spec)?;
        let mut batch = Batch::after(INSERT_UNLESS_TAKEN, new.row(branch, 0, 0)?);
        batch.add("INSERT INTO branches VALUES (?1, NULL, ?1, 0, 0, 0, 0, 0)", params![branch]);
        for row in extensions.rows(id)? {
            batch.add(extensions::INSERT, row);
        }
        if let Some(row) = request.row(id)? {
            batch.add(requests::INSERT, row);
        }
        let mut commit = Commit::Missed;
        let created = match new.limit {
            None => self.sql(|sql| sql.commit(&batch)).map(|it| commit = it),
            Some(_) => self.transaction_if(Isolation::Named(&new.tenant_lock()), |sql| {
                new.check_limit(sql)?;
                commit = sql.commit(&batch)?;
                Ok(commit == Commit::Stored)
            }),
        };
        if created.is_err() || commit != Commit::Stored {
            if let Some(first) = self.find_answer(request)? {
                return Ok(first);
            }
            created?;
            // A commit that got no answer is sent again, and is then in its own way.
            let is_ours = self.find_owner(id, "")?.is_some();
            return if is_ours { Ok(id.clone()) } else { Err(new.name_is_taken()) };
        }
        let head = branch.into();
        let policy = new.spec.sync_policy;
        let header = Header {
            head,
            branch,
            epoch: Revision(0),
            policy,
            collected: head,
            replaced: 0,
            row_bytes: 0,
            absence_bytes: 0,
            mounted: Revision(0),
        };
        self.keep_state(id, State::empty(header, extensions));
        Ok(id.clone())
    }

    pub(crate) fn note_use(&self, id: &WorkspaceId, time: i64) -> Result<()> {
        self.sql(|sql| {
            sql.execute("UPDATE workspaces SET used = ?2 WHERE id = ?1", params![id, time])
        })
        .map(drop)
    }

    /// The workspaces that were last used before a time, each with its tenant.
    pub(crate) fn unused_since(&self, time: i64) -> Result<Vec<(WorkspaceId, String)>> {
        self.sql(|sql| sql.scan("SELECT id, tenant FROM workspaces WHERE used < ?1", params![time]))
    }

    /// The workspaces that may name a file with a secret. Few do, so the database picks them out.
    pub(crate) fn specs_naming_files(&self) -> Result<Vec<WorkspaceSpec>> {
        let names_a_file = r#"(record LIKE '%file":%' OR record LIKE '%"client_key":"%')"#;
        self.sql(|sql| {
            let statement = format!("SELECT record FROM workspaces WHERE {names_a_file}");
            let mut specs: Vec<_> =
                sql.scan(&statement, params![])?.into_iter().map(|Json(spec)| spec).collect();
            let statement = format!("SELECT kind, record FROM extensions WHERE {names_a_file}");
            let Extensions { commands, views, .. } =
                Extensions::from_rows(sql.scan(&statement, params![])?)?;
            specs.push(WorkspaceSpec { commands, views, ..WorkspaceSpec::default() });
            Ok(specs)
        })
    }

    pub(crate) fn totals(&self) -> Result<Totals> {
        let statement = "SELECT count(*), CAST(coalesce(sum(bytes), 0) AS BIGINT), (SELECT count(*) FROM conflicts)
            FROM workspaces JOIN branches ON branches.id = branch";
        let row = self.sql(|sql| sql.scan(statement, params![]))?.pop();
        let (workspaces, staged_bytes, conflicts) = row.unwrap_or_default();
        Ok(Totals { workspaces, staged_bytes, conflicts })
    }
}

impl Overlay<'_> {
    /// The bytes of rows that its workspace has, with this for its branch.
    pub(crate) fn row_bytes(&self) -> u64 {
        self.usage().inode_bytes + self.tx.state().header.row_bytes
    }

    /// What its workspace counts towards a quota, likewise.
    pub(crate) fn charged_bytes(&self) -> u64 {
        let Usage { bytes, retained, .. } = self.usage();
        bytes + retained + self.row_bytes().saturating_sub(FREE_ROW_BYTES)
    }
}

impl Transaction<'_> {
    /// Counts rows that are added and removed, other than those of the overlay.
    pub(super) fn count_rows(&self, added: u64, removed: u64) {
        let header = &mut self.state().header;
        header.row_bytes = (header.row_bytes + added).saturating_sub(removed);
    }

    /// What the other workspaces of a tenant count towards its quota.
    pub(crate) fn charged_to_others(&self, tenant: &str) -> Result<u64> {
        let statement = "SELECT CAST(coalesce(sum(bytes + retained
                + CASE WHEN inode_bytes + row_bytes > ?3 THEN inode_bytes + row_bytes - ?3 ELSE 0 END), 0) AS BIGINT)
            FROM workspaces JOIN branches ON branches.id = branch WHERE tenant = ?1 AND workspaces.id <> ?2";
        Ok(self.sql.row(statement, params![tenant, self.workspace, FREE_ROW_BYTES])?.unwrap_or(0))
    }

    /// Makes a workspace with what this one has staged and knows.
    pub(crate) fn fork_workspace(
        &self,
        new: &NewWorkspace<'_>,
        overlay: &Overlay<'_>,
    ) -> Result<()> {
        if new.limit.is_some() {
            self.lock(&new.tenant_lock())?;
            new.check_limit(self.sql)?;
        }
        let Owner { id, name, tenant, .. } = new.owner;
        let statement = "SELECT 1 FROM workspaces WHERE name = ?1 AND tenant = ?2";
        if name.is_some() && self.sql.any(statement, params![name, tenant])? {
            return Err(new.name_is_taken());
        }
        let Header { row_bytes, absence_bytes, .. } = self.state().header;
        self.write(INSERT, new.row(overlay.fork()?, row_bytes, absence_bytes)?);
        for statement in COPIES {
            self.write(statement, params![id, self.workspace]);
        }
        Ok(())
    }

    /// When the workspace's mounts last changed.
    pub(crate) fn mounted(&self) -> Revision {
        self.state().header.mounted
    }

    /// Gives the workspace a record in which a mount has been added or removed at a prefix.
    pub(crate) fn remount(&self, spec: &WorkspaceSpec, prefix: &str) -> Result<()> {
        self.respecify(spec)?;
        let revision = self.mounted();
        let statement = "INSERT INTO remounts VALUES (?1, ?2, ?3)
            ON CONFLICT (workspace, prefix) DO UPDATE SET revision = excluded.revision";
        self.write(statement, params![self.workspace, prefix, revision]);
        Ok(())
    }

    /// Gives the workspace another record, so that every replica opens it anew.
    pub(crate) fn respecify(&self, spec: &WorkspaceSpec) -> Result<()> {
        let revision = self.next_id()?;
        self.state().header.mounted = revision;
        self.record.replace(Some(json(spec)?));
        Ok(())
    }

    /// The prefixes at which that has happened since a revision.
    pub(crate) fn remounted_since(&self, revision: Revision) -> Result<Vec<String>> {
        if self.mounted() <= revision {
            return Ok(Vec::new());
        }
        let statement = "SELECT prefix FROM remounts WHERE workspace = ?1 AND revision > ?2";
        self.sql.rows(statement, params![self.workspace, revision])
    }

    /// Whether it was last used before a time, and has neither a snapshot, a script nor an open file.
    pub(crate) fn is_idle_since(&self, time: i64) -> Result<bool> {
        let statement = "SELECT 1 FROM workspaces WHERE id = ?1 AND used < ?2
            AND NOT EXISTS (SELECT 1 FROM snapshots WHERE workspace = ?1)
            AND NOT EXISTS (SELECT 1 FROM execs WHERE workspace = ?1)
            AND NOT EXISTS (SELECT 1 FROM leases WHERE workspace = ?1)";
        self.sql.any(statement, params![self.workspace, time])
    }

    /// Deletes the workspace. [`Store::erase`] then removes its rows. With `keeps_journal`, who may read
    /// its journal is remembered. It gives the branches that this leaves without an owner.
    pub(crate) fn delete_workspace(
        &self,
        owner: &Owner,
        keeps_journal: bool,
    ) -> Result<Vec<BranchId>> {
        self.is_last.set(true);
        self.write("INSERT INTO erased VALUES (?1)", params![self.workspace]);
        if keeps_journal {
            let row = params![owner.id, owner.name, owner.tenant, owner.stored_makers()?, now()];
            self.write("INSERT INTO former_workspaces VALUES (?1, ?2, ?3, ?4, ?5)", row);
        }
        let mut branches: Vec<_> = self.execs()?.iter().filter_map(|exec| exec.branch).collect();
        branches.push(self.main_branch());
        Ok(branches)
    }
}
