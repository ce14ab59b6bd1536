//! Running scripts.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_stream::try_stream;
use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use mirage_proto::{
    MAX_MESSAGE, content, given, time,
    v1::{
        self, exec_service_client::ExecServiceClient, stream_exec_request,
        stream_exec_response::Event as Sent,
    },
};
use mirage_types::{Errno, Result};
use tokio::sync::Notify;

use crate::{Workspace, input::InputFailure, link::failure};

/// A script, and how to run it.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Its text.
    pub text: Bytes,
    /// The session that it starts from and saves to.
    pub session: Option<String>,
    /// The directory to start in, if not the session's.
    pub cwd: Option<String>,
    /// Variables to export.
    pub environment: BTreeMap<String, String>,
    /// `$1` and so on. A user's text stays text here.
    pub args: Vec<Bytes>,
    /// How long it may run, if less than the server allows.
    pub timeout: Option<Duration>,
    /// Apply its changes only if it exits 0 and nobody changed its paths meanwhile.
    pub atomic: bool,
    /// Apply none of its changes, and add their diff to its output.
    pub dry_run: bool,
    /// A label for the agent that sent it.
    pub agent_id: Option<String>,
    /// Its streamed input is typed at a terminal, so that `rg PATTERN` does not wait for it.
    pub stdin_is_terminal: bool,
}

impl Script {
    /// This text, with no session and the default settings.
    pub fn new(text: impl Into<Bytes>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// What a script gave.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its standard output, within the budget.
    pub stdout: Bytes,
    /// Its standard error, within the budget.
    pub stderr: Bytes,
    /// Its exit code.
    pub exit_code: u8,
    /// If `stdout` was cut: the workspace's file that has all of it.
    pub stdout_path: Option<String>,
    /// If `stderr` was cut: the workspace's file that has all of it.
    pub stderr_path: Option<String>,
}

/// What a running script gives.
#[derive(Clone, Debug)]
pub enum Event {
    /// The next bytes of its standard output.
    Stdout(Bytes),
    /// The next bytes of its standard error.
    Stderr(Bytes),
    /// Its exit code, which comes last.
    Exit(u8),
}

impl Workspace {
    fn request(&self, script: Script) -> v1::ExecRequest {
        v1::ExecRequest {
            workspace: self.name.clone(),
            source: Some(v1::exec_request::Source::ScriptBytes(script.text)),
            session: script.session.unwrap_or_default(),
            cwd: script.cwd.unwrap_or_default(),
            environment: script.environment,
            args: script.args,
            timeout: script.timeout.map(time::span),
            atomic: script.atomic,
            dry_run: script.dry_run,
            agent_id: script.agent_id.unwrap_or_default(),
            stdin_is_terminal: script.stdin_is_terminal,
            ..v1::ExecRequest::default()
        }
    }

    /// Runs a script, and gives at most `output_budget` bytes of each output, or 1 MiB.
    pub async fn exec(
        &self,
        script: Script,
        stdin: impl Into<Bytes>,
        output_budget: Option<u64>,
    ) -> Result<Output> {
        let request =
            v1::ExecRequest { stdin: stdin.into(), output_budget, ..self.request(script) };
        self.send_exec(request).await
    }

    pub(crate) async fn send_exec(&self, request: v1::ExecRequest) -> Result<Output> {
        let mut service = ExecServiceClient::new(self.client.command()?.clone())
            .max_decoding_message_size(MAX_MESSAGE);
        let reply = service.exec(request).await.map_err(failure)?.into_inner();
        Ok(Output {
            stdout: reply.stdout,
            stderr: reply.stderr,
            exit_code: reply.exit_code as u8,
            stdout_path: given(reply.stdout_path),
            stderr_path: given(reply.stderr_path),
        })
    }

    /// Runs a script, and streams all of its output. `stdin` is left alone until the script reads it.
    /// Dropping the events stops the script. If `stdin` fails, the script stops when it has read that
    /// far, and the error comes in place of the exit code.
    pub async fn stream_exec(
        &self,
        script: Script,
        stdin: impl Stream<Item = Result<Bytes>> + Send + 'static,
    ) -> Result<BoxStream<'static, Result<Event>>> {
        let stdin_failure = InputFailure::default();
        let stdin = stdin_failure.watch(stdin);
        let stdin_wanted = Arc::new(Notify::new());
        let (requests, hang_up) = stream_requests(
            self.request(script),
            stdin,
            stdin_wanted.clone(),
            stdin_failure.clone(),
        );
        let mut service =
            ExecServiceClient::new(content::receiving(self.client.command()?.clone()));
        let response = service.stream_exec(requests).await.map_err(failure)?;
        let mut replies = content::receive(response).map_err(failure);
        // The call is cancelled only once both of its directions have let go of it.
        let hang_up = HangUp(hang_up);
        Ok(Box::pin(try_stream! {
            let _hang_up = hang_up;
            loop {
                let reply = replies.try_next().await?;
                let reply = reply.ok_or_else(|| Errno::Io.because("the script's exit code was lost"))?;
                match reply.event {
                    Some(Sent::Stdout(bytes)) => yield Event::Stdout(bytes),
                    Some(Sent::Stderr(bytes)) => yield Event::Stderr(bytes),
                    Some(Sent::WantsStdin(_)) => stdin_wanted.notify_one(),
                    Some(Sent::ExitCode(code)) => {
                        stdin_failure.check()?;
                        yield Event::Exit(code as u8);
                        break;
                    }
                    None => {}
                }
            }
        }))
    }
}

/// The messages of a streamed script, and a handle that ends them early.
///
/// The input follows the start only once it is `wanted`. If it is cut short, a last message says so,
/// since the script would otherwise take that for its end.
fn stream_requests(
    start: v1::ExecRequest,
    stdin: impl Stream<Item = Bytes> + Send + 'static,
    wanted: Arc<Notify>,
    stdin_failure: InputFailure,
) -> (BoxStream<'static, v1::StreamExecRequest>, stream::AbortHandle) {
    let start = stream::iter([stream_exec_request::Event::Start(start)]);
    let input = stream::once(async move {
        wanted.notified().await;
        stdin.map(stream_exec_request::Event::Stdin)
    });
    let (events, hang_up) = stream::abortable(start.chain(input.flatten()));
    let watched = hang_up.clone();
    let last = stream::once(async move {
        let is_lost = watched.is_aborted() || stdin_failure.check().is_err();
        stream::iter(is_lost.then_some(stream_exec_request::Event::StdinLost(true)))
    });
    let events = events.chain(last.flatten());
    let requests = events.map(|event| v1::StreamExecRequest { event: Some(event) });
    (requests.boxed(), hang_up)
}

/// Ends a script's requests when it is dropped.
struct HangUp(stream::AbortHandle);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.abort();
    }
}
