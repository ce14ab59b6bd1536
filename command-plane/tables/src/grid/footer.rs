//! Which of the last rows are remarks, such as a source or a disclaimer.

use super::{Kind, Record};

/// How many rows a footer may have.
pub(super) const MAX_FOOTER: usize = 30;

/// What the rows of a table are like.
pub(super) struct Shape {
    pub(super) kinds: Vec<Kind>,
    /// Whether the first column holds sentences, so that one there tells nothing.
    has_sentences: bool,
    /// Whether empty rows are common, so that one sets nothing apart.
    has_gaps: bool,
    /// Whether rows of one cell are common.
    has_lone_cells: bool,
}

/// Whether it starts as a remark does: `* Provisional`, `Source: …`.
fn is_labelled(text: &str) -> bool {
    text.starts_with(['#', '*', '©', '(', '†']) || text.contains(": ") || text.ends_with(':')
}

fn is_sentence(text: &str) -> bool {
    let text = text.trim();
    let words = text.split(' ').count();
    is_labelled(text) || text.ends_with('.') && words > 2 || words > 5
}

impl Shape {
    pub(super) fn of(rows: &[Record], width: usize) -> Self {
        // The later half may be the footer itself.
        let early = &rows[..rows.len().div_ceil(2)];
        let is_common = |test: &dyn Fn(&Record) -> bool| {
            early.iter().filter(|row| test(row)).count() * 3 > early.len()
        };
        let body = rows.iter().rposition(|row| row.follows_gap).filter(|&gap| gap > 0);
        Self {
            kinds: Kind::of_columns(&rows[..body.unwrap_or(rows.len())], width),
            has_sentences: is_common(&|row| is_sentence(row.field(0))),
            has_gaps: early.len() > 2 && is_common(&|row| row.follows_gap),
            has_lone_cells: is_common(&|row| row.reach() == 1),
        }
    }

    fn is_remark(&self, row: &Record, is_set_apart: bool) -> bool {
        let width = self.kinds.len();
        let first = row.values().next().unwrap_or_default();
        if Kind::of(first) != Kind::Text {
            return false;
        }
        let is_lone = row.reach() == 1 && width > 1 && !self.has_lone_cells;
        let is_misfit = !Kind::all_fit(row, &self.kinds) || row.reach() > width;
        let is_prose = is_sentence(first) && !self.has_sentences;
        if is_set_apart && !self.has_gaps {
            let is_sparse = row.filled() * 2 <= width && row.len() < width;
            return is_lone || is_misfit || is_sparse || is_prose && width > 1;
        }
        // With no empty row above it, a row that has all its fields needs more against it.
        let is_short = row.len() < width;
        let is_word_among_figures = is_lone && is_misfit && (is_short || first.contains(' '));
        is_word_among_figures
            || is_prose && (is_misfit || is_short || is_lone && is_labelled(first))
    }

    /// Where the footer starts among the last rows of the table.
    pub(super) fn footer_start(&self, last: &[Record]) -> usize {
        let is_footer = |&start: &usize| {
            let mut is_set_apart = false;
            last[start..].iter().all(|row| {
                is_set_apart |= row.follows_gap;
                self.is_remark(row, is_set_apart)
            })
        };
        (0..last.len()).find(is_footer).unwrap_or(last.len())
    }
}
