//! One run of an added command.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use mirage_runtime::{Added, Budget, Error, Limit, Process, Result, Stop};
use mirage_types::{
    CustomCommand, DEFAULT_MAX_FILE_SIZE, LocalProgram, MountInfo, Printable, ProviderEndpoint,
    Runner,
};

use super::{
    layout::{Layout, LeftOut, Recipient},
    remote::{self, Answer},
    staging::stage,
};
use crate::{
    Sandboxes,
    local::{Change, Run, Scratch},
    provider::Origin,
    sandbox,
};

/// The exit status of a command that succeeded, but one of whose changes was refused.
const NOT_STAGED: u8 = 1;

/// Whether a command gets copies. Only a confined program of this machine can see the workspace itself.
pub async fn gets_copies(command: &CustomCommand, mounts: &[MountInfo]) -> bool {
    let is_confined =
        matches!(&command.runner, Some(Runner::Program(program)) if !program.unconfined);
    let prefixes = mounts.iter().map(|mount| mount.prefix.as_str());
    !is_confined || sandbox::check_prefixes(prefixes).is_err() || sandbox::refusal().await.is_some()
}

/// The commands of one script. No program among them can read `private`.
pub fn runnable(
    commands: Vec<CustomCommand>,
    sandboxes: Arc<Sandboxes>,
    mounts: Vec<MountInfo>,
    origin: Origin,
    private: Vec<PathBuf>,
) -> Vec<Added> {
    let runner = Arc::new(Commands { sandboxes, mounts, origin, private });
    let added =
        |command: CustomCommand| Added { definition: command.into(), runner: runner.clone() };
    commands.into_iter().map(added).collect()
}

struct Commands {
    sandboxes: Arc<Sandboxes>,
    mounts: Vec<MountInfo>,
    origin: Origin,
    private: Vec<PathBuf>,
}

/// If a warning cannot be written, the status still tells.
fn warn(command: &CustomCommand, process: &Process<'_>, text: &str) {
    drop(process.files.descriptors.writer(2).write(format!("{}: {text}\n", command.name)));
}

/// How a piece of work that ran under a command's timeout ended.
enum Timed<T> {
    Finished(T),
    /// It was stopped, and the command has this exit status.
    TimedOut(u8),
}

/// Runs `work` within a command's timeout.
fn within_timeout<T>(
    command: &CustomCommand,
    process: &Process<'_>,
    work: impl FnOnce(&Budget) -> Result<T>,
) -> Result<Timed<T>> {
    let budget = process.budget.child();
    let timeout = command.timeout.unwrap_or(Duration::MAX);
    let timed_out = Stop::Limit(Limit::Timeout, timeout.as_secs());
    match budget.with_alarm(timeout, timed_out, || work(&budget)) {
        Ok(result) => Ok(Timed::Finished(result)),
        // The script's own timeout stops more than this command.
        Err(Error::Stop(why)) if why == timed_out && process.budget.check().is_ok() => {
            let seconds = timeout.as_secs_f64();
            warn(command, process, &format!("stopped after its timeout of {seconds} s"));
            Ok(Timed::TimedOut(why.status()))
        }
        Err(error) => Err(error),
    }
}

impl mirage_runtime::Runner for Commands {
    fn run(&self, command: &CustomCommand, process: &Process<'_>) -> Result<u8> {
        let runner = command.runner.as_ref().ok_or_else(|| Error::fatal("it has no program"))?;
        match runner {
            Runner::Program(program) if !self.gets_copies(command, process.budget) => {
                self.run_in_sandbox(command, program, process)
            }
            Runner::Program(program) => self.run_on_copies(command, program, process),
            Runner::Provider(endpoint) => self.run_at_provider(command, endpoint, process),
        }
    }

    fn gets_copies(&self, command: &CustomCommand, budget: &Budget) -> bool {
        budget.wait(Box::pin(gets_copies(command, &self.mounts))).unwrap_or(true)
    }
}

/// The copies of a command's files. The directory is removed before the layout gives back its disk space.
struct Copies {
    scratch: Arc<Scratch>,
    layout: Layout,
}

/// Copies a command's files, and warns of those that are left out.
fn copy_inputs(
    command: &CustomCommand,
    process: &Process<'_>,
    recipient: Recipient,
) -> Result<Copies> {
    let max_file_size = command.max_file_size.unwrap_or(DEFAULT_MAX_FILE_SIZE);
    let mut layout = Layout::plan(process, max_file_size)?;
    let scratch = Arc::new(layout.copy(process.files, recipient, process.budget)?);
    for LeftOut { path, reason } in &layout.left_out {
        warn(command, process, &format!("{}: left out: {reason}", Printable(path)));
    }
    Ok(Copies { scratch, layout })
}

/// What a command has done.
struct Outcome<'a> {
    status: u8,
    changes: &'a BTreeMap<String, Change>,
    /// Where the content of the changed files is.
    outputs: &'a Scratch,
}

/// Stages a command's changes, and gives its exit status.
fn stage_outcome(
    command: &CustomCommand,
    process: &Process<'_>,
    layout: &Layout,
    outcome: &Outcome<'_>,
) -> Result<u8> {
    let warn = |text: String| warn(command, process, &text);
    let is_all_staged = stage(outcome.changes, layout, outcome.outputs, process.files, warn)?;
    Ok(if outcome.status == 0 && !is_all_staged { NOT_STAGED } else { outcome.status })
}

impl Commands {
    fn run_in_sandbox(
        &self,
        command: &CustomCommand,
        program: &LocalProgram,
        process: &Process<'_>,
    ) -> Result<u8> {
        let ran = within_timeout(command, process, |budget| {
            self.sandboxes.run_added(program, &Process { budget, ..process.clone() })
        })?;
        match ran {
            Timed::Finished(status) | Timed::TimedOut(status) => Ok(status),
        }
    }

    fn run_on_copies(
        &self,
        command: &CustomCommand,
        program: &LocalProgram,
        process: &Process<'_>,
    ) -> Result<u8> {
        let copies = copy_inputs(command, process, Recipient::LocalProgram)?;
        let Copies { scratch, layout } = &copies;
        let run = Run {
            program,
            arguments: &layout.arguments,
            environment: &layout.environment,
            cwd: &layout.cwd,
            scratch,
            max_file_size: layout.max_file_size,
            private: &self.private,
        };
        let ran = within_timeout(command, process, |budget| {
            let status = run.run(&process.files.descriptors, budget)?;
            let changes = scratch.changes(program.unconfined, budget)?;
            Ok((status, changes))
        })?;
        match ran {
            Timed::TimedOut(status) => Ok(status),
            Timed::Finished((status, changes)) => {
                let outcome = Outcome { status, changes: &changes, outputs: scratch };
                stage_outcome(command, process, layout, &outcome)
            }
        }
    }

    fn run_at_provider(
        &self,
        command: &CustomCommand,
        endpoint: &ProviderEndpoint,
        process: &Process<'_>,
    ) -> Result<u8> {
        let copies = copy_inputs(command, process, Recipient::Provider)?;
        let Copies { scratch, layout } = &copies;
        let ran = within_timeout(command, process, |budget| {
            let timeout = command.timeout.unwrap_or(Duration::MAX).min(process.budget.time_left());
            let start = remote::start(&command.name, layout, &self.origin, timeout);
            remote::call(endpoint, start, scratch, &process.files.descriptors, budget)
        })?;
        match &ran {
            Timed::TimedOut(status) => Ok(*status),
            Timed::Finished(Answer { status, changes, outputs, .. }) => {
                let outcome = Outcome { status: *status, changes, outputs };
                stage_outcome(command, process, layout, &outcome)
            }
        }
    }
}
