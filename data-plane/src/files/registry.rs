//! Finding a workspace for a call, and keeping its sources open between calls.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use mirage_backend::{FileStamps, Location};
use mirage_types::{Identity, MountInfo, MountSpec, Result, Service, WorkspaceInfo, WorkspaceSpec};

use super::{CallContext, MemoryBudget, Retention, Workspace};
use crate::{
    access::{Guarded, HostPaths, Policy, open_guarded, reach},
    journal::{Journal, report_gauges},
    sources::{Cache, Mount, MountTable, Sources},
    store::{BranchId, Store, StoredWorkspace, WorkspaceId, micros, no_workspace, now},
};

/// How many workspaces keep their backends open.
const OPEN_WORKSPACES: usize = 16_384;

/// A use is written to the store at most this often.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// A workspace with its sources open. It is good until its mounts change.
pub(crate) struct Opened {
    /// As it was when it was opened. Its policy and its bytes may be others by now.
    pub(crate) stored: StoredWorkspace,
    pub(crate) quota: u64,
    mounts: Arc<MountTable>,
    /// The last use that this replica knows the store to have.
    used: AtomicI64,
    /// If it mounts a directory: the private paths that its rules were made from.
    host: Option<Arc<HostPaths>>,
    secrets: FileStamps,
}

/// What all the calls to a data plane share.
pub(crate) struct Workspaces {
    pub(crate) store: Store,
    pub(crate) cache: Arc<Cache>,
    pub(crate) policy: Policy,
    pub(crate) journal: Arc<Journal>,
    pub(crate) memory: MemoryBudget,
    pub(crate) retention: Retention,
    /// One is only ever replaced whole, and an id is never used again.
    opened: quick_cache::sync::Cache<WorkspaceId, Arc<Opened>>,
}

/// A workspace as its callers see it.
pub(crate) fn describe(policy: &Policy, stored: &StoredWorkspace) -> WorkspaceInfo {
    let spec = policy.tightened(stored.spec.clone());
    let mount =
        |MountSpec { prefix, source, mode, consistency, previews, encoding, .. }| MountInfo {
            prefix,
            source,
            mode: mode.unwrap_or_default(),
            consistency,
            previews,
            encoding,
        };
    WorkspaceInfo {
        id: stored.owner.id.to_string(),
        quota: policy.quota(&spec),
        tenant: spec.tenant.unwrap_or_default(),
        name: spec.name,
        mounts: spec.mounts.into_iter().map(mount).collect(),
        sync_policy: spec.sync_policy,
        allowed_hosts: spec.allowed_hosts,
        programs: spec.programs,
        services: spec.services.into_iter().map(|it| Service { server: None, ..it }).collect(),
        staged_bytes: stored.staged_bytes,
        created: stored.created,
        parent: stored.parent.clone().map(String::from),
    }
}

impl Workspaces {
    pub(crate) fn new(
        store: Store,
        cache: Arc<Cache>,
        policy: Policy,
        journal: Arc<Journal>,
        memory: MemoryBudget,
        retention: Retention,
    ) -> Self {
        let watched = cache.clone();
        report_gauges(&store, move || watched.overview());
        Self {
            store,
            cache,
            policy,
            journal,
            memory,
            retention,
            opened: quick_cache::sync::Cache::new(OPEN_WORKSPACES),
        }
    }

    /// Opens one mount of a workspace that has been admitted.
    pub(crate) async fn open_mount(
        &self,
        workspace: &WorkspaceSpec,
        spec: &MountSpec,
    ) -> Result<Mount> {
        let location: Location = spec.source.parse()?;
        let Guarded { backend, rules, write_refusal, for_staged_files } =
            open_guarded(&self.policy, workspace, spec, &location).await?;
        let tenant = workspace.tenant.as_deref().unwrap_or_default();
        let mut mount = Mount::new(spec, tenant, location, backend, rules)?;
        mount.write_refusal = write_refusal;
        if let Some(backend) = for_staged_files {
            mount.withdraw(backend);
        }
        Ok(mount)
    }

    /// Opens all the sources of such a workspace.
    pub(crate) async fn open(&self, stored: StoredWorkspace) -> Result<Arc<Opened>> {
        // This comes first, so that a change while the mounts are being opened is noticed later.
        let host = self.policy.host_paths_for(&stored.spec)?;
        let secrets = self.policy.secret_stamps(&stored.spec);
        let mut mounts = Vec::new();
        for spec in &stored.spec.mounts {
            let mount = self.open_mount(&stored.spec, spec).await;
            mounts.push(mount.map_err(|error| error.about(&spec.source))?);
        }
        let quota = self.policy.quota(&stored.spec);
        Ok(Arc::new(Opened {
            quota,
            mounts: Arc::new(MountTable(mounts)),
            used: stored.used.into(),
            host,
            secrets,
            stored,
        }))
    }

    pub(crate) fn keep_open(&self, opened: Arc<Opened>) {
        self.opened.insert(opened.stored.owner.id.clone(), opened);
    }

    /// Has the next call open a workspace anew.
    pub(crate) fn close(&self, id: &WorkspaceId) {
        self.opened.remove(id);
    }

    /// Removes what a workspace that has just been deleted has left, with these branches.
    pub(crate) async fn erase(&self, id: &WorkspaceId, branches: &[BranchId]) {
        self.close(id);
        let erase = async {
            for &branch in branches {
                self.store.collect_ancestors_of(branch)?;
            }
            self.store.erase(id, branches).await
        };
        if let Err(error) = erase.await {
            tracing::warn!(workspace = %id, %error, "its rows are left for collection");
        }
    }

    /// Whether a secret has been rotated since a workspace was opened, or other paths are private.
    fn is_outdated(&self, opened: &Opened) -> Result<bool> {
        if opened.secrets.have_changed() {
            tracing::info!(workspace = %opened.stored.owner.id, "a secret has changed");
            return Ok(true);
        }
        let Some(host) = &opened.host else { return Ok(false) };
        Ok(!Arc::ptr_eq(host, &self.policy.private.on_host()?))
    }

    async fn opened(&self, caller: &Identity, name: &str) -> Result<Arc<Opened>> {
        let id = match self.opened.get(&WorkspaceId::from(name.to_owned())) {
            Some(opened) if reach::admits(&opened.stored.owner, caller) => {
                opened.stored.owner.id.clone()
            }
            Some(_) => return Err(no_workspace(name)),
            None => reach::find(&self.store, caller, name)?.id,
        };
        let open = || async { self.open(self.store.workspace(&id)?).await };
        let opened = self.opened.get_or_insert_async(&id, open()).await?;
        if !self.is_outdated(&opened)? {
            return Ok(opened);
        }
        self.close(&id);
        self.opened.get_or_insert_async(&id, open()).await
    }

    /// A workspace that is open, as a call uses it.
    pub(crate) fn handle(
        self: &Arc<Self>,
        opened: Arc<Opened>,
        call: &Arc<CallContext>,
    ) -> Workspace {
        let sources = Sources {
            store: self.store.clone(),
            cache: self.cache.clone(),
            workspace: opened.stored.owner.id.clone(),
            mounts: opened.mounts.clone(),
            meter: call.record.clone(),
        };
        Workspace {
            shared: self.clone(),
            opened,
            sources,
            exec: call.exec.clone(),
            ignores: Arc::default(),
            call: call.clone(),
        }
    }

    /// A workspace by its id or name, if the caller reaches it.
    pub(crate) async fn find(
        self: &Arc<Self>,
        call: &Arc<CallContext>,
        name: &str,
    ) -> Result<Workspace> {
        let opened = self.opened(&call.caller, name).await?;
        call.record.enter(&opened.stored.owner.id)?;
        self.note_use(&opened);
        Ok(self.handle(opened, call))
    }

    /// Another workspace that a call names beside its own. The call's entry stays in its own's journal.
    pub(crate) async fn find_other(
        self: &Arc<Self>,
        call: &Arc<CallContext>,
        name: &str,
    ) -> Result<Workspace> {
        let opened = self.opened(&call.caller, name).await?;
        self.note_use(&opened);
        Ok(self.handle(opened, call))
    }

    /// A workspace by its id, for the plane's own work. That does not count as a use.
    pub(crate) async fn find_internal(self: &Arc<Self>, id: &str) -> Result<Workspace> {
        let call = CallContext::internal();
        Ok(self.handle(self.opened(&call.caller, id).await?, &call))
    }

    /// By how many microseconds the last use that the store has for a tenant's workspace may be behind.
    pub(crate) fn use_precision(&self, tenant: &str) -> i64 {
        let expiry = self.policy.grants.quotas(tenant).idle_expiry;
        micros(expiry.map_or(USE_PRECISION, |expiry| (expiry / 4).min(USE_PRECISION)))
    }

    fn note_use(&self, opened: &Opened) {
        let owner = &opened.stored.owner;
        let time = now();
        let precision = self.use_precision(&owner.tenant);
        let is_due = |noted: i64| (time - noted > precision).then_some(time);
        // A store that is full must still serve reads.
        if opened.used.fetch_update(Relaxed, Relaxed, is_due).is_ok()
            && let Err(error) = self.store.note_use(&owner.id, time)
        {
            tracing::warn!(workspace = %owner.id, %error, "its use was not noted");
        }
    }
}
