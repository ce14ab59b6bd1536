//! What `patch` says, and the questions that it answers for itself.

use std::fmt::Display;

use bstr::ByteSlice;
use mirage_runtime::{Args, Context, Result};

use super::command::Opt;
use super::cursor::Cursor;
use super::header::FilePatch;
use super::syntax::Format;

const RULE: &str = "--------------------------";

/// What to do with a patch that seems to go the wrong way.
#[derive(PartialEq, Eq)]
pub(super) enum Decision {
    Skip,
    Reverse,
    Apply,
}

pub(super) struct Messages<'a, 'c> {
    pub ctx: &'a mut Context<'c>,
    args: &'a Args<Opt>,
    has_introduced: bool,
}

pub(super) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl<'a, 'c> Messages<'a, 'c> {
    pub fn new(ctx: &'a mut Context<'c>, args: &'a Args<Opt>) -> Self {
        Self { ctx, args, has_introduced: false }
    }

    /// Reports on standard output, unless the patched text goes there.
    pub fn say(&mut self, message: impl Display) -> Result<()> {
        if self.args.value(Opt::Output) == Some(b"-") {
            return self.ctx.stderr.write(format!("{message}\n"));
        }
        writeln!(self.ctx.stdout, "{message}")
    }

    pub fn say_unless_silent(&mut self, message: impl Display) -> Result<()> {
        if self.args.has(Opt::Silent) { Ok(()) } else { self.say(message) }
    }

    pub fn say_if_verbose(&mut self, message: impl Display) -> Result<()> {
        if self.args.has(Opt::Verbose) { self.say(message) } else { Ok(()) }
    }

    /// Says why a patch seems to go the wrong way, and decides by the flags what to do with it.
    pub fn decide(&mut self, problem: impl Display) -> Result<Decision> {
        let is_reversed = self.args.has(Opt::Reverse);
        if self.args.has(Opt::Forward) {
            self.say(format_args!("{problem}  Skipping patch."))?;
            Ok(Decision::Skip)
        } else if self.args.has(Opt::Force) {
            self.say_unless_silent(format_args!("{problem}  Applying it anyway."))?;
            Ok(Decision::Apply)
        } else if self.args.has(Opt::Batch) {
            let verb = if is_reversed { "Ignoring" } else { "Assuming" };
            self.say(format_args!("{problem}  {verb} -R."))?;
            Ok(Decision::Reverse)
        } else {
            let verb = if is_reversed { "Ignore" } else { "Assume" };
            self.say(format_args!("{problem}  {verb} -R? [n] \nApply anyway? [n] "))?;
            self.say_unless_silent("Skipping patch.")?;
            Ok(Decision::Skip)
        }
    }

    /// Says, under `--verbose`, what kind of patch comes next.
    pub fn introduce(&mut self, patch: &FilePatch<'_>, cursor: &Cursor<'_>) -> Result<()> {
        if !self.args.has(Opt::Verbose) {
            return Ok(());
        }
        let kind = match patch.format {
            Some(Format::Context) => "new-style context",
            Some(Format::Normal) => "normal",
            Some(Format::Unified) | None => "unified",
        };
        let opening = if self.has_introduced { "The next patch looks" } else { "Looks" };
        self.has_introduced = true;
        self.say(format_args!("Hmm...  {opening} like a {kind} diff to me..."))?;
        self.quote_preamble(patch, cursor)
    }

    fn quote_preamble(&mut self, patch: &FilePatch<'_>, cursor: &Cursor<'_>) -> Result<()> {
        let lines = cursor.lines.get(patch.preamble.clone()).unwrap_or_default();
        if lines.is_empty() {
            return Ok(());
        }
        self.say(format_args!("The text leading up to this was:\n{RULE}"))?;
        for line in lines {
            self.say(format_args!("|{}", line.text.as_bstr()))?;
        }
        self.say(RULE)
    }

    pub fn report_missing_file(
        &mut self,
        patch: &FilePatch<'_>,
        cursor: &Cursor<'_>,
    ) -> Result<()> {
        let line = patch.preamble.end + 1;
        self.say_unless_silent(format_args!("can't find file to patch at input line {line}"))?;
        if self.args.has(Opt::Strip) {
            self.say_unless_silent("Perhaps you used the wrong -p or --strip option?")?;
        } else {
            self.say_unless_silent("Perhaps you should have used the -p or --strip option?")?;
        }
        // With --verbose, the introduction has quoted it already.
        if !self.args.has(Opt::Verbose) {
            self.quote_preamble(patch, cursor)?;
        }
        if self.args.has(Opt::Batch) || self.args.has(Opt::Force) {
            return self.say("No file to patch.  Skipping patch.");
        }
        self.say("File to patch: \nSkip this patch? [y] ")?;
        self.say_unless_silent("Skipping patch.")
    }

    pub fn report_ignored(&mut self, patch: &FilePatch<'_>) -> Result<()> {
        match patch.hunks.len() {
            0 => Ok(()),
            count => self.say(format_args!("{count} out of {count} hunk{} ignored", plural(count))),
        }
    }
}
