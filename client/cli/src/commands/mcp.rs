//! `mcp`: a workspace as an agent's tools.

use std::sync::Arc;

use clap::Args;
use mirage_command_plane::AskingGate;
use mirage_mcp::{DEFAULT_BUDGET, Http, Server};
use mirage_sdk::{Errno, Result, Workspace, WorkspaceSpec};
use mirage_transport::{Listener, TlsFlags, auth::Gate, parse_size, shutdown_signal};

use crate::{describe, flags::Settings, planes::Planes, print};

/// The flags that describe a new workspace.
const DESCRIBING: [&str; 17] = [
    "mounts",
    "config",
    "mode",
    "consistency",
    "ttl",
    "previews",
    "encoding",
    "sync_policy",
    "programs",
    "program",
    "allow_host",
    "host_token",
    "scratch",
    "scratch_ignored",
    "hide",
    "read_only",
    "tenant",
];

#[derive(Args)]
pub(crate) struct McpFlags {
    /// The workspace's id or name
    #[arg(value_name = "WS", required_unless_present_any = ["mounts", "config"], conflicts_with_all = DESCRIBING)]
    workspace: Option<String>,
    /// A source to mount in a new workspace, which is kept only if changes are left unsynced
    #[arg(short, long = "mount", value_name = "MOUNT")]
    mounts: Vec<String>,
    #[command(flatten)]
    settings: Settings,
    /// Let the model publish its changes, with the tool sync or from its shell
    #[arg(long)]
    allow_sync: bool,
    /// The session that keeps the shell's directory, variables and functions
    #[arg(long, value_name = "NAME", default_value = "mcp")]
    session: String,
    /// A label for the journal
    #[arg(long, value_name = "ID")]
    agent_id: Option<String>,
    /// The most bytes of text in a reply
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value_t = DEFAULT_BUDGET as u64)]
    output_budget: u64,
    /// Serve streamable HTTP at HOST:PORT, not standard input and output
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Ask each caller for a token, even if the planes do not
    #[arg(long, requires = "listen")]
    auth: bool,
    /// Take requests that name this Origin, such as https://app.example.com:443
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    #[command(flatten)]
    tls: TlsFlags,
}

/// The gate, if callers must authenticate: on request, or because the planes ask for that.
async fn gate(planes: &Planes, is_asked_for: bool) -> Result<Option<Arc<dyn Gate>>> {
    let needs_gate = match planes.anonymous.check_access(&[], None).await {
        Ok(_) => is_asked_for,
        Err(error) if error.errno() == Errno::KeyRejected => true,
        Err(error) => return Err(error),
    };
    if !needs_gate {
        return Ok(None);
    }
    Ok(Some(Arc::new(AskingGate::new(planes.anonymous.clone()))))
}

pub(super) async fn command(flags: McpFlags) -> Result<u8> {
    let stop = shutdown_signal()?;
    let is_new = flags.workspace.is_none();
    let socket = flags.listen.as_deref().and_then(|address| address.strip_prefix("unix:"));
    let mut private = Vec::new();
    private.extend(socket.map(std::path::PathBuf::from));
    private.extend(flags.tls.tls_key.clone());
    let planes = if is_new {
        Planes::throwaway_hiding(private)?
    } else {
        Planes::lasting_hiding(private).await?
    };
    let info = match &flags.workspace {
        Some(name) => planes.client.workspace(name).info().await?,
        None => {
            let spec = describe::workspace(&flags.mounts, None, flags.settings, planes.is_ours())?;
            planes.create_workspace(WorkspaceSpec { name: None, ..spec }).await?
        }
    };
    let settings = mirage_mcp::Settings {
        workspace: info.id.clone(),
        session: flags.session,
        timeout: None,
        allow_sync: flags.allow_sync,
        agent_id: flags.agent_id,
        budget: flags.output_budget.try_into().unwrap_or(usize::MAX),
    };
    let serve = async {
        let Some(address) = &flags.listen else {
            return Server::new(&planes.client, settings)?.serve_stdio().await;
        };
        let gate = gate(&planes, flags.auth).await?;
        // Behind a gate, no call may have our own credential.
        let client = if gate.is_some() { &planes.anonymous } else { &planes.client };
        let listener = Listener::bind_guarded(address, gate.is_some()).await?;
        let http = Http { listener, tls: flags.tls, gate, allowed_origins: flags.allow_origin };
        Server::new(client, settings)?.serve_http(http).await
    };
    let served = tokio::select! {
        served = serve => served,
        _ = stop => Ok(()),
    };
    planes.drain().await;
    let left = leave(&planes.client.workspace(info.id), is_new).await;
    served?;
    left?;
    Ok(0)
}

/// Says how to review what is unsynced. If nothing is, a workspace that we made is deleted.
async fn leave(workspace: &Workspace, is_new: bool) -> Result<()> {
    let id = workspace.name();
    let changes = match workspace.status(Vec::new()).await {
        Ok(changes) => changes,
        // This message names the workspace already.
        Err(error) if error.errno() == Errno::NotFound => return Err(error),
        Err(error) => return Err(error.about(format_args!("workspace {id}"))),
    };
    match changes.len() {
        0 if is_new => workspace.destroy(false).await?,
        0 => {}
        changes => print::warn(format_args!(
            "workspace {id} keeps {}: {}",
            print::count(changes as u64, "unsynced change"),
            print::next_steps(id)
        )),
    }
    Ok(())
}
