//! Which planes a command talks to: those that the environment names, the per-user server, or its own.

use std::{path::PathBuf, time::Duration};

use clap::Parser;
use futures::FutureExt;
use mirage_command_plane::CommandPlane;
use mirage_data_plane::DataPlane;
use mirage_sdk::{Client, Connector, Errno, Result, WorkspaceInfo, WorkspaceSpec};
use mirage_transport::{
    Listener, Services, auth::Secret, load_yaml, shutdown_signal, telemetry::Telemetry,
};

use crate::{
    describe::variable,
    flags::{self, Server},
    home::Home,
};

/// A data plane looks again for secret files once its last look is a second old.
const SECRETS_NOTICED_AFTER: Duration = Duration::from_millis(1100);

/// How long scripts in this process get to end before it exits.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// A client, and what must live as long as it.
pub(crate) struct Planes {
    pub(crate) client: Client,
    /// The same client, without the credential of the environment.
    pub(crate) anonymous: Client,
    pub(crate) hosting: Hosting,
}

/// Where the planes run.
pub(crate) enum Hosting {
    /// At the URLs that the environment names.
    Remote,
    /// In the per-user server.
    PerUser(Home),
    /// In this process.
    Embedded(CommandPlane),
}

/// Adds the credential that the environment holds, if any.
fn with_credential(client: Client) -> Result<Client> {
    let token_in_file = match variable(&["MIRAGE_TOKEN_FILE"]) {
        Some(path) => Some(Secret::from_file(path.as_ref())?.expose().to_owned()),
        None => None,
    };
    let token = variable(&["MIRAGE_TOKEN"]).or(token_in_file);
    match (token, variable(&["MIRAGE_API_KEY"]), variable(&["MIRAGE_USER"])) {
        (None, None, None) => Ok(client),
        (Some(token), None, None) => client.with_token(&token),
        (None, Some(key), None) => client.with_api_key(&key),
        (None, None, Some(user)) => {
            client.with_password(&user, &variable(&["MIRAGE_PASSWORD"]).unwrap_or_default())
        }
        _ => {
            Err(Errno::Invalid
                .because("set only one of MIRAGE_TOKEN, MIRAGE_API_KEY and MIRAGE_USER"))
        }
    }
}

fn remote() -> Result<Option<Planes>> {
    match (variable(&["MIRAGE_DATA_URL"]), variable(&["MIRAGE_COMMAND_URL"])) {
        (Some(data), Some(command)) => {
            let connector = Connector::from_env()?;
            let client = Client::new(connector.connect(&data)?, Some(connector.connect(&command)?));
            Planes::new(client, Hosting::Remote).map(Some)
        }
        (None, None) => Ok(None),
        _ => {
            Err(Errno::Invalid
                .because("set both MIRAGE_DATA_URL and MIRAGE_COMMAND_URL, or neither"))
        }
    }
}

/// Both planes, in this process and on the user's state.
fn assemble(home: &Home, mut server: Server) -> Result<(DataPlane, CommandPlane, Services)> {
    server.command.private.push(home.join("."));
    server.command.private.extend(server.config.clone());
    server.data.never_mount.extend(home.private_paths());
    server.data.never_mount.extend(server.config.clone());
    let grants = match &server.config {
        Some(file) => load_yaml(file)?,
        None => Default::default(),
    };
    let data = DataPlane::open(&home.join("state"), server.data, grants)?;
    let services = data.add_to(Services::default());
    let command = CommandPlane::new(Client::new(services.link(), None), server.command);
    let services = command.add_to(services);
    Ok((data, command, services))
}

impl Planes {
    fn new(anonymous: Client, hosting: Hosting) -> Result<Self> {
        Ok(Self { client: with_credential(anonymous.clone())?, anonymous, hosting })
    }

    /// For a workspace that outlasts the command.
    pub(crate) fn lasting() -> Result<Self> {
        if let Some(planes) = remote()? {
            return Ok(planes);
        }
        let home = Home::open()?;
        home.start_server()?;
        let link = mirage_sdk::connect(&home.address())?;
        Self::new(Client::new(link.clone(), Some(link)), Hosting::PerUser(home))
    }

    /// The same, for a process that has secret files of its own, which no mount may reach.
    pub(crate) async fn lasting_hiding(private: Vec<PathBuf>) -> Result<Self> {
        let planes = Self::lasting()?;
        if planes.is_ours() && private.iter().any(|path| path.is_file()) {
            // A data plane that opens the user's state lists its secret files there, for the server too.
            drop(Self::throwaway_hiding(private)?);
            tokio::time::sleep(SECRETS_NOTICED_AFTER).await;
        }
        Ok(planes)
    }

    /// For `run`. It shares the per-user server's state, so a workspace that it must keep is there.
    pub(crate) fn throwaway() -> Result<Self> {
        Self::throwaway_hiding(Vec::new())
    }

    /// The same, for a process that has secret files or sockets of its own, which no mount may reach.
    pub(crate) fn throwaway_hiding(private: Vec<PathBuf>) -> Result<Self> {
        if let Some(planes) = remote()? {
            return Ok(planes);
        }
        let mut server =
            Server::try_parse_from(["mirage"]).unwrap_or_else(|error| flags::refuse(&error));
        // The disk cache is the server's. Filling it would only slow a single script down.
        server.data.cache_disk = 0;
        server.data.never_mount.extend(private);
        let (_, command, services) = assemble(&Home::open()?, server)?;
        let link = services.link();
        Self::new(Client::new(link.clone(), Some(link)), Hosting::Embedded(command))
    }

    /// Creates a workspace, unless it is to have programs that could not run.
    pub(crate) async fn create_workspace(&self, spec: WorkspaceSpec) -> Result<WorkspaceInfo> {
        if spec.programs.is_on() {
            mirage_extensions::check_prefixes(
                spec.mounts.iter().map(|mount| mount.prefix.as_str()),
            )?;
            self.client.check_sandbox().await?;
        }
        self.client.create_workspace(spec).await
    }

    /// Waits briefly for the scripts that run in this process to end.
    pub(crate) async fn drain(&self) {
        if let Hosting::Embedded(plane) = &self.hosting {
            // A script that is blocked on our output cannot end, and loses nothing if it is left.
            tokio::time::timeout(DRAIN_TIMEOUT, plane.drain()).await.ok();
        }
    }

    /// Whether the data plane runs as this user on this machine.
    pub(crate) fn is_ours(&self) -> bool {
        !matches!(self.hosting, Hosting::Remote)
    }
}

/// Runs the per-user server until it is told to stop.
pub(crate) async fn serve(server: Server) -> Result<()> {
    let _telemetry = Telemetry::for_server("mirage-server", &server.telemetry).await?;
    let home = Home::open()?;
    let stop = shutdown_signal()?;
    // The lock goes only with the process, so that `quit` returns once nothing more can happen.
    std::mem::forget(home.claim()?);
    let (data, _, services) = assemble(&home, server)?;
    tokio::spawn(data.keep_collecting());
    services.serve(Listener::bind(&home.address()).await?, stop.map(drop)).await
}
