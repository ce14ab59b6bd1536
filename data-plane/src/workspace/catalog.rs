//! Making, describing, forking and deleting workspaces.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use jiff::Timestamp;
use mirage_types::{
    Errno, Error, Identity, Mode, MountInfo, MountSpec, Result, SyncPolicy, WorkspaceInfo,
    WorkspaceSpec,
};

use super::{
    Table, Workspace,
    admission::{ID_PREFIX, check_workspace_name},
    extensions,
    reach::{Owner, find_for},
    step::once,
};
use crate::{
    DataPlane, collect,
    journal::Visit,
    store::{Branch, Json, Sql, Transaction, json, new_id, now, params},
    sync::Scope,
};

/// Each lookup passes through every ancestor, so a longer chain of forks is slow.
const MAX_FORK_DEPTH: usize = 1000;

/// A source that hangs must not keep a workspace from being deleted.
const CLEARING_TIMEOUT: Duration = Duration::from_secs(60);

/// The tables whose rows belong to a workspace and hold no content.
const BELONGINGS: [&str; 9] = [
    "extensions",
    "snapshots",
    "reads",
    "listings",
    "deferred",
    "pins",
    "conflicts",
    "sessions",
    "requests",
];

pub(super) fn unknown(name: &str) -> Error {
    Errno::NotFound.because(format_args!("no such workspace: {}", name.escape_debug()))
}

/// The specification of the workspace with an id.
pub(super) fn find(sql: &dyn Sql, id: &str) -> Result<WorkspaceSpec> {
    let row = sql.row("SELECT record, policy FROM workspaces WHERE id = ?1", params![id])?;
    let (Json(spec), policy): (_, String) = row.ok_or_else(|| unknown(id))?;
    Ok(WorkspaceSpec { sync_policy: policy.parse()?, ..spec })
}

/// Where a caller's requests that belong to no workspace are remembered.
fn requests_of(caller: &Identity) -> String {
    format!(":{}", caller.id)
}

fn new_workspace_id() -> String {
    format!("{ID_PREFIX}{}", &new_id()[16..])
}

impl DataPlane {
    fn insert(
        &self,
        sql: &dyn Sql,
        owner: &Owner,
        spec: &WorkspaceSpec,
        branch: i64,
    ) -> Result<()> {
        let Owner { id, name, tenant, makers } = owner;
        self.check_workspaces(sql, tenant)?;
        let statement = "INSERT INTO workspaces VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, ?8, ?3) ON CONFLICT DO NOTHING";
        let policy = spec.sync_policy.to_string();
        if sql.execute(
            statement,
            params![id, name, now(), json(spec)?, branch, tenant, policy, json(makers)?],
        )? == 0
        {
            let name = name.as_ref().unwrap_or(id);
            return Err(Errno::Exists.because(format_args!("a workspace is named {name} already")));
        }
        spec.commands.iter().try_for_each(|it| extensions::insert(sql, id, it))?;
        spec.views.iter().try_for_each(|it| extensions::insert(sql, id, it))
    }

    pub(crate) async fn create(
        &self,
        spec: WorkspaceSpec,
        caller: &Identity,
        request: &str,
    ) -> Result<WorkspaceInfo> {
        let spec = self.admit(spec, caller)?;
        let (name, tenant) = (spec.name.clone(), spec.tenant.clone().unwrap_or_default());
        let owner = Owner { id: new_workspace_id(), name, tenant, makers: Vec::new() };
        let table = Arc::new(Table::open(self, owner, &spec, now()).await?);
        try_join_all(table.mounts.iter().map(|mount| async {
            let is_written = mount.mode != Mode::Read && !mount.is_memory();
            // A check may show that what looked like a branch is a tag.
            if !is_written || mount.can.write {
                mount.backend.check().await?;
            }
            if is_written && !mount.backend.capabilities().write {
                let hint =
                    if mount.can.commits { ": writing takes a branch and a token" } else { "" };
                return Err(Errno::ReadOnly.because(format_args!(
                    "{} can only be mounted for reading{hint}",
                    mount.location
                )));
            }
            Ok(())
        }))
        .await?;
        // Only the repeats of one request must take turns.
        let info = self.store.transact_briefly(
            Transaction::Write,
            if request.is_empty() { &table.id } else { request },
            |sql| {
                let id = once(sql, &requests_of(caller), request, || {
                    self.insert(sql, &table.owner, &spec, Branch::create(sql)?)
                        .map(|()| table.id.clone())
                })?;
                self.describe_in(sql, &id)
            },
        )?;
        Visit::reach(&info.id);
        self.tables.insert(table.id.clone(), table);
        Ok(info)
    }

    pub(crate) fn describe(&self, id: &str) -> Result<WorkspaceInfo> {
        self.store.read(|sql| self.describe_in(sql, id))
    }

    pub(super) fn describe_in(&self, sql: &dyn Sql, id: &str) -> Result<WorkspaceInfo> {
        let spec = self.tightened(find(sql, id)?);
        let statement =
            "SELECT created, bytes FROM workspaces JOIN branches ON branches.id = branch
                         WHERE workspaces.id = ?1";
        let (created, staged_bytes) =
            sql.row(statement, params![id])?.ok_or_else(|| unknown(id))?;
        let mount = |MountSpec { prefix, source, mode, consistency, previews, .. }| MountInfo {
            prefix,
            source,
            mode: mode.unwrap_or_default(),
            consistency,
            previews,
        };
        Ok(WorkspaceInfo {
            id: id.to_owned(),
            quota: self.quota(&spec),
            tenant: spec.tenant.unwrap_or_default(),
            name: spec.name,
            mounts: spec.mounts.into_iter().map(mount).collect(),
            sync_policy: spec.sync_policy,
            allowed_hosts: spec.allowed_hosts,
            staged_bytes,
            created: Timestamp::from_microsecond(created).unwrap_or_default(),
        })
    }

    /// Has the sources clear away what a sync that was cut off has left there, as far as they can.
    async fn clear_attempts(&self, caller: &Arc<Identity>, name: &str) {
        let clear = async {
            let statement = "SELECT 1 FROM attempts WHERE workspace = ?1 LIMIT 1";
            let has_attempts = self
                .store
                .read_briefly(|sql| sql.any(statement, params![find_for(sql, caller, name)?.id]));
            if has_attempts == Ok(true) {
                self.workspace_for(caller, name).await?.lock_and_recover().await?;
            }
            Ok(())
        };
        let cleared = tokio::time::timeout(CLEARING_TIMEOUT, clear).await;
        if let Err(error) = cleared.unwrap_or(Err(Error::from(Errno::TimedOut))) {
            tracing::warn!(workspace = name, %error, "a cut-off sync may have left files behind");
        }
    }

    pub(crate) async fn delete_by_name(
        &self,
        caller: &Arc<Identity>,
        name: &str,
        discard: bool,
        request: &str,
    ) -> Result<()> {
        Box::pin(self.clear_attempts(caller, name)).await;
        // Discarding needs no source, so it works for a workspace whose connection is gone.
        let workspace =
            if discard { Err(unknown(name)) } else { self.workspace_for(caller, name).await };
        let mut blobs = Vec::new();
        let id = self.store.write_in(name, |sql| {
            once(sql, &requests_of(caller), request, || {
                let id = find_for(sql, caller, name)?.id;
                sql.enter(&id)?;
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
                Visit::reach(&id);
                Visit::record(sql, Default::default())?;
                self.journal.outlive(sql, &id)?;
                blobs = erase(sql, &id)?;
                Ok(id)
            })
        })?;
        self.tables.remove(&id);
        self.store.discard_blobs(&blobs).await;
        Ok(())
    }
}

/// Deletes a workspace's rows, and returns the blobs that this frees.
pub(super) fn erase(sql: &dyn Sql, id: &str) -> Result<Vec<String>> {
    let take = |statement: &str| -> Result<Vec<i64>> {
        Ok(sql.rows::<Option<i64>>(statement, params![id])?.into_iter().flatten().collect())
    };
    for table in BELONGINGS {
        sql.execute(&format!("DELETE FROM {table} WHERE workspace = ?1"), params![id])?;
    }
    // Someone who only ever uses `mirage run` has no server to collect these. Now and then is enough.
    if id.ends_with('0') {
        sql.execute(
            "DELETE FROM requests WHERE workspace >= ':' AND workspace < ';' AND expires <= ?1",
            params![now()],
        )?;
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
    pub(crate) async fn set_policy(&self, policy: SyncPolicy) -> Result<()> {
        let statement = "UPDATE workspaces SET policy = ?2 WHERE id = ?1";
        self.update(|step| {
            Ok(step.sql.execute(statement, params![self.table.id, policy.to_string()])?)
        })
        .await?;
        self.plane.store.flush()
    }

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
                let spec = WorkspaceSpec { name: name.clone(), ..find(sql, &self.table.id)? };
                let (caller, tenant) = (&self.caller, self.table.owner.tenant.clone());
                let makers = self.table.owner.makers_of_fork(caller);
                self.plane.check_staged(
                    sql,
                    (&tenant, &id),
                    step.branch.bytes,
                    step.branch.bytes,
                )?;
                let owner = Owner { id: id.clone(), name: name.clone(), tenant, makers };
                self.plane.insert(sql, &owner, &spec, step.branch.fork()?)?;
                for (table, columns) in [
                    ("extensions", "kind, name, record"),
                    ("reads", "path, version"),
                    ("listings", "path, names"),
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
