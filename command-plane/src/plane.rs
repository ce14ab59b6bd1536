//! Running one script, from the opening call to the data plane to the closing one.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use futures::TryStreamExt;
use mirage_extensions::Provided;
use mirage_proto::{given, time, v1};
use mirage_runtime::{Budget, Descriptors, FileSystem, Files, Limit, Reader, Stop, Viewed, Writer};
use mirage_sdk::{Beginning, Client, ExecGuard, Report, SessionState};
use mirage_shell::{Invocation, Outcome};
use mirage_transport::Services;
use mirage_types::{CustomView, Errno, Result, WorkspaceInfo};
use mirage_views::BuiltInViews;
use tokio::{runtime::Handle, sync::oneshot, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{Options, caller_output, equipment::Equipment, oversight};

/// A command plane. It needs Tokio's multi-threaded runtime, and its process must allocate through
/// [`mirage_runtime::Metered`] for the limits on memory to hold. Clones are the same plane.
#[derive(Clone)]
pub struct CommandPlane {
    data: Client,
    pub(crate) options: Arc<Options>,
    scripts: TaskTracker,
    /// The workspace and the added views of the one script that it serves, which may not ask for those.
    pub(crate) script: Option<Arc<(WorkspaceInfo, Vec<CustomView>)>>,
}

/// A script's standard streams.
pub(crate) struct Streams {
    pub(crate) stdin: Reader,
    pub(crate) stdout: Writer,
    pub(crate) stderr: Writer,
    /// The most bytes that each output takes.
    pub(crate) output_limit: u64,
    /// They lead to a model.
    pub(crate) is_for_model: bool,
}

/// How a script has ended.
struct Ending {
    status: u8,
    /// The session to save.
    session: Option<SessionState>,
    /// What Mirage has to tell the caller.
    notes: Vec<String>,
}

impl CommandPlane {
    /// A command plane that calls the data plane through `data`.
    pub fn new(data: Client, options: Options) -> Self {
        mirage_runtime::set_process_memory(options.max_total_memory);
        Self { data, options: Arc::new(options), scripts: TaskTracker::new(), script: None }
    }

    /// The data plane, called with the credential and the tool marks of a request. There is no other
    /// way to reach it.
    pub(crate) fn data_for<T>(&self, request: &tonic::Request<T>) -> Client {
        self.data.forwarding(request.metadata().as_ref())
    }

    /// Both planes, called in the same way. This one is reached without a socket.
    pub(crate) fn planes_for<T>(&self, request: &tonic::Request<T>) -> Client {
        let own = self.add_to(Services::default()).link();
        Client::new(self.data.clone().into_link(), Some(own))
            .forwarding(request.metadata().as_ref())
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

    /// The plane as it serves one script's sandboxes: with that script's marks on every call.
    pub(crate) fn for_script(&self, frame: &ExecGuard) -> Self {
        let script = Some(Arc::new((frame.info.clone(), frame.views.clone())));
        Self { data: frame.workspace.client().clone(), script, ..self.clone() }
    }

    /// What comes of a run of the shell. `None` is a panic.
    fn ending(&self, ran: Option<Result<Outcome, Stop>>, keeps_session: bool) -> Ending {
        let stopped = |why: Stop| Ending {
            status: why.status(),
            session: None,
            notes: vec![why.to_string()],
        };
        let Outcome { status, session } = match ran {
            Some(Ok(outcome)) => outcome,
            Some(Err(why)) => return stopped(why),
            None => {
                return Ending { status: 1, session: None, notes: vec!["internal error".into()] };
            }
        };
        let size: usize = session.iter().map(|(key, value)| key.len() + value.len()).sum();
        if keeps_session && size as u64 > self.options.max_session {
            return stopped(Stop::Limit(Limit::Session, self.options.max_session));
        }
        Ending { status, session: keeps_session.then_some(session), notes: Vec::new() }
    }

    async fn run(
        &self,
        data: Client,
        mut request: v1::ExecRequest,
        streams: Streams,
        left: CancellationToken,
    ) -> Result<u8> {
        let check = request.check.take();
        let is_check = check.is_some();
        let limits = self.options.limits(time::duration(request.timeout)?);
        let budget =
            Budget::new(limits, Handle::current()).map_err(|why| Errno::Again.because(why))?;
        let session = given(request.session.clone());
        let dry_run = request.dry_run;
        let keeps_session = session.is_some();
        let isolated = request.atomic || dry_run;
        tracing::info!(workspace = request.workspace, session, agent = request.agent_id, "exec");
        let script = match &request.source {
            Some(v1::exec_request::Source::Script(text)) => text.as_bytes(),
            Some(v1::exec_request::Source::ScriptBytes(bytes)) => bytes,
            None => &[],
        };
        let timeout = budget.limits().timeout;
        let beginning =
            Beginning { session, isolated, timeout, script, label: &request.agent_id, check };
        let mut frame = data.workspace(&request.workspace).begin(beginning).await?;
        if is_check {
            request.source = Some(v1::exec_request::Source::Script(frame.check_script.clone()));
        }
        budget.set_tenant(&frame.info.tenant);
        let Equipment { files, queue, provided, sandboxes } =
            self.equip(&mut frame, &budget, isolated || is_check);
        let caller_stderr = streams.stderr.clone();
        let (stdout, stdout_size) =
            caller_output::wrap(&streams.stdout, &queue, streams.output_limit);
        let (stderr, stderr_size) =
            caller_output::wrap(&streams.stderr, &queue, streams.output_limit);
        let streams = Streams { stdout: stdout.clone(), stderr, ..streams };
        let (ran, cancelled) = {
            let mut running =
                std::pin::pin!(interpret(request, &frame, files, streams, &budget, &left));
            tokio::select! {
                biased;
                ran = &mut running => (ran, false),
                () = oversight::cancellation(&frame) => {
                    left.cancel();
                    (running.await, true)
                }
            }
        };
        // What the caller is told of, though the script has not failed by it.
        let mut remarks = budget.take_all_notes();
        if let Some(sandboxes) = sandboxes {
            remarks.extend(sandboxes.finish().await);
        }
        let Ending { mut status, session, mut notes } = match queue.finish().await {
            Some(error) => {
                let notes = vec![format!("{}: {error}", Stop::NotStored)];
                Ending { status: Stop::NotStored.status(), session: None, notes }
            }
            None => self.ending(ran, keeps_session),
        };
        let mut failures = queue.take_unreported();
        failures.extend(provided.iter().flat_map(Provided::unreported));
        notes.splice(..0, failures.iter().map(|error| format!("write error: {error}")));
        if dry_run && let Err(error) = print_diff(&frame, &stdout).await {
            notes.push(format!("no diff: {error}"));
        }
        status = status.max(u8::from(!notes.is_empty()));
        frame.report = Report {
            exit_code: status,
            commands: budget.tally().counts(),
            output_size: stdout_size.load(Relaxed) + stderr_size.load(Relaxed),
            cancelled,
            has_passed: is_check && status == 0 && !left.is_cancelled(),
        };
        match frame.end(status == 0 && !dry_run && !is_check, session).await {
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
        queue.output_down_to(0).await;
        for note in notes.into_iter().chain(remarks) {
            // If the caller has left, there is nobody to tell.
            let _ =
                tokio::task::block_in_place(|| caller_stderr.write(format!("mirage: {note}\n")));
        }
        Ok(status)
    }
}

/// Runs the shell on a thread of its own. `None` is a panic.
async fn interpret(
    request: v1::ExecRequest,
    frame: &ExecGuard,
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
            Arc::new(Viewed(BuiltInViews::new(files))),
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
        is_for_model: streams.is_for_model,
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

async fn print_diff(frame: &ExecGuard, stdout: &Writer) -> mirage_runtime::Result<()> {
    let mut pieces = frame.workspace.diff(Vec::new()).await?;
    while let Some(piece) = pieces.try_next().await? {
        tokio::task::block_in_place(|| stdout.write(piece.patch))?;
    }
    Ok(())
}
