//! One run of an added command.

use std::{path::PathBuf, sync::Arc, time::Duration};

use mirage_runtime::{Added, Budget, Error, Limit, Process, Result, Stop};
use mirage_types::{CustomCommand, DEFAULT_MAX_FILE_SIZE, MountInfo, Printable, Runner};

use super::{layout::Layout, remote, staging::stage};
use crate::{Sandboxes, local::Run, provider::Origin, sandbox};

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
    commands.into_iter().map(|it| Added { definition: it.into(), runner: runner.clone() }).collect()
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

/// Runs `work` within a command's timeout. With `Err`, it has been stopped and that is the status.
fn in_time<T>(
    command: &CustomCommand,
    process: &Process<'_>,
    work: impl FnOnce(&Budget) -> Result<T>,
) -> Result<Result<T, u8>> {
    let part = process.budget.child();
    let time = command.timeout.unwrap_or(Duration::MAX);
    let late = Stop::Limit(Limit::Timeout, time.as_secs());
    match part.with_alarm(time, late, || work(&part)) {
        Err(Error::Stop(why)) if why == late && process.budget.check().is_ok() => {
            warn(
                command,
                process,
                &format!("stopped after its timeout of {} s", time.as_secs_f64()),
            );
            Ok(Err(why.status()))
        }
        ran => ran.map(Ok),
    }
}

impl mirage_runtime::Runner for Commands {
    fn run(&self, command: &CustomCommand, process: &Process<'_>) -> Result<u8> {
        match command.runner.as_ref().ok_or_else(|| Error::fatal("it has no program"))? {
            Runner::Program(program) if !self.gets_copies(command, process.budget) => {
                let (Ok(status) | Err(status)) = in_time(command, process, |budget| {
                    self.sandboxes.run_added(program, &Process { budget, ..process.clone() })
                })?;
                Ok(status)
            }
            runner => self.run_on_copies(command, runner, process),
        }
    }

    fn gets_copies(&self, command: &CustomCommand, budget: &Budget) -> bool {
        budget.wait(Box::pin(gets_copies(command, &self.mounts))).unwrap_or(true)
    }
}

impl Commands {
    fn run_on_copies(
        &self,
        command: &CustomCommand,
        runner: &Runner,
        process: &Process<'_>,
    ) -> Result<u8> {
        let Process { files, budget, .. } = *process;
        let max_file_size = command.max_file_size.unwrap_or(DEFAULT_MAX_FILE_SIZE);
        let mut layout = Layout::plan(process, max_file_size)?;
        let inputs = Arc::new(layout.copy(files, matches!(runner, Runner::Provider(_)), budget)?);
        for (path, why) in &layout.left_out {
            warn(command, process, &format!("{}: left out: {why}", Printable(path)));
        }
        let ran = in_time(command, process, |part| match runner {
            Runner::Program(program) => {
                let run = Run {
                    program,
                    arguments: &layout.arguments,
                    environment: &layout.environment,
                    cwd: &layout.cwd,
                    scratch: &inputs,
                    max_file_size,
                    private: &self.private,
                };
                Ok((
                    run.run(&files.descriptors, part)?,
                    inputs.changes(program.unconfined, part)?,
                    None,
                ))
            }
            Runner::Provider(endpoint) => {
                let time = command.timeout.unwrap_or(Duration::MAX).min(budget.time_left());
                let start = remote::start(&command.name, &layout, &self.origin, time);
                let answer = remote::call(endpoint, start, &inputs, &files.descriptors, part)?;
                Ok((answer.status, answer.changes, Some((answer.outputs, answer.slots))))
            }
        })?;
        let (status, changes, outputs) = match ran {
            Ok(ran) => ran,
            Err(status) => return Ok(status),
        };
        let scratch = outputs.as_ref().map_or(&*inputs, |(outputs, _)| outputs);
        let is_whole =
            stage(&changes, &layout, scratch, files, |text| warn(command, process, &text))?;
        Ok(if status == 0 && !is_whole { NOT_STAGED } else { status })
    }
}
