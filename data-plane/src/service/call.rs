//! One call: who makes it, what its marks allow, and what follows its changes.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_stream::stream;
use futures::{Stream, StreamExt};
use mirage_proto::{
    AGENT_HEADER, EXEC_HEADER, JOB_HEADER, PROGRAM_HEADER, TOOL_HEADER, TOOL_MAY_SYNC,
    UNSTAGED_HEADER, VIA_HEADER, to_status,
};
use mirage_transport::auth::Caller;
use mirage_types::{Errno, Error, Resolution, Result, Right};
use percent_encoding::percent_decode;
use tonic::{Request, metadata::MetadataMap};

use super::{
    rpcs::{Callers, Needs, Rpc},
    server::Replies,
};
use crate::{
    access::reach,
    collect,
    files::{CallContext, Workspace, Workspaces},
    journal::{CallRecord, clip_label},
    store::{ExecId, JobId},
    sync,
};

pub(super) struct Call {
    pub(super) workspaces: Arc<Workspaces>,
    pub(super) caller: Caller,
    pub(super) context: Arc<CallContext>,
    rpc: &'static Rpc,
    /// Every mark of a tool that it has leaves it the right to sync.
    may_sync: bool,
    /// The workspace that its handler has asked for.
    reached: OnceLock<Workspace>,
    /// Whether its reply is a stream, at whose end it ends.
    is_streamed: AtomicBool,
}

fn context(headers: &MetadataMap, caller: &Caller, rpc: &Rpc) -> CallContext {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    // A mark that cannot be read names no script, and so allows nothing.
    let exec = headers
        .contains_key(EXEC_HEADER)
        .then(|| ExecId::from(text(EXEC_HEADER).unwrap_or_default().to_owned()));
    let label = headers.get(AGENT_HEADER).map(|value| value.as_encoded_bytes()).unwrap_or_default();
    let record =
        CallRecord::new(caller, rpc.name, rpc.journalled, exec.is_some(), text(VIA_HEADER));
    CallContext {
        exec,
        is_tool: headers.contains_key(TOOL_HEADER),
        is_program: headers.contains_key(PROGRAM_HEADER),
        is_unstaged: headers.contains_key(UNSTAGED_HEADER),
        label: clip_label(&percent_decode(label).decode_utf8_lossy()),
        job: text(JOB_HEADER).and_then(|number| number.parse().ok()).map(JobId::named),
        ..CallContext::new(caller.identity.clone(), record)
    }
}

impl Call {
    pub(super) fn new<M>(
        workspaces: &Arc<Workspaces>,
        rpc: &'static Rpc,
        request: &Request<M>,
    ) -> Result<Self> {
        let caller: Caller = request.extensions().get().cloned().ok_or(Errno::KeyRejected)?;
        let headers = request.metadata();
        let context = Arc::new(context(headers, &caller, rpc));
        workspaces.journal.watch(&context.record);
        Ok(Self {
            workspaces: workspaces.clone(),
            caller,
            context,
            rpc,
            // Of several marks the strictest counts, so that adding one never gives a right back.
            may_sync: headers.get_all(TOOL_HEADER).iter().all(|value| value == TOOL_MAY_SYNC),
            reached: OnceLock::new(),
            is_streamed: AtomicBool::new(false),
        })
    }

    /// Refuses what the table of RPCs does not allow, as far as that needs no workspace.
    pub(super) fn check(&self) -> Result<()> {
        if let Needs::Everywhere(right) = self.rpc.needs {
            self.caller.require(right)?;
        }
        if self.context.is_unstaged && !self.rpc.may_be_unstaged() {
            return Err(
                Errno::Invalid.because("a call that sees nothing staged can only read files")
            );
        }
        match self.rpc.callers {
            Callers::CommandPlane if !self.caller.is_service => Err(Errno::AccessDenied
                .because("only a command plane with the service token may make this call")),
            Callers::Unmarked if self.context.is_tool => {
                Err(Errno::NotPermitted.because("a tool may not make this call"))
            }
            callers if callers != Callers::All && self.context.exec.is_some() => {
                Err(Errno::NotPermitted.because("a script may not make this call"))
            }
            _ => Ok(()),
        }
    }

    /// Checks a right. A refusal goes in the journal of the workspace, if the caller reaches it.
    pub(super) fn require_in(&self, workspace: &str, right: Right) -> Result<()> {
        self.caller.require(right).inspect_err(|_| {
            if let Ok(owner) = reach::find(&self.workspaces.store, &self.caller, workspace) {
                self.context.record.reach(&owner.id);
            }
        })
    }

    /// The call's workspace, if the caller reaches it and has the right that the RPC needs.
    pub(super) async fn workspace(&self, name: &str) -> Result<&Workspace> {
        if let Needs::InWorkspace(right) = self.rpc.needs {
            self.require_in(name, right)?;
        }
        let workspace = self.workspaces.find(&self.context, name).await?;
        Ok(self.reached.get_or_init(|| workspace))
    }

    /// Refuses a sync that the call's marks do not allow. A model reads these messages.
    pub(super) fn check_sync(&self, resolution: Resolution) -> Result<()> {
        if !self.may_sync {
            return Err(Errno::NotPermitted.because(
                "a tool may not sync without the operator's leave: your unpublished changes are \
                 staged and safe, and the user can review and publish them",
            ));
        }
        let is_marked = self.context.is_tool || self.context.exec.is_some();
        if is_marked && resolution == Resolution::Ours {
            return Err(Errno::NotPermitted.because(
                "neither a script nor a tool may publish over a conflict: your changes are staged \
                 and safe, and the user can run `mirage sync --ours`",
            ));
        }
        Ok(())
    }

    /// Publishes and collects what the call's changes have made due.
    pub(super) async fn follow_up(&self) -> Result<()> {
        let Some(workspace) = self.reached.get() else { return Ok(()) };
        let aftermath = std::mem::take(&mut *self.context.aftermath.lock());
        if aftermath.needs_collection
            && let Err(error) =
                Box::pin(collect::collect_workspace(&self.workspaces, workspace.id())).await
        {
            tracing::warn!(workspace = %workspace.id(), %error, "it is left for the next collection");
        }
        if !aftermath.touched.is_empty() {
            Box::pin(sync::write_through(workspace, &aftermath.touched)).await?;
        }
        Ok(())
    }

    /// Journals how its handler has ended.
    pub(super) fn end(&self, failure: Option<&Error>) -> Result<()> {
        let journal = &self.workspaces.journal;
        let noted = journal.note_outcome(&self.context.record, failure);
        if failure.is_some() || !self.is_streamed.load(Relaxed) {
            journal.finish(&self.context.record);
        }
        noted
    }

    /// A streamed reply. The call's costs are journalled before the caller sees its end.
    pub(super) fn replies<T: Send + 'static>(
        &self,
        messages: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> Replies<T> {
        self.is_streamed.store(true, Relaxed);
        let journal = self.workspaces.journal.clone();
        let record = self.context.record.clone();
        let mut messages = messages.boxed();
        Box::pin(stream! {
            let failure = loop {
                match messages.next().await {
                    Some(Ok(message)) => yield Ok(message),
                    ended => break ended.and_then(Result::err),
                }
            };
            drop(messages);
            journal.finish(&record);
            if let Some(error) = failure {
                yield Err(to_status(error));
            }
        })
    }
}
