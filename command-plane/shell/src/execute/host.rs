//! Runs the programs that Mirage has no command for, where the operator allows them.

use std::sync::Arc;

use bstr::ByteSlice;
use mirage_runtime::{Follow, Input, Process, Programs, Range, Stop, path};

use crate::state::{Run, Shell, possible};

/// As on Linux.
const MAX_LINKS: usize = 40;

const ELF: &[u8] = b"\x7fELF";

impl Shell {
    pub fn programs(&self) -> Option<&Arc<dyn Programs>> {
        self.files.system().info().programs.as_ref()
    }

    /// Whether a path is that of a host's program which may run.
    pub(super) fn is_host_program(&self, path: &[u8]) -> bool {
        let Some(programs) = self.programs() else { return false };
        self.files.absolute(path).is_ok_and(|path| programs.has(&path, false))
    }

    /// The same, or a link in the workspace to such a program, as a virtualenv's `python` is.
    pub(super) fn leads_to_host_program(&self, name: &[u8]) -> Run<bool> {
        if self.is_host_program(name) {
            return Ok(true);
        }
        let Some(programs) = self.programs() else { return Ok(false) };
        let mut name = name.to_vec();
        for _ in 0..MAX_LINKS {
            let Some(link) = possible(self.files.resolve(&name, Follow::No))? else { break };
            let Some(target) = link.stat.target else { break };
            let target = path::join(path::split(&link.path).0, &target);
            if programs.has(&target, true) {
                return Ok(true);
            }
            name = target.into();
        }
        Ok(false)
    }

    /// Whether a file of the workspace is compiled, and may run.
    pub(super) fn is_binary_program(&self, name: &[u8]) -> Run<bool> {
        if !self.programs().is_some_and(|programs| programs.allows_all()) {
            return Ok(false);
        }
        if possible(self.check_runnable(name, true))?.is_none() {
            return Ok(false);
        }
        let range = Range::Span { offset: 0, length: ELF.len() as u64 };
        let Some(reader) = possible(self.files.reader(name, range))? else { return Ok(false) };
        let start = possible(Input::from(reader).read_all())?;
        Ok(start.is_some_and(|start| start == ELF))
    }

    /// The run of the file at `path`, which knows itself as `name`.
    pub(super) fn process_for<'a>(
        &'a self,
        path: &'a [u8],
        name: &[u8],
        args: &[Vec<u8>],
    ) -> Process<'a> {
        Process {
            path,
            argv: [&[name.to_vec()], args].concat(),
            environment: self.environment(),
            files: &self.files,
            budget: &self.budget,
        }
    }

    pub(super) fn run_host_program(
        &self,
        path: &[u8],
        name: &[u8],
        args: &[Vec<u8>],
    ) -> Result<u8, Stop> {
        let Some(programs) = self.programs() else { return Ok(127) };
        let label = path.rsplit_str("/").next().unwrap_or_default().to_str_lossy();
        let _span = self.budget.tally().trace_added(&label).entered();
        let process = self.process_for(path, name, args);
        process.status(&label, programs.run(&process))
    }

    /// What to add to "command not found".
    pub(super) fn advice_on_programs(&self) -> &'static str {
        match self.programs() {
            Some(programs) if programs.allows_all() => "",
            Some(_) => " (the operator allows only some programs: see --program)",
            None => " (the operator can allow real programs with --programs)",
        }
    }
}
