//! The service, and who may call it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use mirage_proto::{
    time, to_status,
    v1::{
        self,
        command_provider_service_server::{CommandProviderService, CommandProviderServiceServer},
        run_command_request::Event,
    },
};
use mirage_runtime::{Budget, Limits, Stop};
use mirage_transport::{
    Services,
    auth::{Arrival, AuthSettings, Caller, Configured, Gate},
};
use mirage_types::{Errno, LocalProgram, Result, Right};
use tokio::{runtime::Handle, sync::mpsc};
use tonic::{Request, Response, Status, Streaming};

use super::{
    cache::{Cache, Owner},
    serving::Serving,
};

/// How long a caller may take to say what to run.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// How many replies a run may be ahead of its caller.
const BACKLOG: usize = 4;

/// A program that a command server offers.
#[derive(Clone, Debug)]
pub struct ServedCommand {
    /// What runs.
    pub program: LocalProgram,
    /// The most bytes of a file that goes in or comes back, whatever the caller allows.
    pub max_file_size: u64,
    /// The longest that a run may take, if less than the server allows.
    pub timeout: Option<Duration>,
}

/// What a command server may use.
#[derive(Clone, Debug)]
pub struct ServerLimits {
    /// The bytes of inputs that it keeps. 0 is none.
    pub cache_size: u64,
    /// The bytes of one run's scratch directory.
    pub max_scratch: u64,
    /// The longest that a run may take.
    pub max_timeout: Duration,
    /// What no program may read.
    pub private: Vec<PathBuf>,
}

/// What all calls to a server share.
pub(super) struct Shared {
    pub(super) commands: BTreeMap<String, ServedCommand>,
    pub(super) limits: ServerLimits,
    pub(super) cache: Cache,
}

/// Serves programs to command planes. Clones are the same server.
#[derive(Clone)]
pub struct CommandServer {
    shared: Arc<Shared>,
}

/// Admits the holders of configured credentials.
struct Keys(Configured);

#[tonic::async_trait]
impl Gate for Keys {
    fn is_closed(&self) -> bool {
        true
    }

    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller> {
        let credential = arrival.credential()?;
        let credential = credential
            .ok_or_else(|| Errno::KeyRejected.because("the server needs a credential"))?;
        Ok(Caller { identity: self.0.identify(&credential).await?.into(), is_service: false })
    }
}

impl CommandServer {
    /// A server with an empty cache.
    pub fn new(commands: BTreeMap<String, ServedCommand>, limits: ServerLimits) -> Result<Self> {
        for (name, command) in &commands {
            command
                .program
                .check()
                .map_err(|error| error.about(format_args!("command '{name}'")))?;
        }
        let cache = Cache::new(limits.cache_size)?;
        Ok(Self { shared: Arc::new(Shared { commands, limits, cache }) })
    }

    /// Its service, behind `auth` if that names any credential.
    pub fn services(self, auth: AuthSettings) -> Result<Services> {
        let services = Services::default().with(CommandProviderServiceServer::new(self));
        let keys = Configured::new(auth)?;
        Ok(if keys.is_on() { services.behind(Keys(keys)) } else { services })
    }

    /// The command that a call starts, and its budget.
    fn admit(&self, caller: &Caller, start: &v1::CommandStart) -> Result<(ServedCommand, Budget)> {
        caller.require(Right::Exec)?;
        if !caller.workspaces.is_empty() && !caller.workspaces.contains(&start.workspace) {
            return Err(Errno::AccessDenied.because("the credential is for other workspaces"));
        }
        let command = self.shared.commands.get(&start.name).ok_or_else(|| {
            Errno::NotFound
                .because(format_args!("it has no command '{}'", start.name.escape_debug()))
        })?;
        let mut timeout = self.shared.limits.max_timeout;
        if let Some(asked) = time::duration(start.timeout)? {
            timeout = timeout.min(asked);
        }
        if let Some(allowed) = command.timeout {
            timeout = timeout.min(allowed);
        }
        let limits =
            Limits { timeout, scratch: self.shared.limits.max_scratch, ..Limits::default() };
        let budget =
            Budget::new(limits, Handle::current()).map_err(|why| Errno::Again.because(why))?;
        Ok((command.clone(), budget))
    }
}

#[tonic::async_trait]
impl CommandProviderService for CommandServer {
    type RunCommandStream = BoxStream<'static, Result<v1::RunCommandResponse, Status>>;

    async fn run_command(
        &self,
        request: Request<Streaming<v1::RunCommandRequest>>,
    ) -> Result<Response<Self::RunCommandStream>, Status> {
        let caller = request.extensions().get::<Caller>().cloned();
        let caller = caller.ok_or_else(|| to_status(Errno::KeyRejected.into()))?;
        let mut requests = request.into_inner();
        let first =
            tokio::time::timeout(START_TIMEOUT, requests.message()).await.unwrap_or(Ok(None))?;
        let Some(Event::Start(start)) = first.and_then(|request| request.event) else {
            return Err(to_status(Errno::Invalid.because("the first message must be `start`")));
        };
        let (command, budget) = self.admit(&caller, &start).map_err(to_status)?;
        tracing::info!(
            command = start.name,
            caller = caller.id,
            tenant = start.tenant,
            workspace = start.workspace,
            "run"
        );
        let (sender, mut replies) = mpsc::channel(BACKLOG);
        let server = self.shared.clone();
        let owner = Owner { caller: caller.id.clone(), tenant: start.tenant.clone() };
        let stop_on_hang_up = budget.clone().stop_on_drop();
        let serving =
            Serving { server, command, owner, start, replies: sender, budget: budget.clone() };
        let task = budget.spawn(move || serving.serve(requests));
        let task = task.map_err(|why: Stop| to_status(Errno::Again.because(why)))?;
        let replies = async_stream::stream! {
            let _stop_on_hang_up = stop_on_hang_up;
            while let Some(event) = replies.recv().await {
                yield Ok(v1::RunCommandResponse { event: Some(event) });
            }
            if let Err(error) = tokio::task::block_in_place(|| task.join()) {
                yield Err(to_status(error.for_caller()));
            }
        };
        Ok(Response::new(replies.boxed()))
    }
}
