//! What can be changed about a workspace: its sync policy, and the commands and views that it has.

use mirage_types::{Result, SyncPolicy};

use crate::{
    files::Workspace,
    store::{Extension, Extensions},
};

pub(crate) fn set_policy(workspace: &Workspace, policy: SyncPolicy) -> Result<()> {
    workspace.write_now(|op| {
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
