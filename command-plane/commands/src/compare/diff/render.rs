//! The formats that print changes alone or with some context: normal, unified, context, ed and RCS.

use std::ops::Range;

use mirage_runtime::{Error, Output, Result};

use super::edits::{Comparison, Edit};
use super::settings::{Opt, Settings, Style};
use crate::compare::sides::{Side, Sides};

/// The mark before a line that both files have.
const COMMON: u8 = b' ';

/// How much of a function's line follows the ranges of a hunk.
const MAX_FUNCTION_LENGTH: usize = 40;

#[derive(Clone, Copy)]
enum Color {
    Plain,
    Header,
    LineNumbers,
    Removed,
    Added,
}

impl Color {
    /// The terminal's sequence that starts it.
    fn sequence(self) -> Option<&'static [u8]> {
        match self {
            Self::Plain => None,
            Self::Header => Some(b"\x1b[1m"),
            Self::LineNumbers => Some(b"\x1b[36m"),
            Self::Removed => Some(b"\x1b[31m"),
            Self::Added => Some(b"\x1b[32m"),
        }
    }
}

pub(super) struct Renderer<'a> {
    out: &'a mut Output,
    settings: &'a Settings<'a>,
    comparison: &'a Comparison<'a>,
    expands_tabs: bool,
    has_initial_tab: bool,
    trims_empty_lines: bool,
    /// How many old lines have been searched for the line that starts a function.
    searched_lines: usize,
    /// The last such line that was found.
    function: Option<&'a [u8]>,
}

/// Lines as `3,5`, or as one number: the line itself, or the one before an empty range.
fn first_and_last(range: &Range<usize>) -> String {
    if range.len() > 1 {
        format!("{},{}", range.start + 1, range.end)
    } else {
        range.end.to_string()
    }
}

/// Lines as the unified format gives them.
fn first_and_count(range: &Range<usize>) -> String {
    match range.len() {
        0 => format!("{},0", range.start),
        1 => range.end.to_string(),
        count => format!("{},{count}", range.start + 1),
    }
}

/// The command of `ed` that makes an edit: append, delete or change.
fn command_letter(edit: &Edit) -> char {
    if edit.lines.old.is_empty() {
        'a'
    } else if edit.lines.new.is_empty() {
        'd'
    } else {
        'c'
    }
}

fn is_replacement(edit: &Edit) -> bool {
    !edit.lines.old.is_empty() && !edit.lines.new.is_empty()
}

/// The hunks: edits whose context would touch, unless all of them are to be ignored.
fn hunks(edits: &[Edit], context: usize) -> impl Iterator<Item = &[Edit]> {
    let is_near = move |previous: &Edit, next: &Edit| {
        let gap = next.lines.old.start - previous.lines.old.end;
        if next.is_ignorable { gap < context } else { gap <= 2 * context }
    };
    edits.chunk_by(is_near).filter(|hunk| hunk.iter().any(|edit| !edit.is_ignorable))
}

impl<'a> Renderer<'a> {
    pub fn new(
        out: &'a mut Output,
        settings: &'a Settings<'a>,
        comparison: &'a Comparison<'a>,
    ) -> Self {
        Self {
            out,
            settings,
            comparison,
            expands_tabs: settings.has(Opt::ExpandTabs),
            has_initial_tab: settings.has(Opt::InitialTab),
            trims_empty_lines: settings.has(Opt::SuppressBlank),
            searched_lines: 0,
            function: None,
        }
    }

    /// Prints every change. `titles` name the two files, in the formats that have a header.
    pub fn render(&mut self, titles: &Sides<Vec<u8>>) -> Result<()> {
        let comparison = self.comparison;
        let mut hunks = hunks(&comparison.edits, self.settings.context);
        match self.settings.style {
            Style::Unified => {
                self.header(b"--- ", &titles.old)?;
                self.header(b"+++ ", &titles.new)?;
                hunks.try_for_each(|hunk| self.unified(hunk))
            }
            Style::Context => {
                self.header(b"*** ", &titles.old)?;
                self.header(b"--- ", &titles.new)?;
                hunks.try_for_each(|hunk| self.context(hunk))
            }
            // The last edit comes first, so that none changes the line numbers of another.
            Style::Ed => comparison.significant_edits().rev().try_for_each(|edit| self.ed(edit)),
            Style::Rcs => comparison.significant_edits().try_for_each(|edit| self.rcs(edit)),
            _ => comparison.significant_edits().try_for_each(|edit| self.normal(edit)),
        }
    }

    fn paint(&mut self, color: Color, text: &[u8]) -> Result<()> {
        match color.sequence() {
            Some(start) if self.settings.has_color => {
                self.out.put(&[start, text, b"\x1b[0m"].concat())
            }
            _ => self.out.put(text),
        }
    }

    fn header(&mut self, mark: &[u8], title: &[u8]) -> Result<()> {
        self.paint(Color::Header, &[mark, title].concat())?;
        self.out.put(b"\n")
    }

    /// Adds what comes before the text of a line: its mark, and a blank or a tab.
    fn put_mark(&self, text: &mut Vec<u8>, mark: u8, is_empty: bool) {
        let is_unified = self.settings.style == Style::Unified;
        let is_trimmed = self.trims_empty_lines && is_empty;
        let omits_blank_mark = is_trimmed || (is_unified && self.has_initial_tab);
        if mark != COMMON || !omits_blank_mark {
            text.push(mark);
        }
        if is_trimmed {
            return;
        }
        if self.has_initial_tab {
            text.push(b'\t');
        } else if !is_unified {
            text.push(b' ');
        }
    }

    /// Prints some lines of one side, each after `mark`.
    fn lines(&mut self, side: Side, range: Range<usize>, mark: u8, color: Color) -> Result<()> {
        let mut text = Vec::new();
        for line in &self.comparison.lines[side][range] {
            let body = line.strip_suffix(b"\n").unwrap_or(line);
            text.clear();
            self.put_mark(&mut text, mark, body.is_empty());
            if self.expands_tabs {
                self.settings.expand_tabs(body, &mut text);
            } else {
                text.extend_from_slice(body);
            }
            self.paint(color, &text)?;
            self.out.put(b"\n")?;
            if !line.ends_with(b"\n") {
                self.out.put(b"\\ No newline at end of file\n")?;
            }
        }
        Ok(())
    }

    fn normal(&mut self, edit: &Edit) -> Result<()> {
        let Sides { old, new } = &edit.lines;
        let command =
            format!("{}{}{}", first_and_last(old), command_letter(edit), first_and_last(new));
        self.paint(Color::LineNumbers, command.as_bytes())?;
        self.out.put(b"\n")?;
        self.lines(Side::Old, old.clone(), b'<', Color::Removed)?;
        if is_replacement(edit) {
            self.out.put(b"---\n")?;
        }
        self.lines(Side::New, new.clone(), b'>', Color::Added)
    }

    /// The lines of one side that a hunk shows, with their context.
    fn extent(&self, hunk: &[Edit], side: Side) -> Range<usize> {
        let context = self.settings.context;
        let start = hunk[0].lines[side].start.saturating_sub(context);
        let end = hunk[hunk.len() - 1].lines[side].end + context;
        start..end.min(self.comparison.lines[side].len())
    }

    /// Ends the first line of a hunk that starts at the old line `start`, with the function that it is in.
    fn end_heading(&mut self, start: usize) -> Result<()> {
        if let Some(regex) = &self.settings.function_line {
            let unsearched = self.searched_lines.min(start)..start;
            self.searched_lines = start;
            for line in self.comparison.lines.old[unsearched].iter().rev() {
                if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line)).map_err(Error::fatal)? {
                    self.function = Some(line.trim_ascii_start());
                    break;
                }
            }
        }
        if let Some(line) = self.function {
            self.out.put(b" ")?;
            self.out.put(line[..line.len().min(MAX_FUNCTION_LENGTH)].trim_ascii_end())?;
        }
        self.out.put(b"\n")
    }

    fn unified(&mut self, hunk: &[Edit]) -> Result<()> {
        let old = self.extent(hunk, Side::Old);
        let new = self.extent(hunk, Side::New);
        let ranges = format!("@@ -{} +{} @@", first_and_count(&old), first_and_count(&new));
        self.paint(Color::LineNumbers, ranges.as_bytes())?;
        self.end_heading(old.start)?;
        let mut at = old.start;
        for edit in hunk {
            self.lines(Side::Old, at..edit.lines.old.start, COMMON, Color::Plain)?;
            self.lines(Side::Old, edit.lines.old.clone(), b'-', Color::Removed)?;
            self.lines(Side::New, edit.lines.new.clone(), b'+', Color::Added)?;
            at = edit.lines.old.end;
        }
        self.lines(Side::Old, at..old.end, COMMON, Color::Plain)
    }

    fn context(&mut self, hunk: &[Edit]) -> Result<()> {
        self.out.put(b"***************")?;
        self.end_heading(self.extent(hunk, Side::Old).start)?;
        self.context_half(hunk, Side::Old)?;
        self.context_half(hunk, Side::New)
    }

    fn context_half(&mut self, hunk: &[Edit], side: Side) -> Result<()> {
        let extent = self.extent(hunk, side);
        let numbers = first_and_last(&extent);
        let (heading, own_mark, color) = match side {
            Side::Old => (format!("*** {numbers} ****"), b'-', Color::Removed),
            Side::New => (format!("--- {numbers} ----"), b'+', Color::Added),
        };
        self.paint(Color::LineNumbers, heading.as_bytes())?;
        self.out.put(b"\n")?;
        if hunk.iter().all(|edit| edit.lines[side].is_empty()) {
            return Ok(());
        }
        let mut at = extent.start;
        for edit in hunk {
            let changed = &edit.lines[side];
            let mark = if is_replacement(edit) { b'!' } else { own_mark };
            self.lines(side, at..changed.start, COMMON, color)?;
            self.lines(side, changed.clone(), mark, color)?;
            at = changed.end;
        }
        self.lines(side, at..extent.end, COMMON, color)
    }

    fn ed(&mut self, edit: &Edit) -> Result<()> {
        writeln!(self.out, "{}{}", first_and_last(&edit.lines.old), command_letter(edit))?;
        let mut is_inserting = !edit.lines.new.is_empty();
        for line in &self.comparison.lines.new[edit.lines.new.clone()] {
            if !is_inserting {
                self.out.put(b"a\n")?;
                is_inserting = true;
            }
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            if line == b"." {
                // A lone dot would end the text, so it goes in doubled and is then mended.
                self.out.put(b"..\n.\ns/.//\n")?;
                is_inserting = false;
            } else {
                self.out.line(line, b'\n')?;
            }
        }
        if is_inserting {
            self.out.put(b".\n")?;
        }
        Ok(())
    }

    fn rcs(&mut self, edit: &Edit) -> Result<()> {
        let Sides { old, new } = &edit.lines;
        if !old.is_empty() {
            writeln!(self.out, "d{} {}", old.start + 1, old.len())?;
        }
        if !new.is_empty() {
            writeln!(self.out, "a{} {}", old.end, new.len())?;
        }
        for line in &self.comparison.lines.new[new.clone()] {
            self.out.put(line)?;
        }
        Ok(())
    }
}
