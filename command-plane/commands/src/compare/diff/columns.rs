//! The side-by-side format.

use bstr::ByteSlice;
use mirage_runtime::{Output, Result};
use unicode_width::UnicodeWidthChar;

use super::edits::Comparison;
use super::settings::{Opt, Settings};

/// The least room between the columns, which holds the mark.
const GUTTER: usize = 3;

struct Columns {
    tab: usize,
    expand: bool,
    /// The width of each.
    half: usize,
    /// Where the right one starts.
    right: usize,
}

pub(super) fn render(
    out: &mut Output,
    settings: &Settings<'_>,
    comparison: &Comparison<'_>,
) -> Result<()> {
    let width = settings.width;
    let tab = settings.tab;
    let expand = settings.has(Opt::ExpandTabs);
    let step = if expand { 1 } else { tab };
    let right = (width + step + GUTTER) / 2 / step * step;
    let half = right.saturating_sub(GUTTER).min(width.saturating_sub(right));
    let columns = Columns { tab, expand, half, right: if half > 0 { right } else { width } };
    let left_only = settings.has(Opt::LeftColumn);
    let changes_only = settings.has(Opt::SuppressCommon);
    for (changed, ranges) in comparison.runs().filter(|(changed, _)| *changed || !changes_only) {
        let [old, new] = [0, 1].map(|side| &comparison.lines[side][ranges[side].clone()]);
        for index in 0..old.len().max(new.len()) {
            let left = old.get(index).copied();
            let right = new.get(index).copied();
            let right = right.filter(|_| changed || !left_only || left.is_none());
            let mark = match (left, right) {
                (Some(_), Some(_)) if !changed => b' ',
                (Some(left), Some(right)) => {
                    match (left.ends_with(b"\n"), right.ends_with(b"\n")) {
                        (true, false) => b'/',
                        (false, true) => b'\\',
                        _ => b'|',
                    }
                }
                (Some(_), None) => {
                    if changed {
                        b'<'
                    } else {
                        b'('
                    }
                }
                (None, _) => {
                    if changed {
                        b'>'
                    } else {
                        b')'
                    }
                }
            };
            out.with(|out| {
                columns.row(out, left.unwrap_or_default(), mark, right.unwrap_or_default())
            })?;
        }
    }
    Ok(())
}

impl Columns {
    fn row(&self, out: &mut Vec<u8>, left: &[u8], mark: u8, right: &[u8]) {
        let mut at = self.cell(out, left, 0);
        if mark != b' ' {
            at = self.pad(out, at, (self.half + self.right - 1) / 2) + 1;
            out.push(mark);
        }
        if !matches!(right, b"" | b"\n") {
            self.pad(out, at, self.right);
            self.cell(out, right, self.right);
        }
        out.extend((left.ends_with(b"\n") || right.ends_with(b"\n")).then_some(b'\n'));
    }

    fn pad(&self, out: &mut Vec<u8>, mut from: usize, to: usize) -> usize {
        while !self.expand && (from / self.tab + 1) * self.tab <= to {
            from = (from / self.tab + 1) * self.tab;
            out.push(b'\t');
        }
        out.resize(out.len() + to.saturating_sub(from), b' ');
        to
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
                    let stop = (column / self.tab + 1) * self.tab;
                    if column == shown && self.expand {
                        shown = self.pad(out, shown, stop.min(self.half));
                    } else if column == shown && stop < self.half {
                        shown = stop;
                        out.push(b'\t');
                    }
                    column = stop;
                }
                _ => {
                    column += character.width().unwrap_or(0);
                    if column <= self.half {
                        shown = column;
                        out.extend_from_slice(&line[start..end]);
                    }
                }
            }
        }
        shown
    }
}
