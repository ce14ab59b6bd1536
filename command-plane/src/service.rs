//! `ExecService`.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use mirage_proto::{
    MAX_MESSAGE, TOOL_HEADER, content, to_status,
    v1::{
        self,
        agent_service_server::AgentServiceServer,
        exec_service_server::{ExecService, ExecServiceServer},
        render_service_server::RenderServiceServer,
        stream_exec_request::Event as Received,
        stream_exec_response::Event,
    },
};
use mirage_runtime::{Budget, Cost, Error, Kind, Reader, Stat, Stop, Writer};
use mirage_transport::Services;
use mirage_types::{Errno, Right};
use tokio::{runtime::Handle, sync::mpsc, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    CommandPlane,
    files::wait,
    output::{Bounded, MAX_BUDGET},
    plane::Streams,
};

/// A streaming caller may be this many pieces of this size behind the script.
const BACKLOG: usize = 16;
const PIECE: usize = 256 << 10;

impl CommandPlane {
    /// Adds the command plane's service to a set.
    pub fn add_to(&self, services: Services) -> Services {
        services
            .with(ExecServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE))
            .with(AgentServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE))
            .with(RenderServiceServer::new(self.clone()))
    }
}

fn is_for_model<T>(request: &Request<T>) -> bool {
    request.metadata().contains_key(TOOL_HEADER)
}

async fn exit_code(script: JoinHandle<mirage_types::Result<u8>>) -> Result<i32, Status> {
    script
        .await
        .unwrap_or_else(|error| Err(Errno::Io.because(error)))
        .map(i32::from)
        .map_err(to_status)
}

/// An output that goes to the caller as events.
fn streamed(events: mpsc::Sender<Event>, event: fn(Bytes) -> Event) -> Writer {
    let runtime = Handle::current();
    let write = move |mut bytes: Bytes| {
        while !bytes.is_empty() {
            let place = match events.try_reserve() {
                Ok(place) => place,
                Err(_) => wait(&runtime, events.reserve())?
                    .map_err(|_| Error::Write(Errno::BrokenPipe.into()))?,
            };
            place.send(event(bytes.split_to(bytes.len().min(PIECE))));
        }
        Ok(())
    };
    Writer::new(Box::new(write), Stat::of(Kind::Pipe))
}

/// The input that the caller streams, after `first`.
fn received(
    first: Bytes,
    kind: Kind,
    mut requests: Streaming<v1::StreamExecRequest>,
    events: mpsc::Sender<Event>,
    left: CancellationToken,
) -> Reader {
    let mut first = Some(first);
    let mut events = Some(events);
    let next = move || {
        if let Some(first) = first.take().filter(|first| !first.is_empty()) {
            return Ok(Some(first));
        }
        let budget = Budget::current().ok_or(Stop::Cancelled)?;
        if events.is_some() {
            budget.store_writes()?;
        }
        budget.block_on(Box::pin(async {
            if let Some(sender) = &events {
                // If the caller has left, the next message says so.
                let _ = sender.send(Event::WantsStdin(true)).await;
                events = None;
            }
            loop {
                match requests.message().await.map(|request| request.map(|request| request.event)) {
                    Ok(Some(Some(Received::Stdin(bytes)))) if !bytes.is_empty() => {
                        return Ok(Some(bytes));
                    }
                    Ok(Some(Some(Received::StdinLost(_)))) | Err(_) => {
                        left.cancel();
                        // The reader waits until the whole script has been stopped. If it failed
                        // sooner, its files would be closed as if they were whole, and the next
                        // stage of its pipeline would see an ordinary end.
                        std::future::pending::<()>().await;
                    }
                    Ok(Some(_)) => {}
                    Ok(None) => return Ok(None),
                }
            }
        }))?
    };
    Reader::new(Box::new(next), Stat::of(kind))
}

#[tonic::async_trait]
impl ExecService for CommandPlane {
    type StreamExecStream = BoxStream<'static, Result<v1::StreamExecResponse, Status>>;

    async fn exec(
        &self,
        request: Request<v1::ExecRequest>,
    ) -> Result<Response<v1::ExecResponse>, Status> {
        let data = self.data_for(&request);
        let is_for_model = is_for_model(&request) && request.get_ref().check.is_none();
        let mut request = request.into_inner();
        if request.check.is_some() {
            // Nothing that the caller gives may bear on how a check ends.
            let v1::ExecRequest { workspace, timeout, output_budget, agent_id, check, .. } =
                request;
            request = v1::ExecRequest {
                workspace,
                timeout,
                output_budget,
                agent_id,
                check,
                ..Default::default()
            };
        }
        let id = uuid::Uuid::new_v4().as_fields().0;
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| {
            let workspace = data.workspace(&request.workspace);
            let budget = request.output_budget.unwrap_or(MAX_BUDGET);
            Arc::new(Bounded::new(workspace, format!("/tmp/{name}-{id:08x}"), budget))
        });
        let writer = |output: &Arc<Bounded>| {
            let output = output.clone();
            let runtime = Handle::current();
            Writer::new(
                Box::new(move |bytes| {
                    runtime.block_on(output.write(bytes));
                    Ok(())
                }),
                Stat::of(Kind::Pipe),
            )
        };
        let stdin = Reader::from_bytes(std::mem::take(&mut request.stdin));
        let left = CancellationToken::new();
        let _leaving = left.clone().drop_guard();
        let script = self.start(
            data,
            request,
            Streams {
                stdin,
                stdout: writer(&stdout),
                stderr: writer(&stderr),
                output_limit: self.options.max_output,
                is_for_model,
            },
            left,
        );
        let exit_code = exit_code(script).await?;
        let ((stdout, stdout_path), (stderr, stderr_path)) =
            tokio::join!(stdout.finish(), stderr.finish());
        Ok(Response::new(v1::ExecResponse { stdout, stderr, exit_code, stdout_path, stderr_path }))
    }

    async fn stream_exec(
        &self,
        request: Request<Streaming<v1::StreamExecRequest>>,
    ) -> Result<Response<Self::StreamExecStream>, Status> {
        let data = self.data_for(&request);
        let is_for_model = is_for_model(&request);
        let mut requests = request.into_inner();
        let Some(Received::Start(mut request)) =
            requests.message().await?.and_then(|first| first.event)
        else {
            return Err(to_status(Errno::Invalid.because("the first message must be `start`")));
        };
        if request.check.is_some() {
            return Err(to_status(Errno::Invalid.because("a check runs only through `Exec`")));
        }
        let (sender, mut events) = mpsc::channel(BACKLOG);
        let left = CancellationToken::new();
        let streams = Streams {
            stdin: received(
                std::mem::take(&mut request.stdin),
                if request.stdin_is_terminal { Kind::Device } else { Kind::Pipe },
                requests,
                sender.clone(),
                left.clone(),
            ),
            stdout: streamed(sender.clone(), Event::Stdout),
            stderr: streamed(sender, Event::Stderr),
            output_limit: u64::MAX,
            is_for_model,
        };
        let leaving = left.clone().drop_guard();
        let script = exit_code(self.start(data, request, streams, left));
        let replies = async_stream::stream! {
            let _leaving = leaving;
            let mut script = std::pin::pin!(script);
            let ended = loop {
                tokio::select! {
                    biased;
                    Some(event) = events.recv() => yield Ok(event),
                    ended = &mut script => break ended,
                }
            };
            while let Ok(event) = events.try_recv() {
                yield Ok(event);
            }
            yield ended.map(Event::ExitCode);
        };
        Ok(content::reply(
            replies
                .map(|event| event.map(|event| v1::StreamExecResponse { event: Some(event) }))
                .boxed(),
        ))
    }

    async fn list_commands(
        &self,
        request: Request<v1::ListCommandsRequest>,
    ) -> Result<Response<v1::ListCommandsResponse>, Status> {
        let data = self.data_for(&request);
        let workspace = &request.get_ref().workspace;
        data.check_access(&[Right::Exec], Some(workspace)).await.map_err(to_status)?;
        if request.get_ref().check_sandbox
            && let Some(refusal) = mirage_extensions::refusal().await
        {
            return Err(to_status(refusal));
        }
        let added = match workspace.as_str() {
            "" => Vec::new(),
            name => data.workspace(name).custom_commands().await.map_err(to_status)?,
        };
        let mut with_copies = Vec::new();
        if !added.is_empty() {
            // A caller that may not read the mount table is told what holds for most workspaces.
            let info = data.workspace(workspace).info().await;
            let mounts = info.map(|info| info.mounts).unwrap_or_default();
            for command in &added {
                if mirage_extensions::gets_copies(command, &mounts).await {
                    with_copies.push(command.name.as_str());
                }
            }
        }
        let commands =
            crate::commands::registry().iter().map(|it| (it.name, (it.summary, it.cost, false)));
        let added = added.iter().map(|it| (it.name.as_str(), (it.summary(), it.cost, true)));
        let mut by_name: std::collections::BTreeMap<&str, _> = commands.collect();
        by_name.extend(added);
        for name in mirage_shell::builtins() {
            let builtin = ("A builtin of the shell.", Cost::Cheap, false);
            let described = by_name.entry(name).or_insert(builtin);
            // A builtin hides an added command, which hides one of ours.
            if described.2 {
                *described = builtin;
            }
        }
        let describe = |(name, (summary, cost, custom)): (&str, (&str, Cost, bool))| v1::Command {
            name: name.to_owned(),
            summary: summary.to_owned(),
            cost: v1::Cost::from(cost).into(),
            custom,
            gets_copies: custom && with_copies.contains(&name),
        };
        Ok(Response::new(v1::ListCommandsResponse {
            commands: by_name.into_iter().map(describe).collect(),
        }))
    }
}
