//! Making, finding, forking and deleting workspaces.

use std::sync::Arc;

use futures::future::try_join_all;
use jiff::Timestamp;
use mirage_transport::Caller;
use mirage_types::{
    Errno, Error, Mode, MountInfo, MountSpec, Result, WorkspaceInfo, WorkspaceSpec,
};

use super::{
    Table, Workspace,
    admission::{ID_PREFIX, check_workspace_name},
    step::once,
};
use crate::{
    DataPlane, collect,
    store::{Branch, Json, Sql, json, new_id, now, params},
    sync::Scope,
};

/// Each lookup passes through every ancestor, so a longer chain of forks is slow.
const MAX_FORK_DEPTH: usize = 1000;

/// The tables whose rows belong to a workspace and hold no content.
const BELONGINGS: [&str; 6] = ["snapshots", "reads", "pins", "conflicts", "sessions", "requests"];

pub(super) fn unknown(name: &str) -> Error {
    Errno::NotFound.because(format_args!("no such workspace: {}", name.escape_debug()))
}

/// The id and the specification of a workspace.
pub(super) fn find(sql: &dyn Sql, name: &str) -> Result<(String, WorkspaceSpec)> {
    let statement = "SELECT id, record FROM workspaces WHERE id = ?1 OR name = ?1";
    sql.row(statement, params![name])?
        .map(|(id, Json(spec))| (id, spec))
        .ok_or_else(|| unknown(name))
}

fn new_workspace_id() -> String {
    format!("{ID_PREFIX}{}", &new_id()[16..])
}

fn insert(sql: &dyn Sql, id: &str, spec: &WorkspaceSpec, branch: i64) -> Result<()> {
    let statement = "INSERT INTO workspaces VALUES (?1, ?2, ?3, ?4, ?5, 0) ON CONFLICT DO NOTHING";
    if sql.execute(statement, params![id, spec.name, now(), json(spec)?, branch])? == 0 {
        let name = spec.name.as_deref().unwrap_or(id);
        return Err(Errno::Exists.because(format_args!("a workspace is named {name} already")));
    }
    Ok(())
}

impl DataPlane {
    /// A workspace by its id or name, for a call that `exec` may mark as a script's.
    pub(crate) async fn workspace(&self, name: &str, exec: Option<String>) -> Result<Workspace> {
        let table = match self.tables.get(name) {
            Some(table) => table,
            None => {
                let (id, spec) = self.store.read(|sql| find(sql, name))?;
                let open = async { Table::open(self, id.clone(), &spec).await.map(Arc::new) };
                self.tables.get_or_insert_async(&id, open).await?
            }
        };
        Ok(Workspace { plane: self.clone(), table, exec })
    }

    pub(crate) async fn create(
        &self,
        spec: WorkspaceSpec,
        caller: Caller,
        request: &str,
    ) -> Result<WorkspaceInfo> {
        let spec = self.admit(spec, caller)?;
        let table = Arc::new(Table::open(self, new_workspace_id(), &spec).await?);
        try_join_all(table.mounts.iter().map(|mount| async {
            if mount.mode != Mode::Read && !mount.can.write && !mount.is_memory() {
                return Err(Errno::ReadOnly
                    .because(format_args!("{} can only be mounted for reading", mount.location)));
            }
            mount.backend.check().await
        }))
        .await?;
        let info = self.store.write(|sql| {
            let id = once(sql, "", request, || {
                insert(sql, &table.id, &spec, Branch::create(sql)?).map(|()| table.id.clone())
            })?;
            self.describe_in(sql, &id)
        })?;
        self.tables.insert(table.id.clone(), table);
        Ok(info)
    }

    pub(crate) fn describe(&self, name: &str) -> Result<WorkspaceInfo> {
        self.store.read(|sql| self.describe_in(sql, name))
    }

    pub(super) fn describe_in(&self, sql: &dyn Sql, name: &str) -> Result<WorkspaceInfo> {
        let (id, spec) = find(sql, name)?;
        let statement =
            "SELECT created, bytes FROM workspaces JOIN branches ON branches.id = branch
                         WHERE workspaces.id = ?1";
        let (created, staged_bytes) =
            sql.row(statement, params![id])?.ok_or_else(|| unknown(name))?;
        let mount = |MountSpec { prefix, source, mode, consistency, previews, .. }| MountInfo {
            prefix,
            source,
            mode: mode.unwrap_or_default(),
            consistency,
            previews,
        };
        Ok(WorkspaceInfo {
            id,
            quota: self.quota(&spec),
            name: spec.name,
            mounts: spec.mounts.into_iter().map(mount).collect(),
            sync_policy: spec.sync_policy,
            allowed_hosts: spec.allowed_hosts,
            staged_bytes,
            created: Timestamp::from_microsecond(created).unwrap_or_default(),
        })
    }

    /// Up to `limit` workspaces whose ids come after `after`.
    pub(crate) fn describe_page(&self, after: &str, limit: u64) -> Result<Vec<WorkspaceInfo>> {
        self.store.read(|sql| {
            let statement = "SELECT id FROM workspaces WHERE id > ?1 ORDER BY id LIMIT ?2";
            let ids: Vec<String> = sql.rows(statement, params![after, limit])?;
            ids.iter().map(|id| self.describe_in(sql, id)).collect()
        })
    }

    pub(crate) async fn delete_by_name(
        &self,
        name: &str,
        discard: bool,
        request: &str,
    ) -> Result<()> {
        // Discarding opens no source, so it works for a workspace whose connection is gone.
        let workspace = if discard { Err(unknown(name)) } else { self.workspace(name, None).await };
        let mut blobs = Vec::new();
        let id = self.store.write(|sql| {
            once(sql, "", request, || {
                let (id, _) = find(sql, name)?;
                if !discard {
                    let count = workspace
                        .clone()?
                        .within(sql, |step| Ok(step.changes(&Scope::all())?.len()))?;
                    if count > 0 {
                        return Err(Errno::Busy.because(format_args!(
                            "{name} has {count} unsynced change(s): sync them, or discard them"
                        )));
                    }
                }
                blobs = erase(sql, &id)?;
                Ok(id)
            })
        })?;
        self.tables.remove(&id);
        self.store.remove_blobs(&blobs)
    }
}

/// Deletes a workspace's rows, and returns the blobs that this frees.
fn erase(sql: &dyn Sql, id: &str) -> Result<Vec<String>> {
    let take = |statement: &str| -> Result<Vec<i64>> {
        Ok(sql.rows::<Option<i64>>(statement, params![id])?.into_iter().flatten().collect())
    };
    for table in BELONGINGS {
        sql.execute(&format!("DELETE FROM {table} WHERE workspace = ?1"), params![id])?;
    }
    // Someone who only ever uses `mirage run` has no server to collect these. Now and then is enough.
    if id.ends_with('0') {
        sql.execute("DELETE FROM requests WHERE workspace = '' AND expires <= ?1", params![now()])?;
    }
    let mut logs = take("DELETE FROM attempts WHERE workspace = ?1 RETURNING log")?;
    logs.extend(take("DELETE FROM leases WHERE workspace = ?1 RETURNING log")?);
    let mut branches = take("DELETE FROM execs WHERE workspace = ?1 RETURNING branch")?;
    branches.extend(take("DELETE FROM workspaces WHERE id = ?1 RETURNING branch")?);
    for branch in branches {
        logs.extend(collect::drop_branch(sql, branch)?);
    }
    Ok(crate::store::content::release(sql, logs)?.blobs)
}

impl Workspace {
    pub(crate) async fn fork(&self, name: Option<String>, request: &str) -> Result<WorkspaceInfo> {
        check_workspace_name(name.as_deref())?;
        let id: String = self
            .mutate(request, |step| {
                if step.branch.depth() >= MAX_FORK_DEPTH {
                    return Err(Errno::TooBig.because(format_args!(
                    "forks nest at most {MAX_FORK_DEPTH} deep: export and import the workspace"
                )).into());
                }
                let (sql, id) = (step.sql, new_workspace_id());
                let spec = WorkspaceSpec { name: name.clone(), ..find(sql, &self.table.id)?.1 };
                insert(sql, &id, &spec, step.branch.fork()?)?;
                for (table, columns) in [
                    ("reads", "path, version"),
                    ("pins", "mount, key, depth, checked, record"),
                    ("sessions", "name, key, revision, updated, value"),
                ] {
                    let copy = format!(
                        "INSERT INTO {table} SELECT ?1, {columns} FROM {table} WHERE workspace = ?2"
                    );
                    sql.execute(&copy, params![id, self.table.id])?;
                }
                Ok(id)
            })
            .await?;
        self.plane.describe(&id)
    }
}
