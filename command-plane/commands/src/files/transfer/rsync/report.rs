//! What `rsync` prints about its work.

use std::time::Instant;

use bstr::ByteSlice;
use mirage_runtime::{Args, Kind, Output, Result};

use super::plan::{Action, Change, Plan};
use super::settings::{Comparison, Opt, Settings};
use super::sources::Sources;

/// How the changes are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Unlisted,
    Names,
    /// Each name follows a code such as `>f.st......`.
    Itemized,
}

pub(super) struct Report<'a> {
    settings: &'a Settings,
    style: Style,
    quiet: bool,
    verbose: bool,
    progress: bool,
    human: bool,
    dry_run: bool,
    makes_path: bool,
    began: Instant,
}

impl<'a> Report<'a> {
    pub fn new(args: &Args<Opt>, settings: &'a Settings) -> Self {
        let quiet = args.has(Opt::Quiet);
        let verbose = args.has(Opt::Verbose) && !quiet;
        let progress = args.has(Opt::Progress) && !quiet;
        let style = if args.has(Opt::Itemize) && !quiet {
            Style::Itemized
        } else if verbose || progress {
            Style::Names
        } else {
            Style::Unlisted
        };
        Self {
            settings,
            style,
            quiet,
            verbose,
            progress,
            human: args.has(Opt::Human),
            dry_run: args.has(Opt::DryRun),
            makes_path: args.has(Opt::MakePath),
            began: Instant::now(),
        }
    }

    pub fn heading(&self, out: &mut Output, sources: &Sources) -> Result<()> {
        if self.quiet {
            return Ok(());
        }
        if self.settings.recursive && (self.verbose || self.progress) {
            writeln!(out, "sending incremental file list")?;
        }
        for name in &sources.skipped_directories {
            writeln!(out, "skipping directory {}", printable(name))?;
        }
        Ok(())
    }

    /// Says that `count` directories were made for the destination.
    pub fn created(&self, out: &mut Output, path: &[u8], count: usize) -> Result<()> {
        let path = path.as_bstr();
        match count {
            _ if self.style == Style::Unlisted => Ok(()),
            0 => Ok(()),
            1 if self.makes_path => writeln!(out, "created 1 directory for {path}"),
            1 => writeln!(out, "created directory {path}"),
            _ => writeln!(out, "created {count} directories for {path}"),
        }
    }

    /// Lists what has been done, and ends with the totals.
    pub fn work(&self, out: &mut Output, sources: &Sources, plan: &Plan<'_>) -> Result<()> {
        if self.quiet {
            return Ok(());
        }
        self.deletions(out, plan)?;
        for change in plan.changes.iter().filter(|change| change.action == Action::Unsupported) {
            writeln!(out, "skipping non-regular file \"{}\"", printable(&change.item.name))?;
        }
        let mut copied_files = 0;
        let mut copied_bytes: u64 = 0;
        for (index, change) in plan.changes.iter().enumerate() {
            if change.failed || change.action == Action::Unsupported {
                continue;
            }
            self.change(out, change)?;
            let stat = &change.item.stat;
            if self.dry_run || !stat.is_file() || change.action == Action::Keep {
                continue;
            }
            let size = stat.size.unwrap_or(0);
            copied_files += 1;
            copied_bytes = copied_bytes.saturating_add(size);
            if self.progress {
                let all = plan.changes.len();
                let left = all - index - 1;
                let size = self.amount(size);
                writeln!(out, "{size:>15} 100% (xfr#{copied_files}, to-chk={left}/{all})")?;
            }
        }
        if self.verbose {
            self.totals(out, sources, copied_bytes)?;
        }
        Ok(())
    }

    fn deletions(&self, out: &mut Output, plan: &Plan<'_>) -> Result<()> {
        for deletion in plan.deletions.iter().filter(|deletion| !deletion.failed) {
            let lead = match self.style {
                Style::Unlisted => break,
                Style::Names => "deleting",
                Style::Itemized => "*deleting  ",
            };
            let slash = if deletion.is_directory { "/" } else { "" };
            writeln!(out, "{lead} {}{slash}", printable(&deletion.name))?;
        }
        for name in &plan.kept_directories {
            writeln!(out, "cannot delete non-empty directory: {}", printable(name))?;
        }
        Ok(())
    }

    fn change(&self, out: &mut Output, change: &Change<'_>) -> Result<()> {
        let item = change.item;
        let has_new_content = change.action != Action::Keep;
        match self.style {
            Style::Itemized if has_new_content || change.time_differs || change.mode_differs => {
                write!(out, "{} ", self.code(change))?;
            }
            Style::Names if has_new_content || (item.stat.is_dir() && change.time_differs) => {}
            _ => return Ok(()),
        }
        let name = printable(&item.name);
        match &item.stat.target {
            Some(target) => writeln!(out, "{name} -> {}", printable(target.as_bytes())),
            None if name.is_empty() => writeln!(out, "./"),
            None if item.stat.is_dir() => writeln!(out, "{name}/"),
            None => writeln!(out, "{name}"),
        }
    }

    /// The code of `--itemize-changes`: what is done, the kind, and a letter for each difference.
    fn code(&self, change: &Change<'_>) -> String {
        let stat = &change.item.stat;
        let done = match change.action {
            Action::Keep => '.',
            _ if stat.is_file() => '>',
            _ => 'c',
        };
        let kind = match stat.kind {
            Kind::Directory => 'd',
            Kind::Symlink => 'L',
            _ => 'f',
        };
        let (Some(old), Action::Update | Action::Keep) = (&change.existing, change.action) else {
            return format!("{done}{kind}+++++++++");
        };
        let is_updated = change.action == Action::Update;
        let is_compared = !stat.is_file() || self.settings.comparison == Comparison::Content;
        let content = if is_updated && is_compared { 'c' } else { '.' };
        let size = if stat.is_file() && stat.size != old.size { 's' } else { '.' };
        let time = if change.time_differs {
            't'
        } else if is_updated && !self.settings.keeps_times {
            'T'
        } else {
            '.'
        };
        let mode = if change.mode_differs { 'p' } else { '.' };
        format!("{done}{kind}{content}{size}{time}{mode}.....")
    }

    fn totals(&self, out: &mut Output, sources: &Sources, copied: u64) -> Result<()> {
        let files = sources.items.iter().filter(|item| !item.stat.is_dir());
        let total = files.filter_map(|item| item.stat.size).fold(0, u64::saturating_add);
        let rate = self.amount((copied as f64 / self.began.elapsed().as_secs_f64()) as u64);
        let speedup = total as f64 / copied.max(1) as f64;
        let note = if self.dry_run { " (DRY RUN)" } else { "" };
        writeln!(out, "\nsent {} bytes  received 0 bytes  {rate} bytes/sec", self.amount(copied))?;
        writeln!(out, "total size is {}  speedup is {speedup:.2}{note}", self.amount(total))
    }

    /// Such as `1,234`, or `1.23K` with `-h`.
    fn amount(&self, bytes: u64) -> String {
        if self.human && bytes >= 1000 {
            let power = bytes.ilog(1000);
            let unit = char::from(b"KMGTPE"[power as usize - 1]);
            return format!("{:.2}{unit}", bytes as f64 / 1000u64.pow(power) as f64);
        }
        let mut digits = bytes.to_string();
        let mut end = digits.len();
        while end > 3 {
            end -= 3;
            digits.insert(end, ',');
        }
        digits
    }
}

/// A name with its control characters as `\#ooo`, so that it stays on one line.
fn printable(name: &[u8]) -> String {
    let mut text = String::new();
    for character in name.chars() {
        if character.is_ascii_control() && character != '\t' {
            text += &format!("\\#{:03o}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}
