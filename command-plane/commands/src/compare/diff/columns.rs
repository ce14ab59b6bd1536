//! The side-by-side format.

use bstr::ByteSlice;
use mirage_runtime::{Output, Result};
use unicode_width::UnicodeWidthChar;

use super::edits::Comparison;
use super::settings::{Opt, Settings};

/// The least room between the columns, which holds the mark.
const GUTTER: usize = 3;

/// The mark between two lines that are the same.
const NO_MARK: u8 = b' ';

struct Columns {
    tab_size: usize,
    expands_tabs: bool,
    /// The width of each column.
    width: usize,
    /// Where the right one starts.
    right_start: usize,
}

pub(super) fn render(
    out: &mut Output,
    settings: &Settings<'_>,
    comparison: &Comparison<'_>,
) -> Result<()> {
    let columns = Columns::new(settings);
    let common_on_left_only = settings.has(Opt::LeftColumn);
    let changes_only = settings.has(Opt::SuppressCommon);
    for run in comparison.runs() {
        if changes_only && !run.is_changed {
            continue;
        }
        let old = &comparison.lines.old[run.lines.old];
        let new = &comparison.lines.new[run.lines.new];
        for index in 0..old.len().max(new.len()) {
            let left = old.get(index).copied();
            let mut right = new.get(index).copied();
            if common_on_left_only && !run.is_changed && left.is_some() {
                right = None;
            }
            let mark = mark(left, right, run.is_changed);
            out.with(|out| {
                columns.row(out, left.unwrap_or_default(), mark, right.unwrap_or_default())
            })?;
        }
    }
    Ok(())
}

/// What stands between the two lines of a row.
fn mark(left: Option<&[u8]>, right: Option<&[u8]>, is_changed: bool) -> u8 {
    match (left, right) {
        (Some(_), Some(_)) if !is_changed => NO_MARK,
        (Some(left), Some(right)) => match (left.ends_with(b"\n"), right.ends_with(b"\n")) {
            (true, false) => b'/',
            (false, true) => b'\\',
            _ => b'|',
        },
        (Some(_), None) if is_changed => b'<',
        (Some(_), None) => b'(',
        (None, _) if is_changed => b'>',
        (None, _) => b')',
    }
}

impl Columns {
    fn new(settings: &Settings<'_>) -> Self {
        let total = settings.width;
        let tab_size = settings.tab_size;
        let expands_tabs = settings.has(Opt::ExpandTabs);
        // The right column starts at a tab stop, so that the tabs in it keep their widths.
        let step = if expands_tabs { 1 } else { tab_size };
        let middle = (total + step + GUTTER) / 2 / step * step;
        let width = middle.saturating_sub(GUTTER).min(total.saturating_sub(middle));
        let right_start = if width > 0 { middle } else { total };
        Self { tab_size, expands_tabs, width, right_start }
    }

    fn row(&self, out: &mut Vec<u8>, left: &[u8], mark: u8, right: &[u8]) {
        let mut column = self.cell(out, left, 0);
        if mark != NO_MARK {
            let mark_column = (self.width + self.right_start - 1) / 2;
            self.pad(out, column, mark_column);
            out.push(mark);
            column = mark_column + 1;
        }
        if !matches!(right, b"" | b"\n") {
            self.pad(out, column, self.right_start);
            self.cell(out, right, self.right_start);
        }
        if left.ends_with(b"\n") || right.ends_with(b"\n") {
            out.push(b'\n');
        }
    }

    fn next_tab_stop(&self, column: usize) -> usize {
        (column / self.tab_size + 1) * self.tab_size
    }

    fn pad(&self, out: &mut Vec<u8>, mut from: usize, to: usize) {
        while !self.expands_tabs && self.next_tab_stop(from) <= to {
            from = self.next_tab_stop(from);
            out.push(b'\t');
        }
        out.resize(out.len() + to.saturating_sub(from), b' ');
    }

    /// Adds what fits of a line, and returns its width.
    fn cell(&self, out: &mut Vec<u8>, line: &[u8], indent: usize) -> usize {
        // How far the whole line has come, and how much of that is shown.
        let mut column = 0;
        let mut shown = 0;
        for (start, end, character) in line.char_indices() {
            match character {
                '\n' => {}
                '\r' => {
                    out.push(b'\r');
                    self.pad(out, 0, indent);
                    column = 0;
                    shown = 0;
                }
                '\t' => {
                    let stop = self.next_tab_stop(column);
                    if column == shown && self.expands_tabs {
                        shown = stop.min(self.width);
                        self.pad(out, column, shown);
                    } else if column == shown && stop < self.width {
                        shown = stop;
                        out.push(b'\t');
                    }
                    column = stop;
                }
                _ => {
                    column += character.width().unwrap_or(0);
                    if column <= self.width {
                        shown = column;
                        out.extend_from_slice(&line[start..end]);
                    }
                }
            }
        }
        shown
    }
}
