//! Which workspaces a caller reaches. To that caller, the others do not exist.

use mirage_types::{Errno, Identity, Result};

use crate::store::{Owner, Store, WorkspaceId, no_workspace};

fn is_named_by(owner: &Owner, caller: &Identity) -> bool {
    caller.workspaces.iter().any(|named| *named == *owner.id || Some(named) == owner.name.as_ref())
}

/// A caller keeps its fork while it is still given what that was forked from.
fn is_fork_by(owner: &Owner, caller: &Identity) -> bool {
    let is_given = |origin: &String| caller.workspaces.contains(origin);
    let keeps_origin = owner.origins.is_empty() || owner.origins.iter().any(is_given);
    owner.makers.contains(&caller.id) && keeps_origin
}

pub(crate) fn admits(owner: &Owner, caller: &Identity) -> bool {
    if caller.is_operator() {
        return true;
    }
    caller.tenant == owner.tenant
        && (caller.workspaces.is_empty() || is_named_by(owner, caller) || is_fork_by(owner, caller))
}

/// The owner of a new fork that the caller makes of a workspace.
pub(crate) fn owner_of_fork(parent: &Owner, caller: &Identity, name: Option<String>) -> Owner {
    let tenant = parent.tenant.clone();
    let mut fork =
        Owner { id: WorkspaceId::random(), name, tenant, makers: Vec::new(), origins: Vec::new() };
    if caller.workspaces.is_empty() {
        return fork;
    }
    fork.makers.clone_from(&caller.minted_from);
    fork.makers.push(caller.id.clone());
    fork.origins.clone_from(&parent.origins);
    if is_named_by(parent, caller) {
        fork.origins.push(parent.id.to_string());
        fork.origins.extend(parent.name.clone());
    }
    fork
}

/// A workspace by its id, or by its name in the caller's tenant. The operator also finds another
/// tenant's by its name, if only one has it.
pub(crate) fn find(store: &Store, caller: &Identity, name: &str) -> Result<Owner> {
    let mut found = Vec::from_iter(store.find_owner(name, &caller.tenant)?);
    if found.is_empty() && caller.is_operator() {
        found = store.owners_named(name)?;
    }
    if found.len() > 1 {
        return Err(Errno::Invalid
            .because(format_args!("several tenants have a workspace named {name}: use its id")));
    }
    found.pop().filter(|owner| admits(owner, caller)).ok_or_else(|| no_workspace(name))
}

/// As [`find`], or else the latest deleted workspace of that name which still has a journal.
pub(crate) fn find_or_former(store: &Store, caller: &Identity, name: &str) -> Result<Owner> {
    match find(store, caller, name) {
        Err(error) if error.errno() == Errno::NotFound => {
            store.former_owners(name)?.into_iter().find(|owner| admits(owner, caller)).ok_or(error)
        }
        found => found,
    }
}

/// Up to `limit` of the workspaces that the caller reaches, with ids after `after`.
pub(crate) fn page(
    store: &Store,
    caller: &Identity,
    tenant: Option<String>,
    after: &str,
    limit: u64,
) -> Result<Vec<WorkspaceId>> {
    let is_all = tenant.is_none() && caller.is_operator();
    let tenant = caller.choose_tenant(tenant)?;
    // A limited caller's page is picked out of all the tenant's workspaces.
    let scanned = if caller.workspaces.is_empty() { limit } else { i64::MAX.cast_unsigned() };
    let owners = store.owners_after((!is_all).then_some(&tenant), after, scanned)?;
    let reached = owners.into_iter().filter(|owner| admits(owner, caller));
    Ok(reached.take(limit as usize).map(|owner| owner.id).collect())
}
