//! What a command is, and the table in which the shell finds it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Context, Flag, Shell};
use crate::{Budget, Cost, Error, Files, Result, Stop};

/// The exit status of a command whose reader has gone, as if `SIGPIPE` had ended it.
pub(super) const BROKEN_PIPE: u8 = 141;

/// Where a command's flags may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Anywhere before `--`.
    Mixed,
    /// Only before the first operand, as for a command that runs another.
    FlagsFirst,
}

/// The one definition of a command: it gives the parsing, `--help`, the reference page and the cost.
pub struct Command {
    /// What scripts call it.
    pub name: &'static str,
    /// What it does, as a short sentence.
    pub summary: &'static str,
    /// What follows the name, such as `[OPTION]... [FILE]...`. Each form has a line.
    pub usage: &'static str,
    /// How much it asks of a source.
    pub cost: Cost,
    /// Its flags, from [`flags!`](crate::flags).
    pub flags: &'static [Flag],
    /// Where its flags may stand.
    pub order: Order,
    /// Its exit status after a usage error or a fatal one.
    pub failure: u8,
    /// Whether it shows a large table as its preview, on a mount with previews. It does so only when
    /// it prints straight to the caller, so that no preview becomes the input of anything else.
    pub shows_previews: bool,
    /// Each known difference from the tool that it stands in for, as a sentence.
    pub differences: &'static [&'static str],
    /// The command itself, which returns its exit status.
    pub run: fn(&mut Context<'_>) -> Result<u8>,
}

impl Command {
    /// A command that reads whole files, takes no flags and fails with status 1. Change the rest with
    /// `Command { flags: Opt::FLAGS, ..Command::new(…) }`.
    pub const fn new(
        name: &'static str,
        summary: &'static str,
        usage: &'static str,
        run: fn(&mut Context<'_>) -> Result<u8>,
    ) -> Self {
        Self {
            name,
            summary,
            usage,
            cost: Cost::Expensive,
            flags: &[],
            order: Order::Mixed,
            failure: 1,
            shows_previews: false,
            differences: &[],
            run,
        }
    }

    /// The text of `--help`.
    pub fn help(&self) -> String {
        let mut text = String::new();
        for (index, form) in self.usage.split('\n').enumerate() {
            let lead = if index == 0 { "Usage:" } else { "  or: " };
            text.push_str(format!("{lead} {} {form}", self.name).trim_end());
            text.push('\n');
        }
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{}\nCost: {}", self.summary, self.cost);
        if !self.flags.is_empty() {
            text.push('\n');
        }
        for flag in self.flags {
            let _ = writeln!(text, "  {:<28} {}", flag.spelling.replace(';', ","), flag.help);
        }
        if !self.differences.is_empty() {
            text.push_str("\nDifferences:\n");
        }
        for difference in self.differences {
            let _ = writeln!(text, "  {difference}");
        }
        text
    }

    /// Runs the command on this thread and returns its exit status, having printed any failure.
    /// `args` leaves out the name.
    pub fn invoke(
        &'static self,
        args: Vec<Vec<u8>>,
        files: &Files,
        budget: &Budget,
        shell: &dyn Shell,
    ) -> Result<u8, Stop> {
        let _span = budget.tally().trace(self.name).entered();
        let shows_previews = self.shows_previews && files.descriptors.writer(1).goes_to_caller();
        let previewed = if shows_previews { files.with_previews() } else { None };
        let files = previewed.as_ref().unwrap_or(files);
        let mut context = Context::new(self, args, files, budget, shell);
        let result = catch_unwind(AssertUnwindSafe(|| (self.run)(&mut context)))
            .unwrap_or_else(|_| Err(Error::fatal("internal error")));
        let flushed = context.stdout.flush();
        for note in budget.take_own_notes() {
            // If it cannot be written, the command has still done its work.
            let _ = context.warn(note);
        }
        let result = match result {
            Ok(status) | Err(Error::Exit(status)) => flushed.and(Ok(status)),
            failed => failed,
        };
        // A library may have wrapped a stop in an error of its own.
        budget.check()?;
        match result {
            Ok(status) => Ok(status),
            Err(Error::Stop(why)) => Err(why),
            Err(error) if error.is_broken_pipe() => Ok(BROKEN_PIPE),
            Err(error) => {
                // If the message cannot be written either, the status still tells.
                let _ = context.warn(error);
                Ok(self.failure)
            }
        }
    }
}

/// Commands by name.
#[derive(Default)]
pub struct Registry(BTreeMap<&'static str, &'static Command>);

impl Registry {
    /// The command called `name`.
    pub fn get(&self, name: &[u8]) -> Option<&'static Command> {
        self.0.get(str::from_utf8(name).ok()?).copied()
    }

    /// Every command, by name.
    pub fn iter(&self) -> impl Iterator<Item = &'static Command> {
        self.0.values().copied()
    }
}

impl FromIterator<&'static Command> for Registry {
    fn from_iter<I: IntoIterator<Item = &'static Command>>(commands: I) -> Self {
        Self(commands.into_iter().map(|command| (command.name, command)).collect())
    }
}
