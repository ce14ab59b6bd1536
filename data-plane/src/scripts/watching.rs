//! Whether a script is alive, and cancelling it.

use mirage_types::{Errno, Result};

use crate::{
    files::Workspace,
    store::{CallId, Exec, ExecId, Store, WorkspaceId, now},
};

/// How many microseconds pass before a sign of life is worth a write.
const PULSE: i64 = 4_000_000;

/// Notes that a script is alive, and says whether it has been cancelled.
pub(crate) fn pulse(store: &Store, workspace: &WorkspaceId, exec: &ExecId) -> Result<bool> {
    store.write(workspace, |tx| {
        let exec =
            tx.exec(exec)?.ok_or_else(|| Errno::Cancelled.because("the script has ended"))?;
        let is_cancelled = exec.canceller.is_some();
        if exec.is_asked || now() - exec.seen > PULSE {
            tx.put_exec(Exec { seen: now(), is_asked: false, ..exec });
        }
        Ok(is_cancelled)
    })
}

/// Marks a script for its command plane to stop.
pub(crate) fn cancel(workspace: &Workspace, script: CallId) -> Result<()> {
    workspace.store().write(workspace.id(), |tx| {
        let Some(exec) = tx.execs()?.into_iter().find(|exec| exec.call == script) else {
            return Err(
                Errno::NotFound.because(format_args!("no script {} is running there", script.0))
            );
        };
        tx.put_exec(Exec { canceller: Some(workspace.call.caller.agent.clone()), ..exec });
        Ok(())
    })
}
