//! A run from start to end: `BEGIN`, the rules on each record, and `END`.

use bstr::ByteSlice;
use mirage_pattern::Regex;
use mirage_runtime::{Context, Error, Result, user};

use super::input::MainInput;
use super::{Jump, Machine, Run, fatal};
use crate::data::{Array, Text, Value};
use crate::source::Source;
use crate::syntax::{Pattern, Program, Special, Statement};

/// A program and what the command line gives it.
pub(crate) struct Invocation<'a> {
    pub program: &'a Program,
    pub source: &'a Source,
    pub regexes: Vec<Regex>,
    /// Each is `NAME=VALUE`.
    pub assignments: Vec<Vec<u8>>,
    pub operands: Vec<&'a [u8]>,
    pub in_place: bool,
    pub is_csv: bool,
}

/// Runs a program, and returns its exit status.
pub(crate) fn run(cx: &mut Context<'_>, invocation: Invocation<'_>) -> Result<u8> {
    let Invocation { program, source, regexes, assignments, operands, in_place, is_csv } =
        invocation;
    let mut machine = Machine::new(cx, program, source, regexes, MainInput::new(in_place));
    machine.set_defaults();
    machine.fill_arrays(&operands);
    machine.fill_tables();
    if is_csv {
        machine.use_csv();
    }
    let result = machine.run_program(&assignments);
    machine.abandon_edit();
    // As in gawk, what the commands print comes before what is still buffered here.
    let closed = machine.streams.close_all();
    match result {
        Ok(()) | Err(Jump::Exit) => closed.map(|()| machine.status),
        Err(Jump::Error(error)) => match *error {
            Error::Fatal(_) | Error::File(_) => machine.report("fatal", error).map(|()| 2),
            other => Err(other),
        },
        Err(_) => machine.report("fatal", "`next' cannot be used here").map(|()| 2),
    }
}

fn until_exit(result: Run) -> Run {
    if matches!(result, Err(Jump::Exit)) { Ok(()) } else { result }
}

impl Machine<'_, '_> {
    fn fill_arrays(&mut self, operands: &[&[u8]]) {
        let [mut arguments, mut environment, mut process] = <[Array; 3]>::default();
        arguments.insert(0, self.cx.command.name.into());
        for (index, &operand) in operands.iter().enumerate() {
            arguments.insert(index + 1, Value::Input(operand.into()));
        }
        *self.special(Special::Argc) = arguments.len().into();
        for (name, value) in self.cx.shell.environment() {
            environment.insert(Text::from(name), Value::Input(value.into()));
        }
        process.insert("FS", "FS".into());
        process.insert("version", "5.2.1".into());
        process.insert("platform", "posix".into());
        process.insert("strftime", "%a %b %e %H:%M:%S %Z %Y".into());
        for id in ["uid", "euid", "gid", "egid"] {
            process.insert(id, Value::Number(user::ID.into()));
        }
        *self.special(Special::Argv) = arguments.into();
        *self.special(Special::Environ) = environment.into();
        *self.special(Special::Procinfo) = process.into();
    }

    fn run_program(&mut self, assignments: &[Vec<u8>]) -> Run {
        let program = self.program;
        self.warn_of_escapes(&program.unknown_escapes)?;
        for assignment in assignments {
            if !self.assign_argument(assignment)? {
                let shown = assignment.as_bstr();
                return Err(fatal(format_args!(
                    "`{shown}' argument to `-v' not in `var=value' form"
                )));
            }
        }
        let others = [&program.end, &program.begin_file, &program.end_file];
        let reads = !program.rules.is_empty() || others.iter().any(|rules| !rules.is_empty());
        let begun = self.run_all(&program.begin);
        until_exit(begun.and_then(|()| if reads { self.each_record() } else { Ok(()) }))?;
        self.finish_edit()?;
        self.run_all(&program.end)
    }

    pub(super) fn run_all(&mut self, actions: &[Statement]) -> Run {
        actions.iter().try_for_each(|action| self.execute(action))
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
        for ((pattern, action), in_range) in self.program.rules.iter().zip(in_range) {
            let applies = match pattern {
                Pattern::Always => true,
                Pattern::When(test) => self.test(test)?,
                Pattern::Range(first, last) => {
                    let applies = *in_range || self.test(first)?;
                    *in_range = applies && !self.test(last)?;
                    applies
                }
            };
            if applies {
                self.execute(action)?;
            }
        }
        Ok(())
    }
}
