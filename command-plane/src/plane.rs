//! Running one script, from the opening call to the data plane to the closing one.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use futures::TryStreamExt;
use mirage_extensions::{Origin, Provided, runnable};
use mirage_proto::{given, time, v1};
use mirage_runtime::{Budget, Descriptors, FileSystem, Files, Limit, Reader, Stop, Writer};
use mirage_sdk::{Client, Frame, Report};
use mirage_shell::{Invocation, Outcome};
use mirage_types::{Errno, Result};
use mirage_views::Viewed;
use tokio::{runtime::Handle, sync::oneshot, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{Options, files::Remote, oversight};

/// A command plane. It needs Tokio's multi-threaded runtime, and its process must allocate through
/// [`mirage_runtime::Metered`] for the limits on memory to hold. Clones are the same plane.
#[derive(Clone)]
pub struct CommandPlane {
    data: Client,
    pub(crate) options: Arc<Options>,
    scripts: TaskTracker,
}

/// A script's standard streams.
pub(crate) struct Streams {
    pub(crate) stdin: Reader,
    pub(crate) stdout: Writer,
    pub(crate) stderr: Writer,
}

impl CommandPlane {
    /// A command plane that calls the data plane through `data`.
    pub fn new(data: Client, options: Options) -> Self {
        mirage_runtime::set_process_memory(options.max_total_memory);
        Self { data, options: Arc::new(options), scripts: TaskTracker::new() }
    }

    /// The data plane, called with the credential and the tool marks of a request. There is no other
    /// way to reach it.
    pub(crate) fn data_for<T>(&self, request: &tonic::Request<T>) -> Client {
        self.data.forwarding(request.metadata().as_ref())
    }

    /// Waits until every script has ended, those whose callers have left included.
    pub async fn drain(&self) {
        self.scripts.close();
        self.scripts.wait().await;
    }

    /// Runs a script to its exit code. It is a task of its own, so that it is closed properly even
    /// when its caller leaves, which `left` tells.
    pub(crate) fn start(
        &self,
        data: Client,
        request: v1::ExecRequest,
        streams: Streams,
        left: CancellationToken,
    ) -> JoinHandle<Result<u8>> {
        let plane = self.clone();
        self.scripts
            .spawn(async move { plane.run(data, request, streams, left).await }.in_current_span())
    }

    /// A script's files, and the same with the added views if there are any.
    fn files_of(&self, frame: &mut Frame) -> (Arc<Remote>, Option<Provided>) {
        let (info, views) = (frame.info.clone(), std::mem::take(&mut frame.views));
        let origin =
            || Origin { tenant: frame.info.tenant.clone(), workspace: frame.info.id.clone() };
        let commands = match std::mem::take(&mut frame.commands) {
            none if none.is_empty() => Vec::new(),
            all => runnable(
                all,
                &views,
                origin(),
                [&*frame.private_paths, &self.options.private].concat(),
            ),
        };
        let has_views = !views.is_empty();
        let files = Arc::new(Remote::new(frame.workspace.clone(), info, commands, views));
        (files.clone(), has_views.then(|| Provided::new(files, origin())))
    }

    async fn run(
        &self,
        data: Client,
        request: v1::ExecRequest,
        streams: Streams,
        left: CancellationToken,
    ) -> Result<u8> {
        let limits = self.options.limits(time::duration(request.timeout)?);
        let budget =
            Budget::new(limits, Handle::current()).map_err(|why| Errno::Again.because(why))?;
        let (session, dry_run) = (given(request.session.clone()), request.dry_run);
        let (keeps_session, isolated) = (session.is_some(), request.atomic || dry_run);
        tracing::info!(workspace = request.workspace, session, agent = request.agent_id, "exec");
        let script = match &request.source {
            Some(v1::exec_request::Source::Script(text)) => text.as_bytes(),
            Some(v1::exec_request::Source::ScriptBytes(bytes)) => bytes,
            None => &[],
        };
        let mut frame = data
            .workspace(&request.workspace)
            .begin(session, isolated, budget.limits().timeout, script, &request.agent_id)
            .await?;
        let output_size = Arc::new(AtomicU64::new(0));
        let streams = Streams {
            stdout: oversight::measured(streams.stdout, &output_size),
            stderr: oversight::measured(streams.stderr, &output_size),
            ..streams
        };
        let (stdout, stderr) = (streams.stdout.clone(), streams.stderr.clone());
        let (files, provided) = self.files_of(&mut frame);
        let seen: Arc<dyn FileSystem> = match &provided {
            Some(provided) => Arc::new(provided.clone()),
            None => files.clone(),
        };
        let (ran, cancelled) = {
            let mut running =
                std::pin::pin!(interpret(request, &frame, seen, streams, &budget, &left));
            tokio::select! {
                biased;
                ran = &mut running => (ran, false),
                () = oversight::cancellation(&frame) => {
                    left.cancel();
                    (running.await, true)
                }
            }
        };
        let mut failures = files.close_all().await;
        failures.extend(provided.iter().flat_map(Provided::unreported));
        let mut notes: Vec<String> =
            failures.iter().map(|error| format!("write error: {error}")).collect();
        let size = |outcome: &Outcome| {
            outcome.session.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum::<u64>()
        };
        let too_large = Stop::Limit(Limit::Session, self.options.max_session);
        let (mut status, session) = match ran {
            Some(Ok(outcome)) if !keeps_session => (outcome.status, None),
            Some(Ok(outcome)) if size(&outcome) <= self.options.max_session => {
                (outcome.status, Some(outcome.session))
            }
            Some(stopped) => {
                let why = stopped.err().unwrap_or(too_large);
                notes.push(why.to_string());
                (why.status(), None)
            }
            None => {
                notes.push("internal error".to_owned());
                (1, None)
            }
        };
        if dry_run && let Err(error) = print_diff(&frame, &stdout).await {
            notes.push(format!("no diff: {error}"));
        }
        status = status.max(u8::from(!notes.is_empty()));
        frame.report = Report {
            exit_code: status,
            commands: budget.tally().counts(),
            output_size: output_size.load(Relaxed),
            cancelled,
        };
        match frame.end(status == 0 && !dry_run, session).await {
            Ok(contested) if contested.is_empty() => {}
            Ok(contested) => notes.push(format!(
                "not saved to the session, as another call set it first: {}",
                contested.join(", ")
            )),
            Err(error) => {
                notes.push(error.to_string());
                status = status.max(1);
            }
        }
        for note in notes {
            // If the caller has left, there is nobody to tell.
            let _ = tokio::task::block_in_place(|| stderr.write(format!("mirage: {note}\n")));
        }
        Ok(status)
    }
}

/// Runs the shell on a thread of its own. `None` is a panic.
async fn interpret(
    request: v1::ExecRequest,
    frame: &Frame,
    files: Arc<dyn FileSystem>,
    streams: Streams,
    budget: &Budget,
    left: &CancellationToken,
) -> Option<Result<Outcome, Stop>> {
    let invocation = Invocation {
        script: match request.source {
            Some(v1::exec_request::Source::Script(text)) => text.into(),
            Some(v1::exec_request::Source::ScriptBytes(bytes)) => bytes.into(),
            None => Vec::new(),
        },
        files: Files::new(
            Arc::new(Viewed::new(files)),
            Descriptors::standard(streams.stdin, streams.stdout, streams.stderr),
        ),
        budget: budget.clone(),
        commands: crate::commands::registry(),
        session: frame.session.clone(),
        cwd: given(request.cwd),
        environment: request
            .environment
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        args: request.args.into_iter().map(Into::into).collect(),
    };
    let (sender, mut outcome) = oneshot::channel();
    let work = move || {
        // The receiver is kept until this is sent.
        let _ = sender.send(mirage_shell::run(invocation));
        Ok(())
    };
    if let Err(why) = budget.spawn(work) {
        return Some(Err(why));
    }
    let ended = left.run_until_cancelled(&mut outcome).await;
    // Whatever the script has left running stops with it.
    budget.stop(Stop::Cancelled);
    match ended {
        Some(ended) => ended.ok(),
        None => outcome.await.ok().map(|_| Err(Stop::Cancelled)),
    }
}

async fn print_diff(frame: &Frame, stdout: &Writer) -> mirage_runtime::Result<()> {
    let mut pieces = frame.workspace.diff(Vec::new()).await?;
    while let Some(piece) = pieces.try_next().await? {
        tokio::task::block_in_place(|| stdout.write(piece.patch))?;
    }
    Ok(())
}
