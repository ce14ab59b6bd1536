//! Which workspaces a caller reaches. To that caller, the others do not exist.

use std::sync::Arc;

use mirage_types::{Errno, Identity, Result, WorkspaceInfo};

use super::{
    Table, Workspace,
    catalog::{find, unknown},
};
use crate::{
    DataPlane,
    journal::Visit,
    store::{Json, Sql, params},
};

/// Among a fork's makers, this comes before the id or the name of a workspace that it descends from.
const ORIGIN: &str = "origin:";

/// What decides who reaches a workspace. It never changes.
pub(crate) struct Owner {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) tenant: String,
    /// The limited credentials that forked it, those that they were minted from, and its origins.
    pub(crate) makers: Vec<String>,
}

impl Owner {
    fn is_named_by(&self, caller: &Identity) -> bool {
        let is_ours = |named: &String| *named == self.id || Some(named) == self.name.as_ref();
        caller.workspaces.iter().any(is_ours)
    }

    /// The ids and names of the workspaces by whose reach this fork was made.
    fn origins(&self) -> impl Iterator<Item = &str> {
        self.makers.iter().filter_map(|maker| maker.strip_prefix(ORIGIN))
    }

    /// A caller keeps its fork while it is still given what that was forked from.
    fn is_fork_of(&self, caller: &Identity) -> bool {
        let is_given = |origin: &str| caller.workspaces.iter().any(|named| named == origin);
        let keeps_origin = self.origins().next().is_none() || self.origins().any(is_given);
        self.makers.contains(&caller.id) && keeps_origin
    }

    pub(crate) fn admits(&self, caller: &Identity) -> bool {
        if caller.is_operator() {
            return true;
        }
        caller.tenant == self.tenant
            && (caller.workspaces.is_empty() || self.is_named_by(caller) || self.is_fork_of(caller))
    }

    /// The [`Owner::makers`] of a fork that the caller makes of this workspace.
    pub(super) fn makers_of_fork(&self, caller: &Identity) -> Vec<String> {
        if caller.workspaces.is_empty() {
            return Vec::new();
        }
        let mut origins: Vec<_> = self.origins().collect();
        if self.is_named_by(caller) {
            origins.push(&self.id);
            origins.extend(self.name.as_deref());
        }
        let mut makers = caller.minted_from.clone();
        makers.push(caller.id.clone());
        makers.extend(origins.into_iter().map(|origin| format!("{ORIGIN}{origin}")));
        makers
    }
}

/// The workspaces that fit a condition.
fn owners(
    sql: &dyn Sql,
    condition: &str,
    params: &[crate::store::Value<'_>],
) -> Result<Vec<Owner>> {
    let rows = sql.rows(
        &format!("SELECT id, name, tenant, makers FROM workspaces WHERE {condition}"),
        params,
    )?;
    Ok(rows
        .into_iter()
        .map(|(id, name, tenant, Json(makers))| Owner { id, name, tenant, makers })
        .collect())
}

/// A workspace by its id, or by its name in the caller's tenant. The operator also finds another
/// tenant's by its name, if only one has it.
pub(crate) fn find_for(sql: &dyn Sql, caller: &Identity, name: &str) -> Result<Owner> {
    let mut found =
        owners(sql, "id = ?1 OR (name = ?1 AND tenant = ?2)", params![name, caller.tenant])?;
    if found.is_empty() && caller.is_operator() {
        found = owners(sql, "name = ?1 LIMIT 2", params![name])?;
    }
    if found.len() > 1 {
        return Err(Errno::Invalid
            .because(format_args!("several tenants have a workspace named {name}: use its id")));
    }
    found.pop().filter(|owner| owner.admits(caller)).ok_or_else(|| unknown(name))
}

impl DataPlane {
    pub(super) async fn table(&self, caller: &Identity, name: &str) -> Result<Arc<Table>> {
        let table = self.cached_table(caller, name).await?;
        if !table.is_outdated(self)? {
            return Ok(table);
        }
        self.tables.remove(&table.id);
        self.cached_table(caller, name).await
    }

    async fn cached_table(&self, caller: &Identity, name: &str) -> Result<Arc<Table>> {
        if let Some(table) = self.tables.get(name) {
            return if table.owner.admits(caller) { Ok(table) } else { Err(unknown(name)) };
        }
        let owner = self.store.read_briefly(|sql| find_for(sql, caller, name))?;
        let id = owner.id.clone();
        let open = async {
            let (spec, used) = self.store.read(|sql| {
                let used = sql.row("SELECT used FROM workspaces WHERE id = ?1", params![id])?;
                Ok((find(sql, &id)?, used.unwrap_or_default()))
            })?;
            Table::open(self, owner, &spec, used).await.map(Arc::new)
        };
        self.tables.get_or_insert_async(&id, open).await
    }

    /// A workspace by its id or name, for a caller.
    pub(crate) async fn workspace_for(
        &self,
        caller: &Arc<Identity>,
        name: &str,
    ) -> Result<Workspace> {
        let table = self.table(caller, name).await?;
        Visit::enter(&table.id)?;
        self.note_use(&table);
        Visit::reach(&table.id);
        Ok(Workspace {
            plane: self.clone(),
            table,
            caller: caller.clone(),
            exec: None,
            is_tool: false,
            absent: None,
            author: Default::default(),
        })
    }

    /// A workspace by its id, for the plane's own work.
    pub(crate) async fn workspace(&self, id: &str) -> Result<Workspace> {
        let caller = Arc::new(Identity::operator());
        let table = self.table(&caller, id).await?;
        Ok(Workspace {
            plane: self.clone(),
            table,
            caller,
            exec: None,
            is_tool: false,
            absent: None,
            author: Default::default(),
        })
    }

    pub(crate) fn describe_for(&self, caller: &Identity, name: &str) -> Result<WorkspaceInfo> {
        self.store.read(|sql| self.describe_in(sql, &find_for(sql, caller, name)?.id))
    }

    /// Up to `limit` of the workspaces that the caller reaches, with ids after `after`.
    pub(crate) fn describe_page(
        &self,
        caller: &Identity,
        tenant: Option<String>,
        after: &str,
        limit: u64,
    ) -> Result<Vec<WorkspaceInfo>> {
        let is_all = tenant.is_none() && caller.is_operator();
        let tenant = caller.choose_tenant(tenant)?;
        // A limited caller's page is picked out of all the tenant's workspaces.
        let scanned = if caller.workspaces.is_empty() { limit } else { i64::MAX.cast_unsigned() };
        self.store.read(|sql| {
            let found = match is_all {
                true => owners(sql, "id > ?1 ORDER BY id LIMIT ?2", params![after, limit])?,
                false => owners(
                    sql,
                    "tenant = ?3 AND id > ?1 ORDER BY id LIMIT ?2",
                    params![after, scanned, tenant],
                )?,
            };
            let reached = found.iter().filter(|owner| owner.admits(caller)).take(limit as usize);
            reached.map(|owner| self.describe_in(sql, &owner.id)).collect()
        })
    }
}
