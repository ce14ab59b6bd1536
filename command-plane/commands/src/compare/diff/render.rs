//! The formats that print changes alone or with some context: normal, unified, context, ed and RCS.

use std::ops::Range;

use mirage_runtime::{Error, Output, Result};

use super::edits::{Comparison, Edit};
use super::settings::{Opt, Settings, Style};

/// The colors of removed and added lines.
const SIDES: [&str; 2] = ["31", "32"];
const NUMBERS: &str = "36";
const HEADER: &str = "1";

pub(super) struct Renderer<'a> {
    out: &'a mut Output,
    settings: &'a Settings<'a>,
    comparison: &'a Comparison<'a>,
    expand: bool,
    tabbed: bool,
    trim_blank: bool,
    /// How far the search for a function's line has come, and what it last found.
    function: (usize, Option<&'a [u8]>),
}

/// Lines as `3,5`, or as one number: the line itself, or the one before an empty range.
fn span(range: &Range<usize>) -> String {
    if range.len() > 1 {
        format!("{},{}", range.start + 1, range.end)
    } else {
        range.end.to_string()
    }
}

fn letter(edit: &Edit) -> char {
    match &edit.lines {
        [old, _] if old.is_empty() => 'a',
        [_, new] if new.is_empty() => 'd',
        _ => 'c',
    }
}

impl<'a> Renderer<'a> {
    pub fn new(
        out: &'a mut Output,
        settings: &'a Settings<'a>,
        comparison: &'a Comparison<'a>,
    ) -> Self {
        let [expand, tabbed, trim_blank] =
            [Opt::ExpandTabs, Opt::InitialTab, Opt::SuppressBlank].map(|flag| settings.has(flag));
        Self { out, settings, comparison, expand, tabbed, trim_blank, function: (0, None) }
    }

    /// Prints every change. `titles` name the two files, in the formats that have a header.
    pub fn render(&mut self, titles: [Vec<u8>; 2]) -> Result<()> {
        let comparison = self.comparison;
        let leads = match self.settings.style {
            Style::Unified => [b"--- ", b"+++ "],
            Style::Context => [b"*** ", b"--- "],
            Style::Ed => return comparison.real().rev().try_for_each(|edit| self.ed(edit)),
            Style::Rcs => return comparison.real().try_for_each(|edit| self.rcs(edit)),
            _ => return comparison.real().try_for_each(|edit| self.normal(edit)),
        };
        for (lead, title) in leads.into_iter().zip(titles) {
            self.paint(HEADER, &[lead, &title[..]].concat())?;
            self.out.put(b"\n")?;
        }
        let context = self.settings.context;
        let is_near = |a: &Edit, b: &Edit| {
            b.lines[0].start - a.lines[0].end < if b.trivial { context } else { 2 * context + 1 }
        };
        for hunk in
            comparison.edits.chunk_by(is_near).filter(|hunk| hunk.iter().any(|edit| !edit.trivial))
        {
            let first = &hunk[0].lines;
            let last = &hunk[hunk.len() - 1].lines;
            let ranges = [0, 1].map(|side| {
                first[side].start.saturating_sub(context)
                    ..(last[side].end + context).min(comparison.lines[side].len())
            });
            if self.settings.style == Style::Unified {
                self.unified(hunk, ranges)?
            } else {
                self.context(hunk, ranges)?
            }
        }
        Ok(())
    }

    fn paint(&mut self, color: &str, text: &[u8]) -> Result<()> {
        if !self.settings.color || color.is_empty() {
            return self.out.put(text);
        }
        self.out.put(&[b"\x1b[", color.as_bytes(), b"m", text, b"\x1b[0m"].concat())
    }

    /// Prints some lines of one side, each after `mark`.
    fn lines(&mut self, side: usize, range: Range<usize>, mark: u8, color: &str) -> Result<()> {
        let unified = self.settings.style == Style::Unified;
        let mut text = Vec::new();
        for line in &self.comparison.lines[side][range] {
            let (body, ended) =
                line.strip_suffix(b"\n").map_or((*line, false), |body| (body, true));
            let bare = self.trim_blank && body.is_empty();
            text.clear();
            text.extend((mark != b' ' || !(bare || (unified && self.tabbed))).then_some(mark));
            text.extend((!bare && (self.tabbed || !unified)).then_some(if self.tabbed {
                b'\t'
            } else {
                b' '
            }));
            if self.expand {
                self.settings.expand(body, &mut text)
            } else {
                text.extend_from_slice(body)
            }
            self.paint(color, &text)?;
            self.out.put(if ended { b"\n" } else { b"\n\\ No newline at end of file\n" })?;
        }
        Ok(())
    }

    fn normal(&mut self, edit: &Edit) -> Result<()> {
        let [old, new] = edit.lines.clone();
        self.paint(NUMBERS, format!("{}{}{}", span(&old), letter(edit), span(&new)).as_bytes())?;
        self.out.put(b"\n")?;
        self.lines(0, old, b'<', SIDES[0])?;
        self.out.put(if letter(edit) == 'c' { b"---\n" } else { b"" })?;
        self.lines(1, new, b'>', SIDES[1])
    }

    /// Ends the first line of a hunk that starts at `line`, with the function that it is in.
    fn end_heading(&mut self, line: usize) -> Result<()> {
        if let Some(regex) = &self.settings.function {
            let searched = std::mem::replace(&mut self.function.0, line).min(line);
            for text in self.comparison.lines[0][searched..line].iter().rev() {
                if regex.is_match(text.strip_suffix(b"\n").unwrap_or(text)).map_err(Error::fatal)? {
                    self.function.1 = Some(text.trim_ascii_start());
                    break;
                }
            }
        }
        if let Some(text) = self.function.1 {
            self.out.put(&[b" ", text[..text.len().min(40)].trim_ascii_end()].concat())?;
        }
        self.out.put(b"\n")
    }

    fn unified(&mut self, hunk: &[Edit], [old, new]: [Range<usize>; 2]) -> Result<()> {
        let counted = |range: &Range<usize>| match range.len() {
            0 => format!("{},0", range.start),
            1 => range.end.to_string(),
            count => format!("{},{count}", range.start + 1),
        };
        self.paint(NUMBERS, format!("@@ -{} +{} @@", counted(&old), counted(&new)).as_bytes())?;
        self.end_heading(old.start)?;
        let mut at = old.start;
        for Edit { lines: [removed, added], .. } in hunk {
            self.lines(0, at..removed.start, b' ', "")?;
            self.lines(0, removed.clone(), b'-', SIDES[0])?;
            self.lines(1, added.clone(), b'+', SIDES[1])?;
            at = removed.end;
        }
        self.lines(0, at..old.end, b' ', "")
    }

    fn context(&mut self, hunk: &[Edit], ranges: [Range<usize>; 2]) -> Result<()> {
        self.out.put(b"***************")?;
        self.end_heading(ranges[0].start)?;
        for (side, range) in ranges.into_iter().enumerate() {
            let (rule, alone) = [("***", b'-'), ("---", b'+')][side];
            self.paint(
                NUMBERS,
                format!("{rule} {} {rule}{}", span(&range), &rule[..1]).as_bytes(),
            )?;
            self.out.put(b"\n")?;
            if hunk.iter().all(|edit| edit.lines[side].is_empty()) {
                continue;
            }
            let mut at = range.start;
            for edit in hunk {
                let lines = edit.lines[side].clone();
                self.lines(
                    side,
                    std::mem::replace(&mut at, lines.end)..lines.start,
                    b' ',
                    SIDES[side],
                )?;
                self.lines(
                    side,
                    lines,
                    if letter(edit) == 'c' { b'!' } else { alone },
                    SIDES[side],
                )?;
            }
            self.lines(side, at..range.end, b' ', SIDES[side])?;
        }
        Ok(())
    }

    fn ed(&mut self, edit: &Edit) -> Result<()> {
        writeln!(self.out, "{}{}", span(&edit.lines[0]), letter(edit))?;
        let mut inserting = letter(edit) != 'd';
        for line in &self.comparison.lines[1][edit.lines[1].clone()] {
            self.out.put(if inserting { b"" } else { b"a\n" })?;
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            // A lone dot would end the text, so it goes in doubled and is then mended.
            inserting = line != b".";
            self.out.line(if inserting { line } else { b"..\n.\ns/.//" }, b'\n')?;
        }
        self.out.put(if inserting { b".\n" } else { b"" })
    }

    fn rcs(&mut self, Edit { lines: [old, new], .. }: &Edit) -> Result<()> {
        if !old.is_empty() {
            writeln!(self.out, "d{} {}", old.start + 1, old.len())?;
        }
        if !new.is_empty() {
            writeln!(self.out, "a{} {}", old.end, new.len())?;
        }
        self.comparison.lines[1][new.clone()].iter().try_for_each(|line| self.out.put(line))
    }
}
