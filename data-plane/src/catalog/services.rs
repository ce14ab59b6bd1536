//! Adding services to a workspace that exists, and removing them. The caller holds the lock of a sync.

use mirage_types::{Errno, Printable, RESOURCES_SCHEME, Result, Service};

use super::mounts::finish;
use crate::{
    access::services::require_authority,
    calls::Toolbox,
    files::{Operation, Workspace},
    store::Lock,
};

pub(crate) async fn add(
    workspace: &Workspace,
    lock: &Lock,
    service: Service,
    request: &str,
) -> Result<()> {
    let policy = &workspace.shared.policy;
    let caller = &workspace.call.caller;
    let name = service.name.clone();
    let mut spec = workspace.opened.stored.spec.clone();
    policy.require_remounter(&spec, caller)?;
    // Its fault counts only below, where the repeat of a request gets the first answer.
    let admitted = policy.admit_service(&mut spec, service, caller);
    if admitted.is_ok() {
        policy.keep_secrets_of(&spec)?;
        Toolbox::of(workspace, &spec, &name)?.check().await?;
    }
    let add = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        admitted.clone()?;
        if op.tx.extensions()?.commands.iter().any(|command| command.name == name) {
            return Err(Errno::Exists
                .because(format_args!("the workspace has a command {name}"))
                .into());
        }
        Ok(op.tx.respecify(&spec)?)
    };
    workspace.write_idempotent(request, add).await?;
    finish(workspace)
}

pub(crate) async fn remove(
    workspace: &Workspace,
    lock: &Lock,
    name: &str,
    request: &str,
) -> Result<()> {
    let caller = &workspace.call.caller;
    let mut spec = workspace.opened.stored.spec.clone();
    workspace.shared.policy.require_remounter(&spec, caller)?;
    let removed = spec.services.extract_if(.., |service| service.name == name).next();
    let remove = |op: &mut Operation<'_>| {
        op.tx.confirm(lock)?;
        let missing =
            || Errno::NotFound.because(format_args!("no such service: {}", Printable(name)));
        require_authority(removed.as_ref().ok_or_else(missing)?, caller)?;
        let source = format!("{RESOURCES_SCHEME}{name}");
        if let Some(mount) = spec.mounts.iter().find(|mount| mount.source == source) {
            let why = format!("its resources are mounted at {}", Printable(&mount.prefix));
            return Err(Errno::Busy.because(why).into());
        }
        Ok(op.tx.respecify(&spec)?)
    };
    workspace.write_idempotent(request, remove).await?;
    finish(workspace)
}
