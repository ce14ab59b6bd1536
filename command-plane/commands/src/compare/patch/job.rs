//! Patching one file after another: choosing it, reporting on its hunks and writing the results.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use bstr::ByteSlice;
use mirage_format::quote_if_needed;
use mirage_runtime::{Args, Context, CreateOptions, Error, Files, Follow, Result, Stat};

use super::apply::{Editor, context};
use super::command::Opt;
use super::header::{FilePatch, Move};
use super::hunk::{Cursor, Format};
use super::names::{climbs_out, parents};

const TYPE_BITS: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;

/// One run of `patch`.
pub(super) struct Job<'a, 'c> {
    ctx: &'a mut Context<'c>,
    files: Files,
    args: &'a Args<Opt>,
    fuzz: usize,
    /// The files written so far. Only the first patch of a file backs it up.
    written: HashSet<Vec<u8>>,
    /// Reject files and the file of `-o`, which several patches may add to.
    collected: BTreeMap<Vec<u8>, Vec<u8>>,
}

/// A file as it was before its patch.
#[derive(Default)]
struct Original {
    name: Vec<u8>,
    stat: Option<Stat>,
    text: Vec<u8>,
}

/// What became of the hunks of one file.
#[derive(Default)]
struct Outcome {
    /// The new text, unless the patch was skipped.
    text: Option<Vec<u8>>,
    failed: usize,
    rejects: Vec<u8>,
    inexact: bool,
}

/// What to do with a patch that seems to go the wrong way.
#[derive(PartialEq, Eq)]
enum Doubt {
    Skip,
    Reverse,
    Apply,
}

impl<'a, 'c> Job<'a, 'c> {
    pub fn new(ctx: &'a mut Context<'c>, files: Files, args: &'a Args<Opt>, fuzz: usize) -> Self {
        Self { ctx, files, args, fuzz, written: HashSet::new(), collected: BTreeMap::new() }
    }

    /// Reports on standard output, unless the patched text goes there.
    fn say(&mut self, message: impl Display) -> Result<()> {
        if self.args.value(Opt::Output) == Some(b"-") {
            return self.ctx.stderr.write(format!("{message}\n"));
        }
        writeln!(self.ctx.stdout, "{message}")
    }

    fn remark(&mut self, message: impl Display) -> Result<()> {
        if self.args.has(Opt::Silent) { Ok(()) } else { self.say(message) }
    }

    fn doubt(&mut self, message: impl Display) -> Result<Doubt> {
        let reversed = self.args.has(Opt::Reverse);
        let (doubt, answer) = if self.args.has(Opt::Forward) {
            (Doubt::Skip, "Skipping patch.")
        } else if self.args.has(Opt::Force) {
            return self
                .remark(format_args!("{message}  Applying it anyway."))
                .map(|()| Doubt::Apply);
        } else if self.args.has(Opt::Batch) {
            (Doubt::Reverse, if reversed { "Ignoring -R." } else { "Assuming -R." })
        } else {
            let verb = if reversed { "Ignore" } else { "Assume" };
            self.say(format_args!("{message}  {verb} -R? [n] \nApply anyway? [n] "))?;
            return self.remark("Skipping patch.").map(|()| Doubt::Skip);
        };
        self.say(format_args!("{message}  {answer}")).map(|()| doubt)
    }

    /// Applies the patch of one file, and says whether all of it went in.
    pub fn patch(&mut self, mut patch: FilePatch<'_>, cursor: &Cursor<'_>) -> Result<bool> {
        if self.args.has(Opt::Reverse) {
            patch.reverse();
        }
        let Some(original) = self.choose(&mut patch)? else {
            self.report_missing(&patch, cursor)?;
            return self.ignore(&patch);
        };
        let name = original.name.as_bstr();
        let mut modes = patch.ends.iter().filter_map(|end| end.mode);
        if original.stat.as_ref().is_some_and(|stat| !stat.is_file())
            || modes.any(|mode| mode & TYPE_BITS != REGULAR_FILE)
        {
            self.say(format_args!("File {name} is not a regular file -- refusing to patch"))?;
            return self.ignore(&patch);
        }
        if patch.binary {
            self.say(format_args!("File {name}: git binary diffs are not supported."))?;
            return Ok(false);
        }
        match self.check_existence(&patch, &original)? {
            Doubt::Skip => return self.ignore(&patch),
            Doubt::Reverse => patch.reverse(),
            Doubt::Apply => {}
        }
        let moved_to = patch.moved.and(patch.ends[1].name.clone());
        let target = self.args.value(Opt::Output).or(moved_to.as_deref()).unwrap_or(name);
        if cursor.strip_cr {
            self.remark("(Stripping trailing CRs from patch; use --binary to disable.)")?;
        }
        let verb = if self.args.has(Opt::DryRun) { "checking" } else { "patching" };
        let origin = match patch.moved {
            _ if target == name => String::new(),
            Some(Move::Rename) => format!(" (renamed from {})", quote_if_needed(name)),
            Some(Move::Copy) => format!(" (copied from {})", quote_if_needed(name)),
            None => format!(" (read from {})", quote_if_needed(name)),
        };
        self.remark(format_args!("{verb} file {}{origin}", quote_if_needed(target)))?;
        if patch.malformed.is_some() {
            return Ok(false);
        }

        if self.args.has(Opt::Verbose) {
            self.say("Using Plan A...")?;
        }
        let mut outcome = self.apply_hunks(&mut patch, &original.text)?;
        let left_over =
            patch.ends[1].absent && outcome.text.as_ref().is_some_and(|t| !t.is_empty());
        if left_over {
            self.remark(format_args!("Not deleting file {name} as content differs from patch"))?;
            outcome.inexact = true;
        }
        if !self.args.has(Opt::DryRun) {
            let subject = format!("**** Can't write file {} ", target.as_bstr());
            self.store(&patch, &original, target, &outcome).map_err(|e| e.about(subject))?;
        }
        self.reject(&patch, target, &outcome)?;
        Ok(outcome.failed == 0 && !left_over)
    }

    /// The file that a patch is for: of those that it names, the shortest that exists.
    fn choose(&mut self, patch: &mut FilePatch<'_>) -> Result<Option<Original>> {
        if let Some(name) = self.args.operands().first() {
            patch.moved = None;
            return self.load(name).map(Some);
        }
        let [old, new] = &mut patch.ends;
        if old.name.is_none() && new.name.is_none() {
            old.name = patch.index.take();
        }
        let mut refused = None;
        for end in &mut patch.ends {
            if let Some(name) = &end.name
                && climbs_out(&self.files, name)?
            {
                if refused.as_ref() != Some(name) {
                    let name = quote_if_needed(name);
                    self.say(format_args!("Ignoring potentially dangerous file name {name}"))?;
                }
                refused = end.name.take();
            }
        }
        let mut names: Vec<_> = patch.ends.iter().filter_map(|end| end.name.as_deref()).collect();
        if patch.moved.is_some() {
            let [from, _] = names[..] else { return Ok(None) };
            return Ok(Some(self.load(from)?).filter(|original| original.stat.is_some()));
        }
        names.sort_by_key(|name| (parents(name).count(), name.len()));
        names.dedup();
        for name in &names {
            let original = self.load(name)?;
            if original.stat.is_some() {
                return Ok(Some(original));
            }
        }
        let may_be_absent = patch.ends.iter().any(|end| end.absent || end.empty);
        let name = names.first().filter(|_| may_be_absent);
        Ok(name.map(|name| Original { name: name.to_vec(), ..Original::default() }))
    }

    fn load(&self, name: &[u8]) -> Result<Original> {
        let read = || {
            let mut stat = self.files.find(name, Follow::No)?;
            let mut text = Vec::new();
            if stat.as_ref().is_some_and(Stat::is_file) {
                let mut input = self.files.read(name)?;
                (stat, text) = (Some(input.stat().clone()), input.read_all()?);
            }
            Ok(Original { name: name.to_vec(), stat, text })
        };
        read().map_err(|e: Error| e.about(format_args!("**** Can't open file {} ", name.as_bstr())))
    }

    /// Says, under `--verbose`, what kind of patch comes next.
    pub fn introduce(
        &mut self,
        patch: &FilePatch<'_>,
        cursor: &Cursor<'_>,
        first: bool,
    ) -> Result<()> {
        if !self.args.has(Opt::Verbose) {
            return Ok(());
        }
        let kind = match patch.format {
            Some(Format::Context) => "new-style context",
            Some(Format::Normal) => "normal",
            _ => "unified",
        };
        let lead = if first { "Looks" } else { "The next patch looks" };
        self.say(format_args!("Hmm...  {lead} like a {kind} diff to me..."))?;
        self.quote_preamble(patch, cursor)
    }

    fn quote_preamble(&mut self, patch: &FilePatch<'_>, cursor: &Cursor<'_>) -> Result<()> {
        const RULE: &str = "--------------------------";
        if let Some(lines @ [_, ..]) = cursor.lines.get(patch.preamble.clone()) {
            self.say(format_args!("The text leading up to this was:\n{RULE}"))?;
            lines.iter().try_for_each(|line| self.say(format_args!("|{}", line.text.as_bstr())))?;
            self.say(RULE)?;
        }
        Ok(())
    }

    fn report_missing(&mut self, patch: &FilePatch<'_>, cursor: &Cursor<'_>) -> Result<()> {
        self.remark(format_args!(
            "can't find file to patch at input line {}",
            patch.preamble.end + 1
        ))?;
        self.remark(match self.args.has(Opt::Strip) {
            true => "Perhaps you used the wrong -p or --strip option?",
            false => "Perhaps you should have used the -p or --strip option?",
        })?;
        if !self.args.has(Opt::Verbose) {
            self.quote_preamble(patch, cursor)?;
        }
        if self.args.has(Opt::Batch) || self.args.has(Opt::Force) {
            return self.say("No file to patch.  Skipping patch.");
        }
        self.say("File to patch: \nSkip this patch? [y] ")?;
        self.remark("Skipping patch.")
    }

    fn ignore(&mut self, patch: &FilePatch<'_>) -> Result<bool> {
        if let count @ 1.. = patch.hunks.len() {
            self.say(format_args!("{count} out of {count} hunk{} ignored", plural(count)))?;
        }
        Ok(false)
    }

    /// Doubts a patch that creates what is there, or deletes what is not.
    fn check_existence(&mut self, patch: &FilePatch<'_>, original: &Original) -> Result<Doubt> {
        let [old, new] = &patch.ends;
        let (verb, state) = match (&original.stat, original.text.is_empty()) {
            (None, _) if new.absent || new.empty => ("delete", "does not exist"),
            (Some(_), true) if new.empty => ("empty out", "is already empty"),
            (Some(_), false) if old.absent => ("create", "already exists"),
            _ => return Ok(Doubt::Apply),
        };
        let when = if self.args.has(Opt::Reverse) { ", when reversed," } else { "" };
        let name = quote_if_needed(&original.name);
        self.doubt(format_args!(
            "The next patch{when} would {verb} the file {name},\nwhich {state}!"
        ))
    }

    /// Where a hunk fits and with how much fuzz, and whether it fits there only in reverse.
    fn place(
        &self,
        editor: &Editor<'_>,
        patch: &FilePatch<'_>,
        index: usize,
    ) -> Result<Option<(usize, usize, bool)>> {
        let hunk = &patch.hunks[index];
        let mut backwards = (index == 0 && !self.args.has(Opt::Force)).then(|| hunk.clone());
        backwards.iter_mut().for_each(|hunk| hunk.reverse());
        let (before, after) = context(hunk);
        for fuzz in 0..=self.fuzz.min(before.max(after)) {
            for (hunk, reversed) in [(Some(hunk), false), (backwards.as_ref(), true)] {
                if let Some(hunk) = hunk
                    && let Some(at) = editor.locate(hunk, fuzz, self.ctx.budget)?
                {
                    return Ok(Some((at, fuzz, reversed)));
                }
            }
        }
        Ok(None)
    }

    fn apply_hunks(&mut self, patch: &mut FilePatch<'_>, text: &[u8]) -> Result<Outcome> {
        let mut editor = Editor::new(text, self.args.has(Opt::Loose));
        let mut outcome = Outcome::default();
        for index in 0..patch.hunks.len() {
            let place = self.place(&editor, patch, index)?;
            if let Some((.., true)) = place {
                let what = match self.args.has(Opt::Reverse) {
                    true => "Unreversed",
                    false => "Reversed (or previously applied)",
                };
                if self.doubt(format_args!("{what} patch detected!"))? == Doubt::Skip {
                    patch.hunks.iter().for_each(|hunk| hunk.write(0, &mut outcome.rejects));
                    return Ok(Outcome { failed: patch.hunks.len(), ..outcome });
                }
                patch.reverse();
                outcome.inexact = true;
            }
            let hunk = &patch.hunks[index];
            let number = index + 1;
            let growth = editor.growth;
            let line = |at: usize| (at + 1).saturating_add_signed(growth);
            let Some((at, fuzz, _)) = place.filter(|_| !patch.ends[0].absent || text.is_empty())
            else {
                let why =
                    if editor.endings_differ(hunk) { " (different line endings)" } else { "" };
                self.remark(format_args!(
                    "Hunk #{number} FAILED at {}{why}.",
                    line(hunk.starts[0])
                ))?;
                hunk.write(growth, &mut outcome.rejects);
                outcome.failed += 1;
                outcome.inexact = true;
                continue;
            };
            editor.apply(hunk, at);
            let mut how = if fuzz > 0 { format!(" with fuzz {fuzz}") } else { String::new() };
            if editor.offset != 0 {
                let ending = plural(editor.offset.cast_unsigned());
                how += &format!(" (offset {} line{ending})", editor.offset);
            }
            outcome.inexact |= !how.is_empty();
            if !how.is_empty() || self.args.has(Opt::Verbose) {
                self.remark(format_args!("Hunk #{number} succeeded at {}{how}.", line(at)))?;
            }
        }
        Ok(Outcome { text: Some(editor.finish()), ..outcome })
    }

    fn write(&self, name: &[u8], text: &[u8], options: CreateOptions) -> Result<()> {
        if options.made_from.is_none()
            && let Some(parent) = parents(name).next()
        {
            self.files.mkdir(parent, None, true)?;
        }
        let mut output = self.files.create(name, options)?;
        text.chunks(mirage_runtime::CHUNK).try_for_each(|chunk| output.put(chunk))?;
        output.close()
    }

    /// Removes a file, and the directories that it leaves empty.
    fn remove(&self, name: &[u8]) -> Result<()> {
        self.files.remove(name, false)?;
        for parent in parents(name) {
            match self.files.remove(&[parent, b"/"].concat(), false) {
                Err(Error::File(_)) => break,
                other => other?,
            }
        }
        Ok(())
    }

    fn store(
        &mut self,
        patch: &FilePatch<'_>,
        original: &Original,
        target: &[u8],
        outcome: &Outcome,
    ) -> Result<()> {
        let Some(text) = &outcome.text else { return Ok(()) };
        if self.args.has(Opt::Output) {
            self.collected.entry(target.to_vec()).or_default().extend_from_slice(text);
            return Ok(());
        }
        let old_mode = original.stat.as_ref().map(|stat| stat.mode);
        let on_mismatch = self.args.last_of(&[Opt::BackupIfMismatch, Opt::NoBackupIfMismatch]);
        let backup = self.args.has(Opt::Backup)
            || (outcome.inexact && on_mismatch != Some(Opt::NoBackupIfMismatch));
        if self.written.insert(target.to_vec()) && backup {
            let prefix = self.args.value(Opt::Prefix);
            let suffix = self.args.value(Opt::Suffix).or(prefix.is_none().then_some(b".orig"));
            let name = [prefix.unwrap_or_default(), target, suffix.unwrap_or_default()].concat();
            self.write(
                &name,
                &original.text,
                CreateOptions { mode: old_mode, ..Default::default() },
            )?;
        }
        if text.is_empty() && (patch.ends[1].absent || self.args.has(Opt::RemoveEmpty)) {
            return original.stat.as_ref().map_or(Ok(()), |_| self.remove(&original.name));
        }
        if outcome.failed > 0 && outcome.failed == patch.hunks.len() && target == original.name {
            return Ok(());
        }
        let replaced = original.stat.as_ref().filter(|_| target == original.name);
        let options = CreateOptions {
            mode: patch.ends[1].mode.map(|mode| mode & 0o777).or(old_mode),
            made_from: replaced.and_then(|stat| stat.version.clone()),
            // Nor is a link with the new name written through.
            exclusive: replaced.is_none(),
            ..CreateOptions::default()
        };
        self.write(target, text, options)?;
        if patch.moved == Some(Move::Rename) && replaced.is_none() {
            self.remove(&original.name)?;
        }
        Ok(())
    }

    fn reject(&mut self, patch: &FilePatch<'_>, target: &[u8], outcome: &Outcome) -> Result<()> {
        let failed = outcome.failed;
        let total = patch.hunks.len();
        if failed == 0 {
            return Ok(());
        }
        let verdict = if outcome.text.is_some() { "FAILED" } else { "ignored" };
        let summary = format!("{failed} out of {total} hunk{} {verdict}", plural(total));
        let name = self.args.value(Opt::Rejects).map_or([target, b".rej"].concat(), Vec::from);
        if self.args.has(Opt::DryRun) || name == b"-" || target == b"-" {
            return self.say(summary);
        }
        self.say(format_args!("{summary} -- saving rejects to file {}", quote_if_needed(&name)))?;
        let text = self.collected.entry(name).or_default();
        for (lead, end) in [b"--- ", b"+++ "].into_iter().zip(&patch.ends) {
            text.extend(
                [lead, end.name.as_deref().unwrap_or(b"/dev/null"), end.stamp, b"\n"].concat(),
            );
        }
        text.extend_from_slice(&outcome.rejects);
        Ok(())
    }

    /// Writes the files that several patches may have added to.
    pub fn finish(mut self) -> Result<()> {
        if self.args.has(Opt::Verbose) {
            self.say("done")?;
        }
        for (name, text) in std::mem::take(&mut self.collected) {
            let written = match name.as_slice() {
                b"-" => self.ctx.stdout.put(&text),
                _ => self.write(&name, &text, CreateOptions::default()),
            };
            written
                .map_err(|e| e.about(format_args!("**** Can't create file {} ", name.as_bstr())))?;
        }
        Ok(())
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
