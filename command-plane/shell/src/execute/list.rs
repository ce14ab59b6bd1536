//! Lists, pipelines and background jobs.

use std::sync::Arc;
use std::time::Instant;

use mirage_runtime::{Reader, pipe};

use crate::state::{ERR, Flow, Opt, Run, Shell};
use crate::syntax::{AndOr, Command, Form, List, Pipeline};

impl Shell {
    pub fn run_list(&mut self, list: &List) -> Run<u8> {
        let mut status = 0;
        for item in list.iter() {
            if self.has(Opt::NOEXEC) {
                return Ok(0);
            }
            status = if item.background { self.start_job(item)? } else { self.run_and_or(item)? };
        }
        Ok(status)
    }

    /// Runs `work`, shielded from `set -e` and the `ERR` trap if `tested`.
    #[inline]
    pub(super) fn testing(
        &mut self,
        tested: bool,
        work: impl FnOnce(&mut Self) -> Run<u8>,
    ) -> Run<u8> {
        let outer = self.tested;
        self.tested |= tested;
        let result = work(self);
        self.tested = outer;
        result
    }

    fn run_and_or(&mut self, item: &AndOr) -> Run<u8> {
        let mut status =
            self.testing(!item.rest.is_empty(), |shell| shell.run_pipeline(&item.first))?;
        for (index, (on_success, pipeline)) in item.rest.iter().enumerate() {
            if *on_success == (status == 0) {
                status = self
                    .testing(index + 1 < item.rest.len(), |shell| shell.run_pipeline(pipeline))?;
            }
        }
        Ok(status)
    }

    fn start_job(&mut self, item: &Arc<AndOr>) -> Run<u8> {
        let mut child = self.fork();
        let job = Arc::clone(item);
        if !self.input_redirected {
            child.files.descriptors.set(0, Reader::null());
        }
        let process = child.spawn(move |shell| match (&job.first, &job.rest[..]) {
            (Pipeline { negated: false, timing: None, commands }, []) if commands.len() == 1 => {
                shell.run_alone(&commands[0])
            }
            _ => shell.run_and_or(&job),
        })?;
        self.add_job(process, Some(Arc::clone(item)));
        self.status = 0;
        Ok(0)
    }

    fn run_pipeline(&mut self, pipeline: &Pipeline) -> Run<u8> {
        let start = pipeline.timing.map(|timing| (timing, Instant::now()));
        let shielded = pipeline.negated && self.has(Opt::ERREXIT);
        self.inverted = pipeline.negated
            && match &pipeline.commands[..] {
                [only] => matches!(
                    only.form,
                    Form::Simple(_) | Form::Subshell(_) | Form::Arithmetic(_) | Form::Condition(_)
                ),
                stages => !stages.is_empty(),
            };
        let status = self.testing(shielded, |shell| match &pipeline.commands[..] {
            [] => Ok(0),
            [command] => shell.run_command(command),
            [first @ .., last] => shell.checked(|shell| shell.run_stages(first, last)),
        })?;
        if let Some((timing, start)) = start {
            self.report_time(timing, start.elapsed());
        }
        self.status = if pipeline.negated { (status == 0).into() } else { status };
        self.poll()?;
        Ok(self.status)
    }

    /// Runs something whose failure `set -e` and the `ERR` trap act on.
    #[inline]
    pub(super) fn checked(&mut self, work: impl FnOnce(&mut Self) -> Run<u8>) -> Run<u8> {
        let trapped = self.traps.is_armed(ERR);
        let inverted = std::mem::take(&mut self.inverted);
        let status = work(self)?;
        self.status = status;
        if status != 0 && !self.tested && !inverted {
            if trapped {
                self.run_trap(ERR)?;
            }
            if self.has(Opt::ERREXIT) {
                return Err(Flow::Exit(status));
            }
        }
        Ok(status)
    }

    fn run_stages(&mut self, first: &[Arc<Command>], last: &Arc<Command>) -> Run<u8> {
        let mut input = None;
        let mut stages = Vec::new();
        for command in first {
            let (reader, writer) = pipe();
            let command = Arc::clone(command);
            let mut child = self.stage(&command, input.replace(reader))?;
            child.files.descriptors.set(1, writer);
            stages.push(child.spawn(move |shell| shell.run_alone(&command))?);
        }
        let result = match input {
            Some(input) if self.has(Opt::LASTPIPE) => {
                self.with_input(input, |shell| shell.run_command(last))
            }
            input => Ok(self.stage(last, input)?.live(|shell| shell.run_alone(last))?),
        };
        let mut statuses =
            stages.iter().map(|stage| self.join(stage)).collect::<Result<Vec<_>, _>>()?;
        let status = result?;
        statuses.push(status);
        let last_failure = statuses.iter().copied().rfind(|&status| status != 0);
        self.pipe_status = statuses;
        match last_failure {
            Some(failure) if self.has(Opt::PIPEFAIL) => Ok(failure),
            _ => Ok(status),
        }
    }

    /// The subshell for one command of a pipeline.
    fn stage(&mut self, command: &Arc<Command>, input: Option<Reader>) -> Run<Self> {
        let is_simple = matches!(command.form, Form::Simple(_));
        if is_simple {
            self.announce(command)?;
        }
        let mut child = self.fork();
        // Bash does not count the process of a simple command in `$BASH_SUBSHELL`.
        if is_simple {
            child.subshells -= 1;
        }
        if let Some(input) = input {
            child.files.descriptors.set(0, input);
            child.input_redirected = true;
        }
        Ok(child)
    }

    /// Runs the one command of a new subshell, which then needs no other.
    fn run_alone(&mut self, command: &Arc<Command>) -> Run<u8> {
        match &command.form {
            Form::Subshell(list) => self.as_subshell(command, list),
            Form::Simple(simple) => {
                self.line = command.line;
                let result = self.run_simple(simple, &command.redirects, true);
                self.close_substitutions(0);
                result
            }
            _ => self.run_command(command),
        }
    }
}
