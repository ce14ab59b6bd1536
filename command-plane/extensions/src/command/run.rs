//! One run of an added command.

use std::{path::PathBuf, sync::Arc, time::Duration};

use mirage_runtime::{Added, Budget, Error, Files, Limit, Result, Stop};
use mirage_types::{
    CustomCommand, CustomView, DEFAULT_MAX_FILE_SIZE, Printable, Runner, SecretSource,
};

use super::{layout::Layout, remote, staging::stage};
use crate::{local::Run, provider::Origin};

/// The exit status of a command that succeeded, but one of whose changes was refused.
const NOT_STAGED: u8 = 1;

/// The commands of one script in a workspace. No program among them can read `private`, or the
/// secrets of the workspace's providers.
pub fn runnable(
    commands: Vec<CustomCommand>,
    views: &[CustomView],
    origin: Origin,
    mut private: Vec<PathBuf>,
) -> Vec<Added> {
    let providers = commands.iter().filter_map(|command| match &command.runner {
        Some(Runner::Provider(endpoint)) => Some(endpoint),
        _ => None,
    });
    for endpoint in providers.chain(views.iter().filter_map(|view| view.provider.as_ref())) {
        private.extend(endpoint.client_key.clone());
        if let Some(SecretSource::File { file }) = &endpoint.secret {
            private.push(file.into());
        }
    }
    let run = Arc::new(
        move |command: &CustomCommand, args: &[Vec<u8>], files: &Files, budget: &Budget| {
            run(command, args, files, (&origin, &private), budget)
        },
    );
    commands.into_iter().map(|it| Added { definition: it.into(), run: run.clone() }).collect()
}

fn run(
    command: &CustomCommand,
    args: &[Vec<u8>],
    files: &Files,
    (origin, private): (&Origin, &[PathBuf]),
    budget: &Budget,
) -> Result<u8> {
    let runner = command.runner.as_ref().ok_or_else(|| Error::fatal("it has no program"))?;
    // If a warning cannot be written, the status still tells.
    let warn = |text: String| {
        drop(files.descriptors.writer(2).write(format!("{}: {text}\n", command.name)))
    };
    let max_file_size = command.max_file_size.unwrap_or(DEFAULT_MAX_FILE_SIZE);
    let mut layout = Layout::plan(args, files, max_file_size)?;
    for path in &layout.left_out {
        warn(format!("{}: left out: only files and directories are copied", Printable(path)));
    }
    let inputs = Arc::new(layout.copy(files, matches!(runner, Runner::Provider(_)), budget)?);
    let part = budget.child();
    let time = command.timeout.unwrap_or(Duration::MAX);
    let late = Stop::Limit(Limit::Timeout, time.as_secs());
    let ran = part.with_alarm(time, late, || match runner {
        Runner::Program(program) => {
            let arguments = &layout.arguments;
            let cwd = &layout.cwd;
            let scratch = &inputs;
            let run = Run { program, arguments, cwd, scratch, max_file_size, private };
            Ok((run.run(&files.descriptors, &part)?, inputs.changes(&part)?, None))
        }
        Runner::Provider(endpoint) => {
            let start = remote::start(&command.name, &layout, origin, time.min(budget.time_left()));
            let answer = remote::call(endpoint, start, &inputs, &files.descriptors, &part)?;
            Ok((answer.status, answer.changes, Some((answer.outputs, answer.slots))))
        }
    });
    let (status, changes, outputs) = match ran {
        Err(Error::Stop(why)) if why == late && budget.check().is_ok() => {
            warn(format!("stopped after its timeout of {} s", time.as_secs_f64()));
            return Ok(why.status());
        }
        ran => ran?,
    };
    let scratch = outputs.as_ref().map_or(&*inputs, |(outputs, _)| outputs);
    let is_whole = stage(&changes, &layout, scratch, files, warn)?;
    Ok(if status == 0 && !is_whole { NOT_STAGED } else { status })
}
