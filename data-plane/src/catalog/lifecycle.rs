//! Making, forking and deleting workspaces.

use std::sync::Arc;

use futures::future::try_join_all;
use jiff::Timestamp;
use mirage_types::{
    Access, Errno, Identity, Mode, Result, SyncPolicy, WorkspaceInfo, WorkspaceSpec,
};

use crate::{
    access::{check_workspace_name, reach},
    calls::Toolbox,
    files::{
        CallContext, Operation, Workspace, Workspaces,
        changes::{self, Scope},
        describe, scratch,
    },
    sources::Mount,
    store::{
        BranchId, NewWorkspace, Owner, RequestId, Revision, StoredWorkspace, Transaction,
        WorkspaceId, now,
    },
};

/// Each lookup passes through every ancestor, so a longer chain of forks is slow.
const MAX_FORK_DEPTH: usize = 1000;

/// Fails unless a source answers, and can be written if it is mounted for that.
pub(super) async fn check(mount: &Mount) -> Result<()> {
    let is_written = mount.mode != Mode::Read && !mount.is_memory() && !mount.is_for_calls();
    // A check may show that what looked like a branch is a tag.
    if !is_written || mount.can.write {
        mount.backend.check().await?;
    }
    if is_written && !mount.backend.capabilities().write {
        let hint = if mount.can.commits { ": writing takes a branch and a token" } else { "" };
        return Err(Errno::ReadOnly
            .because(format_args!("{} can only be mounted for reading{hint}", mount.location)));
    }
    Ok(())
}

pub(crate) async fn create(
    workspaces: &Arc<Workspaces>,
    call: &Arc<CallContext>,
    spec: WorkspaceSpec,
    request: &str,
) -> Result<WorkspaceInfo> {
    let Workspaces { store, policy, .. } = &**workspaces;
    let request = RequestId::of_credential(&call.caller.id, request)?;
    let spec = policy.admit(spec, &call.caller)?;
    let owner = Owner {
        id: WorkspaceId::random(),
        name: spec.name.clone(),
        tenant: spec.tenant.clone().unwrap_or_default(),
        makers: Vec::new(),
        origins: Vec::new(),
    };
    let used = now();
    let created = Timestamp::from_microsecond(used).unwrap_or_default();
    let stored = StoredWorkspace {
        owner,
        spec,
        created,
        used,
        staged_bytes: 0,
        mounted: Revision(0),
        parent: None,
    };
    let opened = workspaces.open(stored).await?;
    let workspace = workspaces.handle(opened.clone(), call);
    let checks = workspace.mounts().iter().map(|mount| workspace.sources.metered(check(mount)));
    for service in &opened.stored.spec.services {
        Toolbox::of(&workspace, &opened.stored.spec, &service.name)?.check().await?;
    }
    try_join_all(checks).await?;
    let StoredWorkspace { owner, spec, .. } = &opened.stored;
    let new = NewWorkspace { owner, spec, created, limit: policy.workspace_limit(&owner.tenant) };
    let id = store.create_workspace(&new, &request)?;
    call.record.reach(&id);
    if id != owner.id {
        return Ok(describe(policy, &store.workspace(&id)?));
    }
    workspaces.keep_open(opened.clone());
    Ok(describe(policy, &opened.stored))
}

/// Makes a workspace with the mounts that a deleted one had at its last publication. It is admitted as any
/// new one is, so the caller regains nothing by it.
pub(crate) async fn revive(
    workspaces: &Arc<Workspaces>,
    call: &Arc<CallContext>,
    former: &Owner,
    request: &str,
) -> Result<WorkspaceInfo> {
    if call.is_tool {
        return Err(Errno::NotPermitted.because("a tool may not make a workspace"));
    }
    let mut spec = workspaces.store.publisher_spec(&former.id)?;
    spec.drop_operators_leave();
    spec.name = None;
    spec.allowed_hosts.clear();
    spec.sync_policy = SyncPolicy::Staged;
    for mount in spec.mounts.iter_mut().filter(|_| !call.caller.is_operator()) {
        mount.access = Access::default();
    }
    create(workspaces, call, spec, request).await
}

pub(crate) async fn fork(
    workspace: &Workspace,
    name: Option<String>,
    request: &str,
) -> Result<WorkspaceInfo> {
    check_workspace_name(name.as_deref())?;
    let policy = &workspace.shared.policy;
    let fork = |op: &mut Operation<'_>| {
        if op.overlay.depth() >= MAX_FORK_DEPTH {
            let why = format_args!(
                "forks nest at most {MAX_FORK_DEPTH} deep: export and import the workspace"
            );
            return Err(Errno::TooBig.because(why).into());
        }
        let owner = reach::owner_of_fork(workspace.owner(), &workspace.call.caller, name.clone());
        let inherited = op.overlay.charged_bytes() - op.overlay.usage().retained;
        policy.check_staged(
            op.tx,
            &owner.tenant,
            op.overlay.charged_bytes() + inherited,
            inherited,
        )?;
        op.require_room(0)?;
        let spec = WorkspaceSpec {
            name: name.clone(),
            sync_policy: op.tx.policy(),
            ..workspace.opened.stored.spec.clone()
        };
        let limit = policy.workspace_limit(&owner.tenant);
        op.tx.fork_workspace(
            &NewWorkspace { owner: &owner, spec: &spec, created: Timestamp::now(), limit },
            &op.overlay,
        )?;
        Ok(owner.id)
    };
    let id = workspace.write_idempotent(request, fork).await?;
    Ok(describe(policy, &workspace.store().workspace(&id)?))
}

/// A workspace by its id or name. This needs none of its sources.
pub(crate) fn get(workspaces: &Workspaces, caller: &Identity, name: &str) -> Result<WorkspaceInfo> {
    let owner = reach::find(&workspaces.store, caller, name)?;
    Ok(describe(&workspaces.policy, &workspaces.store.workspace(&owner.id)?))
}

/// Up to `limit` of the workspaces that the caller reaches, with ids after `after`.
pub(crate) fn list(
    workspaces: &Workspaces,
    caller: &Identity,
    tenant: Option<String>,
    after: &str,
    limit: u64,
) -> Result<Vec<WorkspaceInfo>> {
    let ids = reach::page(&workspaces.store, caller, tenant, after, limit)?;
    let stored = workspaces.store.workspaces(&ids)?;
    Ok(stored.iter().map(|stored| describe(&workspaces.policy, stored)).collect())
}

/// Deletes a workspace. Unless its changes are to be discarded, it must have none.
pub(crate) async fn delete(
    workspaces: &Arc<Workspaces>,
    call: &Arc<CallContext>,
    name: &str,
    discard: bool,
    request: &str,
) -> Result<()> {
    let Workspaces { store, journal, .. } = &**workspaces;
    let request = RequestId::of_credential(&call.caller.id, request)?;
    let delete = async {
        let owner = reach::find(store, &call.caller, name)?;
        call.record.reach(&owner.id);
        let commit = |tx: &Transaction<'_>| -> Result<Vec<BranchId>> {
            if tx.known_answer::<WorkspaceId>(&request)?.is_some() {
                return Ok(Vec::new());
            }
            journal.note_change(tx, &call.record, None, &call.label, Default::default())?;
            tx.keep_answer(&request, &owner.id)?;
            tx.delete_workspace(&owner, journal.is_on())
        };
        // Discarding needs no source, so it works for a workspace whose connection is gone.
        let branches = match discard {
            true => store.write(&owner.id, commit)?,
            false => {
                let workspace = workspaces.find(call, &owner.id).await?;
                scratch::with_ignores(&workspace, &[]).await?.write_now(|op| {
                    require_no_changes(op, name)?;
                    commit(op.tx)
                })?
            }
        };
        Result::<_>::Ok((owner.id, branches))
    };
    let (id, branches) = match delete.await {
        Ok((_, branches)) if branches.is_empty() => return Ok(()),
        Ok(deleted) => deleted,
        Err(error) => return store.find_answer::<WorkspaceId>(&request)?.map(drop).ok_or(error),
    };
    workspaces.erase(&id, &branches).await;
    // Someone who only ever uses `mirage run` has no server to collect these. Now and then is enough.
    if id.ends_with('0') {
        store.forget_expired_answers_of_credentials()?;
        journal.forget_former_workspaces()?;
        workspaces.retention.enforce(store).await?;
    }
    Ok(())
}

fn require_no_changes(op: &Operation<'_>, name: &str) -> Result<()> {
    match changes::changes(op, &Scope::all())?.len() {
        0 => Ok(()),
        count => Err(Errno::Busy.because(format_args!(
            "{name} has {count} unsynced change(s): sync them, or discard them"
        ))),
    }
}
