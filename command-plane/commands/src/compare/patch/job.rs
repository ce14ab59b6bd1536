//! Patching one file after another: choosing the file, and applying its hunks.

use bstr::ByteSlice;
use mirage_format::quote_if_needed;
use mirage_runtime::{Args, Budget, Context, Files, Result};

use super::apply::Editor;
use super::command::Opt;
use super::cursor::Cursor;
use super::header::{FilePatch, Move};
use super::hunk::Hunk;
use super::messages::{Decision, Messages, plural};
use super::names::{climbs_out, parents};
use super::storage::{Original, Outcome, Storage};
use crate::compare::sides::{Side, Sides};

const TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;

/// One run of `patch`.
pub(super) struct Job<'a, 'c> {
    args: &'a Args<Opt>,
    budget: &'c Budget,
    max_fuzz: usize,
    messages: Messages<'a, 'c>,
    storage: Storage<'a>,
}

/// Where a hunk fits.
#[derive(Clone, Copy)]
struct Fit {
    /// How many lines of the file come before it.
    start: usize,
    fuzz: usize,
    /// Whether it fits only with the old and the new swapped.
    is_reversed: bool,
}

/// Whether the file is a regular one, both as it is and as the patch describes it.
fn is_regular(original: &Original, patch: &FilePatch<'_>) -> bool {
    let is_regular_mode =
        |side| patch.files[side].mode.is_none_or(|mode| mode & TYPE_BITS == REGULAR_FILE);
    original.stat.as_ref().is_none_or(|stat| stat.is_file())
        && Side::BOTH.into_iter().all(is_regular_mode)
}

impl<'a, 'c> Job<'a, 'c> {
    pub fn new(
        ctx: &'a mut Context<'c>,
        files: Files,
        args: &'a Args<Opt>,
        max_fuzz: usize,
    ) -> Self {
        let budget = ctx.budget;
        let messages = Messages::new(ctx, args);
        Self { args, budget, max_fuzz, messages, storage: Storage::new(files, args) }
    }

    /// Applies the patch of one file, and says whether all of it went in.
    pub fn patch(&mut self, patch: &mut FilePatch<'_>, cursor: &Cursor<'_>) -> Result<bool> {
        self.messages.introduce(patch, cursor)?;
        if self.args.has(Opt::Reverse) {
            patch.reverse();
        }
        let Some(original) = self.choose_file(patch)? else {
            self.messages.report_missing_file(patch, cursor)?;
            self.messages.report_ignored(patch)?;
            return Ok(false);
        };
        if !self.check_patchable(patch, &original)? {
            return Ok(false);
        }
        let target = self.target(patch, &original);
        if cursor.strips_cr {
            self.messages.say_unless_silent(
                "(Stripping trailing CRs from patch; use --binary to disable.)",
            )?;
        }
        self.announce(patch, &original.name, &target)?;
        if patch.malformed.is_some() {
            return Ok(false);
        }

        self.messages.say_if_verbose("Using Plan A...")?;
        let mut outcome = self.apply_hunks(patch, &original.text)?;
        let has_text = outcome.text.as_ref().is_some_and(|text| !text.is_empty());
        let cannot_delete = patch.files.new.is_absent && has_text;
        if cannot_delete {
            let name = original.name.as_bstr();
            self.messages.say_unless_silent(format_args!(
                "Not deleting file {name} as content differs from patch"
            ))?;
            outcome.is_inexact = true;
        }
        if !self.args.has(Opt::DryRun) {
            let subject = format!("**** Can't write file {} ", target.as_bstr());
            let stored = self.storage.store(patch, &original, &target, &outcome);
            stored.map_err(|error| error.about(subject))?;
        }
        if outcome.failed > 0 {
            self.reject(patch, &target, &outcome)?;
        }
        Ok(outcome.failed == 0 && !cannot_delete)
    }

    pub fn finish(mut self) -> Result<()> {
        self.messages.say_if_verbose("done")?;
        self.storage.finish(&mut self.messages.ctx.stdout)
    }

    /// The file that a patch is for: of those that it names, the shortest that exists.
    fn choose_file(&mut self, patch: &mut FilePatch<'_>) -> Result<Option<Original>> {
        if let Some(name) = self.args.operands().first() {
            patch.moved = None;
            return Ok(Some(self.storage.load(name)?));
        }
        if patch.files.old.name.is_none() && patch.files.new.name.is_none() {
            patch.files.old.name = patch.index_name.take();
        }
        self.drop_dangerous_names(patch)?;
        let Sides { old, new } = &patch.files;
        if patch.moved.is_some() {
            let (Some(source), Some(_)) = (&old.name, &new.name) else { return Ok(None) };
            let original = self.storage.load(source)?;
            return Ok(original.stat.is_some().then_some(original));
        }
        let mut names: Vec<_> = old.name.iter().chain(&new.name).collect();
        names.sort_by_key(|name| (parents(name).count(), name.len()));
        names.dedup();
        for name in &names {
            let original = self.storage.load(name)?;
            if original.stat.is_some() {
                return Ok(Some(original));
            }
        }
        let may_be_absent = old.is_absent || old.is_empty || new.is_absent || new.is_empty;
        match names.first() {
            Some(name) if may_be_absent => {
                Ok(Some(Original { name: name.to_vec(), ..Original::default() }))
            }
            _ => Ok(None),
        }
    }

    /// Forgets the names that lead out of the working directory.
    fn drop_dangerous_names(&mut self, patch: &mut FilePatch<'_>) -> Result<()> {
        let mut reported = None;
        for side in Side::BOTH {
            let Some(name) = &patch.files[side].name else { continue };
            if !climbs_out(&self.storage.files, name)? {
                continue;
            }
            if reported.as_ref() != Some(name) {
                let name = quote_if_needed(name);
                self.messages
                    .say(format_args!("Ignoring potentially dangerous file name {name}"))?;
            }
            reported = patch.files[side].name.take();
        }
        Ok(())
    }

    /// Whether the patch is to be applied to this file. It may first be reversed.
    fn check_patchable(&mut self, patch: &mut FilePatch<'_>, original: &Original) -> Result<bool> {
        let name = original.name.as_bstr();
        if !is_regular(original, patch) {
            self.messages
                .say(format_args!("File {name} is not a regular file -- refusing to patch"))?;
            self.messages.report_ignored(patch)?;
            return Ok(false);
        }
        if patch.is_binary {
            self.messages.say(format_args!("File {name}: git binary diffs are not supported."))?;
            return Ok(false);
        }
        match self.check_existence(patch, original)? {
            Decision::Apply => {}
            Decision::Reverse => patch.reverse(),
            Decision::Skip => {
                self.messages.report_ignored(patch)?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Questions a patch that creates what is there, or deletes what is not.
    fn check_existence(&mut self, patch: &FilePatch<'_>, original: &Original) -> Result<Decision> {
        let Sides { old, new } = &patch.files;
        let exists = original.stat.is_some();
        let has_text = !original.text.is_empty();
        let (verb, state) = if !exists && (new.is_absent || new.is_empty) {
            ("delete", "does not exist")
        } else if exists && !has_text && new.is_empty {
            ("empty out", "is already empty")
        } else if has_text && old.is_absent {
            ("create", "already exists")
        } else {
            return Ok(Decision::Apply);
        };
        let when = if self.args.has(Opt::Reverse) { ", when reversed," } else { "" };
        let name = quote_if_needed(&original.name);
        self.messages.decide(format_args!(
            "The next patch{when} would {verb} the file {name},\nwhich {state}!"
        ))
    }

    /// The name of the file that gets the patched text.
    fn target(&self, patch: &FilePatch<'_>, original: &Original) -> Vec<u8> {
        if let Some(output) = self.args.value(Opt::Output) {
            return output.to_vec();
        }
        match &patch.files.new.name {
            Some(new_name) if patch.moved.is_some() => new_name.clone(),
            _ => original.name.clone(),
        }
    }

    fn announce(&mut self, patch: &FilePatch<'_>, source: &[u8], target: &[u8]) -> Result<()> {
        let verb = if self.args.has(Opt::DryRun) { "checking" } else { "patching" };
        let mut line = format!("{verb} file {}", quote_if_needed(target));
        if target != source {
            let how = match patch.moved {
                Some(Move::Rename) => "renamed",
                Some(Move::Copy) => "copied",
                None => "read",
            };
            line += &format!(" ({how} from {})", quote_if_needed(source));
        }
        self.messages.say_unless_silent(line)
    }

    /// The fit that needs the least fuzz.
    fn find_fit(
        &self,
        editor: &Editor<'_>,
        hunk: &Hunk<'_>,
        may_reverse: bool,
    ) -> Result<Option<Fit>> {
        let mut reversed = None;
        if may_reverse {
            let mut copy = hunk.clone();
            copy.reverse();
            reversed = Some(copy);
        }
        let context = hunk.leading_context().max(hunk.trailing_context());
        for fuzz in 0..=self.max_fuzz.min(context) {
            if let Some(start) = editor.locate(hunk, fuzz, self.budget)? {
                return Ok(Some(Fit { start, fuzz, is_reversed: false }));
            }
            if let Some(reversed) = &reversed
                && let Some(start) = editor.locate(reversed, fuzz, self.budget)?
            {
                return Ok(Some(Fit { start, fuzz, is_reversed: true }));
            }
        }
        Ok(None)
    }

    fn apply_hunks(&mut self, patch: &mut FilePatch<'_>, text: &[u8]) -> Result<Outcome> {
        let mut editor = Editor::new(text, self.args.has(Opt::Loose));
        let mut outcome = Outcome::default();
        for index in 0..patch.hunks.len() {
            // The first hunk decides which way the whole patch goes.
            let may_reverse = index == 0 && !self.args.has(Opt::Force);
            let fit = self.find_fit(&editor, &patch.hunks[index], may_reverse)?;
            if fit.is_some_and(|fit| fit.is_reversed) {
                if self.decide_on_reversed()? == Decision::Skip {
                    for hunk in &patch.hunks {
                        hunk.write(0, &mut outcome.rejects);
                    }
                    outcome.failed = patch.hunks.len();
                    return Ok(outcome);
                }
                patch.reverse();
                outcome.is_inexact = true;
            }
            let hunk = &patch.hunks[index];
            let creates_existing_file = patch.files.old.is_absent && !text.is_empty();
            match fit {
                Some(fit) if !creates_existing_file => {
                    let line = (fit.start + 1).saturating_add_signed(editor.growth);
                    editor.apply(hunk, fit.start);
                    outcome.is_inexact |= fit.fuzz > 0 || editor.offset != 0;
                    self.report_success(index + 1, line, fit.fuzz, editor.offset)?;
                }
                _ => {
                    self.report_failure(index + 1, hunk, &editor)?;
                    hunk.write(editor.growth, &mut outcome.rejects);
                    outcome.failed += 1;
                    outcome.is_inexact = true;
                }
            }
        }
        outcome.text = Some(editor.finish());
        Ok(outcome)
    }

    fn decide_on_reversed(&mut self) -> Result<Decision> {
        if self.args.has(Opt::Reverse) {
            self.messages.decide("Unreversed patch detected!")
        } else {
            self.messages.decide("Reversed (or previously applied) patch detected!")
        }
    }

    fn report_success(
        &mut self,
        number: usize,
        line: usize,
        fuzz: usize,
        offset: isize,
    ) -> Result<()> {
        let mut how = String::new();
        if fuzz > 0 {
            how += &format!(" with fuzz {fuzz}");
        }
        if offset != 0 {
            // GNU's patch also says "-1 lines".
            how += &format!(" (offset {offset} line{})", plural(offset.cast_unsigned()));
        }
        if how.is_empty() && !self.args.has(Opt::Verbose) {
            return Ok(());
        }
        self.messages.say_unless_silent(format_args!("Hunk #{number} succeeded at {line}{how}."))
    }

    fn report_failure(
        &mut self,
        number: usize,
        hunk: &Hunk<'_>,
        editor: &Editor<'_>,
    ) -> Result<()> {
        let line = (hunk.starts.old + 1).saturating_add_signed(editor.growth);
        let why = if editor.endings_differ(hunk) { " (different line endings)" } else { "" };
        self.messages.say_unless_silent(format_args!("Hunk #{number} FAILED at {line}{why}."))
    }

    /// Reports the hunks that were not applied, and keeps them for a reject file.
    fn reject(&mut self, patch: &FilePatch<'_>, target: &[u8], outcome: &Outcome) -> Result<()> {
        let total = patch.hunks.len();
        let verdict = if outcome.text.is_some() { "FAILED" } else { "ignored" };
        let summary = format!("{} out of {total} hunk{} {verdict}", outcome.failed, plural(total));
        let name = match self.args.value(Opt::Rejects) {
            Some(name) => name.to_vec(),
            None => [target, b".rej"].concat(),
        };
        if self.args.has(Opt::DryRun) || name == b"-" || target == b"-" {
            return self.messages.say(summary);
        }
        self.messages
            .say(format_args!("{summary} -- saving rejects to file {}", quote_if_needed(&name)))?;
        self.storage.add_rejects(name, patch, &outcome.rejects);
        Ok(())
    }
}
