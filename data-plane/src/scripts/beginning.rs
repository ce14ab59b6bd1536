//! Beginning a script.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use bytes::Bytes;
use mirage_rules::WrittenRules;
use mirage_types::{HostCredential, Result, Right, SyncPolicy, WorkspaceInfo};

use super::sessions;
use crate::{
    files::{Flow, Operation, Workspace, describe, once},
    journal::{self, Opening, SILENCE, clip_label},
    store::{Exec, ExecId, Extensions, RequestId, Revision, later, now, random_name},
};

/// How long after its deadline a script may still close its files and end.
const GRACE: Duration = Duration::from_secs(300);

/// What a command plane asks for.
pub(crate) struct Start {
    pub(crate) session: Option<String>,
    /// It gets a private branch.
    pub(crate) is_isolated: bool,
    pub(crate) timeout: Duration,
    pub(crate) opening: Opening,
}

/// What a script starts from.
pub(crate) struct Beginning {
    pub(crate) exec: ExecId,
    pub(crate) workspace: WorkspaceInfo,
    pub(crate) session: BTreeMap<String, Bytes>,
    /// A key with a later revision has been set by another script.
    pub(crate) session_version: Revision,
    pub(crate) extensions: Extensions,
    /// The mounts on which it may queue its writes, each with its rules.
    pub(crate) queueable: BTreeMap<String, Option<WrittenRules>>,
    /// The bytes that the quotas leave.
    pub(crate) room: u64,
    pub(crate) longest_path: usize,
    pub(crate) credentials: Vec<HostCredential>,
    /// If it may start programs: the secret files of this machine, which those may not read.
    pub(crate) private_paths: Vec<PathBuf>,
}

fn register(op: &Operation<'_>, start: &Start, session: Option<&String>) -> Flow<ExecId> {
    let Workspace { shared, call, .. } = op.workspace;
    shared.policy.check_scripts(op.tx, &op.workspace.owner().tenant, now() - SILENCE)?;
    let branch = if start.is_isolated { Some(op.overlay.fork()?) } else { None };
    let exec = Exec {
        id: random_name().into(),
        call: op.tx.next_id()?,
        branch,
        session: session.cloned(),
        expires: later(start.timeout.saturating_add(GRACE)),
        seen: now(),
        canceller: None,
        label: clip_label(&start.opening.label),
        is_asked: false,
        has_written: false,
    };
    journal::open_script(&shared.journal, op.tx, &call.record, exec.call, &start.opening)?;
    let id = exec.id.clone();
    op.tx.put_exec(exec);
    Ok(id)
}

/// The mounts on which a write can fail only for what its command plane can know beforehand.
fn queueable(op: &Operation<'_>, is_isolated: bool) -> BTreeMap<String, Option<WrittenRules>> {
    let is_published_at_once = op.tx.policy() == SyncPolicy::Immediate && !is_isolated;
    let mut mounts = BTreeMap::new();
    if !op.workspace.call.caller.may(Right::Write) || !op.workspace.call.caller.may(Right::Read) {
        return mounts;
    }
    for mount in op.mounts.iter().filter(|mount| mount.is_writable() && !mount.is_for_calls()) {
        if mount.is_memory() || !is_published_at_once {
            mounts.insert(mount.prefix.clone(), mount.rules.written());
        }
    }
    mounts
}

pub(crate) async fn begin(
    workspace: &Workspace,
    start: &Start,
    request: &str,
) -> Result<Beginning> {
    let request = RequestId::in_workspace(workspace.id(), request)?;
    let session =
        start.session.as_deref().map(|name| sessions::stored_name(workspace, name)).transpose()?;
    let begin = |op: &mut Operation<'_>| {
        let saved = session.as_ref().map(|name| op.tx.session(name)).transpose()?;
        let exec = once(op, &request, |op| register(op, start, session.as_ref()))?;
        let mut info = describe(&workspace.shared.policy, &workspace.opened.stored);
        info.sync_policy = op.tx.policy();
        info.staged_bytes = op.overlay.usage().bytes;
        Ok(Beginning {
            exec,
            private_paths: Vec::new(),
            credentials: workspace.opened.stored.spec.credentials.clone(),
            workspace: info,
            session: saved.unwrap_or_default(),
            session_version: op.tx.seen(),
            extensions: op.tx.extensions()?,
            queueable: queueable(op, start.is_isolated),
            room: op.room_after(0)?,
            longest_path: op.tx.longest_key(),
        })
    };
    let mut beginning = workspace.write(begin).await?;
    if beginning.workspace.programs.is_on() || !beginning.extensions.commands.is_empty() {
        beginning.private_paths = workspace.shared.policy.private.on_host()?.all();
    }
    Ok(beginning)
}
