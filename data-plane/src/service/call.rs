//! What all handlers share: who calls, which workspace, pages and errors.

use futures::stream::BoxStream;
use mirage_proto::{
    EXEC_HEADER, MAX_MESSAGE, TOOL_HEADER, TOOL_MAY_SYNC, VIA_HEADER, to_status, v1,
};
use mirage_transport::{Services, auth::Caller};
use mirage_types::{Errno, Resolution, Result, Right, view};
use tonic::{Request, Response, Status, metadata::MetadataMap};

use crate::{
    DataPlane,
    journal::Visit,
    workspace::{Author, Position, Workspace, Write, find_for},
};

pub(super) type Reply<T> = Result<Response<T>, Status>;
pub(super) type Replies<T> = BoxStream<'static, Result<T, Status>>;

impl DataPlane {
    /// Adds the data plane's services to a set, and puts all of that behind its gate.
    pub fn add_to(&self, services: Services) -> Services {
        macro_rules! server {
            ($module:ident::$name:ident) => {
                v1::$module::$name::new(self.clone()).max_decoding_message_size(MAX_MESSAGE)
            };
        }
        services
            .behind(self.clone())
            .with(server!(access_service_server::AccessServiceServer))
            .with(server!(workspace_service_server::WorkspaceServiceServer))
            .with(server!(file_service_server::FileServiceServer))
            .with(server!(change_service_server::ChangeServiceServer))
            .with(server!(extension_service_server::ExtensionServiceServer))
            .with(server!(history_service_server::HistoryServiceServer))
            .with(server!(journal_service_server::JournalServiceServer))
            .with(server!(session_service_server::SessionServiceServer))
    }

    /// Handles a request for the journal to see, and converts its error.
    pub(super) async fn handle<M, T, F: Future<Output = Result<T>>>(
        &self,
        request: Request<M>,
        handler: impl FnOnce(Call, M) -> F,
    ) -> Reply<T> {
        let caller = request
            .extensions()
            .get()
            .cloned()
            .ok_or_else(|| to_status(Errno::KeyRejected.into()))?;
        // A mark that cannot be read names no script, and so allows nothing.
        let exec = request
            .metadata()
            .get(EXEC_HEADER)
            .map(|id| id.to_str().unwrap_or_default().to_owned());
        let tool = ToolMark::of(request.metadata());
        let author = super::author::of(request.metadata());
        let call = Call { plane: self.clone(), caller, exec, tool, author };
        let visit = Visit::new(self, call.caller.identity.clone(), rpc::<M>(), call.exec.is_some());
        visit.come_via(request.metadata().get(VIA_HEADER).and_then(|via| via.to_str().ok()));
        visit.run(handler(call, request.into_inner())).await.map(Response::new).map_err(to_status)
    }
}

/// The name of the RPC that takes `M`, or a stream of them: `buf lint` makes each `NameRequest`.
fn rpc<M>() -> &'static str {
    let message = std::any::type_name::<M>().rsplit(':').next().unwrap_or_default();
    message.trim_end_matches('>').trim_end_matches("Request")
}

/// The mark of a call that a model chose, or that its script makes.
#[derive(Clone, Copy, PartialEq)]
enum ToolMark {
    MaySync,
    MayNotSync,
}

impl ToolMark {
    /// Of several marks the strictest counts, so that adding one never gives a right back.
    fn of(headers: &MetadataMap) -> Option<Self> {
        if !headers.contains_key(TOOL_HEADER) {
            return None;
        }
        let may_sync = headers.get_all(TOOL_HEADER).iter().all(|value| value == TOOL_MAY_SYNC);
        Some(if may_sync { Self::MaySync } else { Self::MayNotSync })
    }
}

/// One call, and on whose behalf it is made.
pub(super) struct Call {
    plane: DataPlane,
    pub(super) caller: Caller,
    exec: Option<String>,
    tool: Option<ToolMark>,
    author: Author,
}

impl Call {
    /// Checks a right. A refusal goes in the journal of the workspace, if the caller reaches it.
    pub(super) fn require_in(&self, workspace: &str, right: Right) -> Result<()> {
        self.caller.require(right).inspect_err(|_| {
            let found = self.plane.store.read(|sql| find_for(sql, &self.caller, workspace));
            found.iter().for_each(|owner| Visit::reach(&owner.id));
        })
    }

    /// The workspace, if the caller reaches it and has the right.
    pub(super) async fn workspace(&self, name: &str, right: Right) -> Result<Workspace> {
        self.require_in(name, right)?;
        let workspace = self.plane.workspace_for(&self.caller.identity, name).await?;
        let workspace = Workspace { author: self.author.clone(), ..workspace };
        Ok(Workspace { exec: self.exec.clone(), is_tool: self.tool.is_some(), ..workspace })
    }

    /// The workspace, for a call that no script may make.
    pub(super) async fn manage(&self, name: &str, right: Right) -> Result<Workspace> {
        self.unscripted()?;
        self.workspace(name, right).await
    }

    /// The plane, for a call that no script may make. The handler checks the caller's rights.
    pub(super) fn unscripted(&self) -> Result<&DataPlane> {
        self.exec.as_ref().map_or(Ok(&self.plane), |_| {
            Err(Errno::NotPermitted.because("a script may not make this call"))
        })
    }

    /// The plane, for a call that neither a script nor a tool may make.
    pub(super) fn unmarked(&self) -> Result<&DataPlane> {
        if self.tool.is_some() {
            return Err(Errno::NotPermitted.because("a tool may not make this call"));
        }
        self.unscripted()
    }

    /// Refuses a sync that the call's marks do not allow. A model reads these messages.
    pub(super) fn check_sync(&self, resolution: Resolution) -> Result<()> {
        if self.tool == Some(ToolMark::MayNotSync) {
            return Err(Errno::NotPermitted.because(
                "a tool may not sync without the operator's leave: your unpublished changes are \
                 staged and safe, and the user can review and publish them",
            ));
        }
        let is_marked = self.tool.is_some() || self.exec.is_some();
        if is_marked && resolution == Resolution::Ours {
            return Err(Errno::NotPermitted.because(
                "neither a script nor a tool may publish over a conflict: your changes are staged \
                 and safe, and the user can run `mirage sync --ours`",
            ));
        }
        Ok(())
    }

    /// Keeps a model's tool from replacing a table that it may have seen only as its preview. The
    /// command plane does the same for scripts. A write that names a version is made from its bytes.
    pub(super) async fn check_preview(
        &self,
        name: &str,
        workspace: &Workspace,
        write: &Write,
    ) -> Result<()> {
        let is_tool_itself = self.tool.is_some() && self.exec.is_none();
        let replaces = matches!(write.position, Position::Replace);
        if !is_tool_itself || !replaces || write.expected_version.is_some() {
            return Ok(());
        }
        let mounts = self.plane.describe_for(&self.caller, name)?.mounts;
        if !mounts.iter().any(|mount| mount.previews) {
            return Ok(());
        }
        let file = match workspace.stat(&write.target).await {
            Ok(file) => file,
            Err(error) if error.is_absent() => return Ok(()),
            Err(error) => return Err(error),
        };
        let is_previewed = file.stat.is_file()
            && view::has_previews(&mounts, &file.path)
            && view::is_previewed(&file.path, file.stat.size);
        if is_previewed {
            return Err(
                Errno::ReadOnly.because("it reads as its preview, so it cannot be replaced")
            );
        }
        Ok(())
    }

    /// The plane, for a call that only a command plane may make.
    pub(super) fn for_service(&self) -> Result<&DataPlane> {
        if !self.caller.is_service {
            return Err(Errno::AccessDenied
                .because("only a command plane with the service token may make this call"));
        }
        self.unscripted()
    }
}

/// The size of a page of workspaces, snapshots or sessions.
pub(super) fn page_size(asked: u32) -> u64 {
    if asked == 0 { 100 } else { asked.min(1000).into() }
}

/// The token for the page after `items`, which is empty unless this one is full.
pub(super) fn next_token<T>(items: &[T], size: u64, key: impl Fn(&T) -> &String) -> String {
    items.last().filter(|_| items.len() as u64 == size).map(key).cloned().unwrap_or_default()
}
