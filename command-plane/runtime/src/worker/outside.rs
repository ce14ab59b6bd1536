//! The script's side: it starts a worker, answers its calls, and reads its output.

use std::{
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use mirage_types::Errno;
use serde::Serialize;
use tempfile::TempDir;

use super::{
    inside::may_start_workers,
    messages::{Answer, Call, Job, Order, Report, WORKER, send_with_bytes},
};
use crate::{
    Borrowed, Budget, Channel, Error, Inputs, Limit, Limits, Result, Slot, Source, Stop,
    budget::OUT_OF_MEMORY, note,
};

/// How often a script that waits for its worker looks whether it must stop.
const STOP_CHECK: Duration = Duration::from_millis(20);

/// A listing is sent in parts of this many entries.
const ENTRIES_AT_ONCE: usize = 1000;

/// A running worker. Dropping it kills it.
struct Worker {
    job: &'static Job,
    process: Child,
    channel: Channel,
    inputs: Arc<dyn Inputs>,
    /// The budget of the threads that answer its calls.
    calls: Budget,
    /// Its memory and its files, counted as the script's.
    usage: Vec<Slot>,
    ending: Option<Result<()>>,
    _scratch: Option<TempDir>,
    _job: Slot,
}

fn own_program() -> io::Result<PathBuf> {
    // This one is still there after an upgrade has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Starts `job` in a worker under this thread's budget, and gives its output.
pub fn start(
    job: &'static Job,
    request: &impl Serialize,
    inputs: Arc<dyn Inputs>,
) -> Result<Box<dyn Source>> {
    let cannot = |cause: &dyn std::fmt::Display| -> Error {
        Errno::Io.because(format_args!("cannot start {}: {cause}", job.name)).into()
    };
    let Some(budget) = Budget::current().filter(|_| may_start_workers()) else {
        return Err(cannot(&"this program does not call act_as_helper_if_asked"));
    };
    let slot = budget.take(Limit::Jobs, 1)?;
    let limits = Limits {
        memory: budget.limits().memory.saturating_sub(budget.memory_used()),
        scratch: budget.limits().scratch.saturating_sub(budget.scratch_used()),
        ..budget.limits().clone()
    };
    let request = serde_json::to_string(request).map_err(|error| cannot(&error))?;
    let order = Order { job: job.name.to_owned(), request, limits };
    // Most work needs no disk, so a machine without one is no fault yet.
    let scratch = TempDir::with_prefix("mirage-worker-").ok();
    let launch = || {
        let (channel, other_end) = Channel::pair()?;
        let mut command = Command::new(own_program()?);
        command.arg0(WORKER).env_clear().current_dir("/").process_group(0);
        // The allocator then asks for them, and `use_huge_pages` decides whether it gets any.
        command.env("MIMALLOC_ALLOW_THP", "1");
        command.envs(scratch.as_ref().map(|directory| ("TMPDIR", directory.path())));
        command.stdin(other_end).stdout(Stdio::null()).stderr(Stdio::null());
        Ok::<_, io::Error>((command.spawn()?, channel))
    };
    let (process, channel) = launch().map_err(|error| cannot(&error))?;
    let worker = Worker {
        job,
        process,
        channel,
        inputs,
        calls: budget.child(),
        usage: Vec::new(),
        ending: None,
        _scratch: scratch,
        _job: slot,
    };
    worker.channel.send(&order, &[]).map_err(|error| cannot(&error))?;
    Ok(Box::new(worker))
}

impl Worker {
    fn next_output(&mut self) -> Result<Option<Bytes>> {
        loop {
            Budget::check_current()?;
            self.calls.check()?;
            if !self.channel.is_ready(STOP_CHECK)? {
                continue;
            }
            let Ok((report, mut sockets)) = self.channel.receive() else {
                return Err(self.cause_of_death());
            };
            match report {
                Report::Output(length) => {
                    let bytes = self.channel.receive_bytes(length);
                    return Ok(Some(bytes.map_err(|_| self.cause_of_death())?.into()));
                }
                Report::Note(text) => note(text),
                Report::Usage { memory, scratch } => {
                    self.usage.clear();
                    self.usage.push(self.calls.outside_memory(memory)?);
                    self.usage.push(self.calls.scratch(scratch)?);
                }
                Report::Call(call) => {
                    let channel = Channel::from(sockets.pop().ok_or(Errno::TooManyFiles)?);
                    let inputs = self.inputs.clone();
                    if let Call::Borrow { .. } = call {
                        // A loan holds its thread until the worker ends, and the worker can do without one.
                        self.calls.spawn_if_spare(move || drop(answer(call, &*inputs, &channel)));
                    } else {
                        self.calls.spawn(move || answer(call, &*inputs, &channel))?;
                    }
                }
                Report::End(Ok(())) => return Ok(None),
                Report::End(Err(failure)) => {
                    return Err(failure.into_error(|limit| self.calls.exceeded(limit)));
                }
            }
        }
    }

    fn cause_of_death(&mut self) -> Error {
        // It has most likely ended already.
        self.process.kill().ok();
        if self.process.wait().is_ok_and(|status| status.code() == Some(OUT_OF_MEMORY)) {
            return self.calls.exceeded(Limit::Memory).into();
        }
        let name = self.job.name;
        Errno::Io.because(format_args!("{name} crashed: its input may be nested too deeply")).into()
    }
}

impl Source for Worker {
    fn next(&mut self) -> Result<Option<Bytes>> {
        if let Some(ending) = &self.ending {
            return ending.clone().map(|()| None);
        }
        let next = self.next_output();
        if !matches!(next, Ok(Some(_))) {
            self.ending = Some(next.clone().map(drop));
            self.process.kill().ok();
            self.usage.clear();
        }
        next
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.calls.stop(Stop::Cancelled);
        // Neither fails for a child of this process.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// Answers one call. If the worker hangs up, it has read all that it wants.
fn answer(call: Call, inputs: &dyn Inputs, channel: &Channel) -> Result<()> {
    let last = match send_parts(call, inputs, channel) {
        Ok(()) => Answer::End,
        Err(error) => Answer::Failed(error.into()),
    };
    Ok(channel.send(&last, &[])?)
}

fn send_parts(call: Call, inputs: &dyn Inputs, channel: &Channel) -> Result<()> {
    let mut input = match call {
        Call::Find { name } => return Ok(channel.send(&Answer::Found(inputs.find(&name)?), &[])?),
        Call::Below { name, max_depth } => {
            for entries in inputs.below(&name, max_depth)?.chunks(ENTRIES_AT_ONCE) {
                channel.send(&Answer::Entries(entries.to_vec()), &[])?;
            }
            return Ok(());
        }
        Call::Range { name, seen, range } => inputs.range(&name, seen.as_ref(), range)?,
        Call::Select { name, selection } => inputs.select(&name, selection)?,
        Call::Borrow { name, seen } => return pass_on_loan(inputs.borrow(&name, &seen)?, channel),
    };
    channel.send(&Answer::Opened(input.stat().clone()), &[])?;
    while let Some(bytes) = input.chunk()? {
        send_with_bytes(channel, &Answer::Bytes(bytes.len()), &bytes)?;
    }
    Ok(())
}

/// Gives the worker the descriptor of a loan, and keeps the loan until the worker is done with it.
fn pass_on_loan(borrowed: Option<Borrowed>, channel: &Channel) -> Result<()> {
    let Some(borrowed) = borrowed else { return Ok(()) };
    let lent = &borrowed.loan.file;
    channel.send(&Answer::Lent(lent.stamp), &[lent.file.as_fd()])?;
    let (taken, _) = channel.receive()?;
    borrowed.finish(taken)
}
