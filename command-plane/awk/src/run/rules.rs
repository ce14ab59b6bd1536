//! A run from start to end: `BEGIN`, the rules on each record, and `END`.

use bstr::ByteSlice;
use mirage_pattern::Regex;
use mirage_runtime::{Context, Error, Result};

use super::input::MainInput;
use super::{Jump, Machine, Run, fatal};
use crate::mode::Mode;
use crate::source::Source;
use crate::syntax::{Pattern, Program, Statement};

const FATAL_STATUS: u8 = 2;

/// A program and what the command line gives it.
pub(crate) struct Invocation<'a> {
    pub program: &'a Program,
    pub source: &'a Source,
    pub regexes: Vec<Regex>,
    /// Every argument as it was given, for `PROCINFO["argv"]`.
    pub command_line: Vec<Vec<u8>>,
    pub mode: Mode,
    /// Each is `NAME=VALUE`.
    pub assignments: Vec<Vec<u8>>,
    pub operands: Vec<&'a [u8]>,
    pub in_place: bool,
    pub is_csv: bool,
}

/// Runs a program, and returns its exit status.
pub(crate) fn run(cx: &mut Context<'_>, mut invocation: Invocation<'_>) -> Result<u8> {
    let regexes = std::mem::take(&mut invocation.regexes);
    let input = MainInput::new(&invocation);
    let mut machine =
        Machine::new(cx, invocation.program, invocation.source, regexes, input, invocation.mode);
    let result = machine.run_program(&invocation);
    machine.abandon_edit();
    // As in gawk, what the commands print comes before what is still buffered here.
    let closed = machine.streams.close_all();
    match result {
        Ok(()) | Err(Jump::Exit) => {
            closed?;
            return Ok(machine.status);
        }
        Err(Jump::Error(error)) => match *error {
            Error::Fatal(_) | Error::File(_) => machine.report("fatal", error)?,
            other => return Err(other),
        },
        Err(_) => machine.report("fatal", "`next' cannot be used here")?,
    }
    Ok(FATAL_STATUS)
}

impl Machine<'_, '_> {
    /// Gives the variables the values that they have before `BEGIN`.
    fn prepare(&mut self, invocation: &Invocation<'_>) -> Run {
        self.set_defaults();
        self.fill_arguments(&invocation.operands);
        self.fill_environment();
        self.fill_process_info(&invocation.command_line)?;
        self.fill_tables();
        if invocation.is_csv {
            self.use_csv();
        }
        self.warn_of_escapes(&self.program.unknown_escapes)?;
        for assignment in &invocation.assignments {
            if !self.assign_argument(assignment)? {
                let shown = assignment.as_bstr();
                return Err(fatal(format_args!(
                    "`{shown}' argument to `-v' not in `var=value' form"
                )));
            }
        }
        self.lint_functions()
    }

    fn run_program(&mut self, invocation: &Invocation<'_>) -> Run {
        self.prepare(invocation)?;
        match self.run_until_end() {
            // The `END` rules still run after an `exit`.
            Ok(()) | Err(Jump::Exit) => {}
            Err(other) => return Err(other),
        }
        self.finish_edit()?;
        self.run_all(&self.program.end)
    }

    fn run_until_end(&mut self) -> Run {
        let program = self.program;
        self.run_all(&program.begin)?;
        let has_only_begin = program.rules.is_empty()
            && program.end.is_empty()
            && program.begin_file.is_empty()
            && program.end_file.is_empty();
        if has_only_begin {
            return Ok(());
        }
        self.each_record()
    }

    pub(super) fn run_all(&mut self, actions: &[Statement]) -> Run {
        for action in actions {
            self.execute(action)?;
        }
        Ok(())
    }

    fn each_record(&mut self) -> Run {
        let mut in_range = vec![false; self.program.rules.len()];
        while let Some(text) = self.next_record()? {
            self.budget.check()?;
            self.record.set(text);
            match self.apply_rules(&mut in_range) {
                Ok(()) | Err(Jump::Next) => {}
                Err(Jump::NextFile) => self.end_file()?,
                other => return other,
            }
        }
        Ok(())
    }

    #[inline]
    fn apply_rules(&mut self, in_range: &mut [bool]) -> Run {
        for (rule, in_range) in self.program.rules.iter().zip(in_range) {
            let applies = match &rule.pattern {
                Pattern::Always => true,
                Pattern::When(test) => self.test(test)?,
                Pattern::Range(first, last) => {
                    let applies = *in_range || self.test(first)?;
                    *in_range = applies && !self.test(last)?;
                    applies
                }
            };
            if applies {
                self.execute(&rule.action)?;
            }
        }
        Ok(())
    }
}
