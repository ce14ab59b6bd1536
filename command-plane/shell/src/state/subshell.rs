//! The life of a shell's process: how it is forked, runs and ends.

use std::sync::Arc;

use mirage_runtime::{Error, Stop};

use super::machine::ThreadGuard;
use super::process::KILL;
use super::{EXIT, Flow, Process, Run, Shell, Title};

impl Shell {
    /// A subshell, which must then be given to [`Shell::live`] or [`Shell::spawn`].
    pub fn fork(&self) -> Self {
        let process = self.machine.start(&self.budget, self.process.id);
        let traps = self.traps.for_subshell(self.options);
        process.handle(traps.handled());
        let mut child = self.clone();
        child.budget = process.budget.clone();
        child.process = process;
        child.traps = traps;
        child.subshells = self.subshells + 1;
        child.forked = true;
        child.substitutions.clear();
        child.random.set((fastrand::u32(..), 0));
        child
    }

    /// Runs all of a process's life on this thread, and gives its exit status.
    pub fn live(&mut self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Result<u8, Stop> {
        let process = Arc::clone(&self.process);
        let mut result = process.budget.enter(|| {
            let mut result = self.nest(work);
            if result.is_ok()
                && let Err(flow) = self.poll()
            {
                result = Err(flow);
            }
            let status = final_status(result)?;
            self.wind_up(status)
        });
        if let Err(Stop::Signal(number)) = result
            && self.machine.budget.check().is_ok()
        {
            result = self.end_by_signal(number);
            // If the signal went to a process above this one, that must stop too.
            if let Err(why) = process.parent_budget.check() {
                result = Err(why);
            }
        }
        self.files.drop_descriptors();
        self.machine.end(&process, result.unwrap_or_else(Stop::status));
        result
    }

    /// Runs the traps of a process that a signal has stopped. One for the signal itself is left only
    /// if the signal went to something above it, as from `timeout`.
    fn end_by_signal(&mut self, signal: u8) -> Result<u8, Stop> {
        let status = Stop::Signal(signal).status();
        self.budget = self.machine.budget.child();
        self.budget.clone().enter(|| {
            if signal == KILL {
                self.traps.set(EXIT, None);
            } else if let Err(Flow::Stop(why)) = self.run_trap(signal) {
                return Err(why);
            }
            self.wind_up(status)?;
            Ok(status)
        })
    }

    /// Runs a child on this thread, and tells if a signal ended it.
    pub fn attend(&self, mut child: Self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Run<u8> {
        let status = child.live(work)?;
        self.report_signal(&child.process);
        Ok(status)
    }

    fn report_signal(&self, child: &Process) {
        if let Some(message) = child.signal_message() {
            self.print_error(message + "\n");
        }
    }

    /// Runs the exit trap and closes every descriptor.
    fn wind_up(&mut self, mut status: u8) -> Result<u8, Stop> {
        self.status = status;
        if let jump @ Err(Flow::Exit(_) | Flow::Fatal | Flow::Stop(_)) = self.run_trap(EXIT) {
            status = final_status(jump)?;
        }
        let mut table = std::mem::take(&mut self.files.descriptors);
        let errors = table.writer(2);
        for number in table.numbers().collect::<Vec<_>>() {
            let Some(descriptor) = table.remove(number) else { continue };
            match descriptor.close() {
                Err(Error::Stop(why)) => return Err(why),
                Err(error) => {
                    // The status tells even if the message cannot be written.
                    let _ = errors.write(self.located(format_args!("{error}")));
                    status = status.max(1);
                }
                Ok(()) => {}
            }
        }
        match errors.close() {
            Err(Error::Stop(why)) => Err(why),
            Err(_) => Ok(status.max(1)),
            Ok(()) => Ok(status),
        }
    }

    /// Runs this subshell's life on a thread of its own.
    pub fn spawn(
        mut self,
        work: impl FnOnce(&mut Self) -> Run<u8> + Send + 'static,
    ) -> Result<Arc<Process>, Stop> {
        let process = Arc::clone(&self.process);
        let guard = ThreadGuard::new(&self.machine, &process);
        process.parent_budget.spawn(move || {
            let _guard = guard;
            Ok(self.live(work)?)
        })?;
        Ok(process)
    }

    /// Runs a command on this thread, as a process of its own that other jobs can see and signal.
    pub fn run_as_process(
        &mut self,
        title: Title,
        run: impl FnOnce(&Self) -> Result<u8, Stop>,
    ) -> Result<u8, Stop> {
        let process = self.machine.start(&self.budget, self.process.id);
        process.set_title(title);
        process.handle(self.traps.ignored());
        self.program_id = Some(process.id);
        self.budget = process.budget.clone();
        let result = process.budget.enter(|| run(self));
        self.budget = process.parent_budget.clone();
        self.program_id = None;
        self.machine.end(&process, result.unwrap_or_else(Stop::status));
        let Err(signal @ Stop::Signal(_)) = result else { return result };
        self.budget.check()?;
        self.report_signal(&process);
        Ok(signal.status())
    }

    /// Waits for a child's exit status.
    pub fn join(&self, child: &Process) -> Result<u8, Stop> {
        self.machine.wait_within(&self.budget, || child.status())
    }
}

/// The exit status of a process whose work has ended with `result`.
fn final_status(result: Run<u8>) -> Result<u8, Stop> {
    match result {
        Ok(status) | Err(Flow::Exit(status) | Flow::Return(status)) => Ok(status),
        Err(Flow::Fail(status) | Flow::Break(_, status)) => Ok(status),
        Err(Flow::Continue(_)) => Ok(0),
        Err(Flow::Discard | Flow::Reset | Flow::Fatal) => Ok(1),
        Err(Flow::Stop(why)) => Err(why),
    }
}
