//! What can be changed about a workspace: its sync policy, and the commands, views and checks that it has.

use mirage_types::{Check, Errno, Result, SyncPolicy};

use crate::{
    access::check_name,
    files::{Operation, Workspace},
    store::{Extension, Extensions},
};

fn require_reviewable(policy: SyncPolicy, has_checks: bool) -> Result<()> {
    if has_checks && policy == SyncPolicy::Immediate {
        return Err(Errno::Invalid.because("the policy immediate leaves no time for checks"));
    }
    Ok(())
}

/// Adds a check to a workspace, and to the forks that descend from it.
pub(crate) async fn add_check(workspace: &Workspace, check: Check, request: &str) -> Result<()> {
    check_name("check", &check.name)?;
    let add = |op: &mut Operation<'_>| {
        require_reviewable(op.tx.policy(), true)?;
        Ok(op.tx.add_extension(&check)?)
    };
    workspace.write_idempotent(request, add).await?;
    for id in workspace.store().descendants(workspace.id())? {
        let added = async {
            let fork = workspace.shared.find_internal(&id).await?;
            fork.write(add).await
        };
        // A fork may have been deleted meanwhile, or have a check of that name.
        if let Err(error) = added.await
            && !matches!(error.errno(), Errno::NotFound | Errno::Exists)
        {
            return Err(error.about(format_args!("the check is added, but not to the fork {id}")));
        }
    }
    workspace.store().flush()
}

pub(crate) fn set_policy(workspace: &Workspace, policy: SyncPolicy) -> Result<()> {
    workspace.write_now(|op| {
        require_reviewable(policy, !op.tx.extensions()?.checks.is_empty())?;
        op.tx.set_policy(policy);
        Ok(())
    })?;
    workspace.store().flush()
}

pub(crate) fn extensions(workspace: &Workspace) -> Result<Extensions> {
    workspace.store().read(workspace.id(), |tx| tx.extensions())
}

pub(crate) async fn add_extension(
    workspace: &Workspace,
    item: impl Extension,
    request: &str,
) -> Result<()> {
    workspace.write_idempotent(request, |op| Ok(op.tx.add_extension(&item)?)).await?;
    workspace.store().flush()
}

pub(crate) async fn remove_extension<T: Extension>(
    workspace: &Workspace,
    id: &str,
    request: &str,
) -> Result<()> {
    workspace.write_idempotent(request, |op| Ok(op.tx.remove_extension::<T>(id)?)).await?;
    workspace.store().flush()
}
