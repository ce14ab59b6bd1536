//! Whether a row holds the totals of those above it.

use super::{Kind, Record};
use crate::typing::{Mark, Number};

/// Totals are typed by people, in tables that are not long. Past this many cells only labels count.
const MAX_CELLS: usize = 200_000;

const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];

const LABELS: [&str; 14] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "insgesamt",
    "totaal",
    "totale",
    "totalt",
    "summa",
    "итого",
    "合计",
    "合計",
];

/// What the last row is.
#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Data,
    Doubtful,
    Totals,
}

/// Whether a row's first value is a word such as `Total`, alone or beside one other.
pub(super) fn is_labelled(row: &Record) -> bool {
    let first = row.values().next().unwrap_or_default();
    if first.len() > 30 || first.starts_with(|it: char| it.is_ascii_digit()) {
        return false;
    }
    let is_label = |word: &str| {
        LABELS.iter().any(|label| {
            word.len() == label.len() && word.chars().flat_map(char::to_lowercase).eq(label.chars())
        })
    };
    first.split([' ', ':', '-']).take(2).any(is_label)
}

/// The sums of the columns of numbers so far, with each decimal mark.
pub(super) struct Sums {
    columns: Vec<(usize, [f64; 2])>,
    rows: usize,
    /// Whether every row so far has had something in its first column.
    is_first_filled: bool,
}

impl Sums {
    pub(super) fn new(kinds: &[Kind]) -> Self {
        let numeric = kinds.iter().enumerate().filter(|(_, kind)| **kind == Kind::Number);
        let columns = numeric.map(|(index, _)| (index, [0.0; 2])).collect();
        Self { columns, rows: 0, is_first_filled: true }
    }

    pub(super) fn has_numbers(&self) -> bool {
        !self.columns.is_empty()
    }

    fn are_known(&self) -> bool {
        self.rows * self.columns.len() <= MAX_CELLS
    }

    pub(super) fn add(&mut self, row: &Record) {
        self.rows += 1;
        if !self.are_known() {
            return;
        }
        self.is_first_filled &= !row.field(0).trim().is_empty();
        for (index, sums) in &mut self.columns {
            for (sum, mark) in sums.iter_mut().zip(MARKS) {
                *sum += Number::read(row.field(*index).trim(), mark).map_or(0.0, |it| it.to_f64());
            }
        }
    }

    /// Of the numbers in `row` other than 0: how many are their columns' sums, and how many there are.
    fn matches(&self, row: &Record) -> (usize, usize) {
        let mut equal = 0;
        let mut all = 0;
        for (index, sums) in &self.columns {
            let values = MARKS.map(|mark| Number::read(row.field(*index).trim(), mark));
            let pairs =
                values.iter().zip(sums).filter_map(|(it, sum)| Some((it.as_ref()?.to_f64(), sum)));
            let pairs: Vec<_> = pairs.filter(|&(value, _)| value != 0.0).collect();
            all += usize::from(!pairs.is_empty());
            // A total is often rounded to cents.
            equal += usize::from(pairs.iter().any(|&(value, sum)| (value - sum).abs() <= 0.0051));
        }
        (equal, all)
    }

    /// Judges the last row, before it is added.
    pub(super) fn judge(&self, row: &Record, kinds: &[Kind]) -> Verdict {
        if !self.has_numbers() || self.rows == 0 {
            return Verdict::Data;
        }
        let (equal, all) = if self.are_known() { self.matches(row) } else { (0, 0) };
        let texts = row.values().filter(|value| Kind::of(value) == Kind::Text).count();
        if is_labelled(row) {
            let is_unlike_rows = !Kind::all_fit(row, kinds)
                || texts == 1 && kinds.iter().filter(|&&kind| kind != Kind::Number).count() > 1;
            let is_sure = equal > 0 || is_unlike_rows;
            return if is_sure { Verdict::Totals } else { Verdict::Doubtful };
        }
        let is_unnamed = self.is_first_filled && row.field(0).trim().is_empty() && texts == 0;
        match equal {
            1.. if equal == all && is_unnamed && self.rows > 2 => Verdict::Totals,
            1.. if equal == all && (is_unnamed || self.rows > 2) => Verdict::Doubtful,
            _ => Verdict::Data,
        }
    }
}
